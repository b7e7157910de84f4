"""Pictures of a Dag, for `kubedag graph` and for the pages. Needs no web framework."""
