"""The commands that talk to a cluster or to a running `kubedag dev`. Quick to start: they import no heavy library."""
