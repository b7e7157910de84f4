"""The server of `kubedag dev`, which stands in for a cluster on a folder."""
