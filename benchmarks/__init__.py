"""kubedag against the floor: a bare loop that makes the same pods. README.md says what each figure means."""
