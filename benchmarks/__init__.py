"""kubedag against its peers and the floor, a bare loop that makes the same pods. README.md explains each figure."""
