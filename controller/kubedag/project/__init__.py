"""Loads what a path holds, manifests and Airflow files alike, for the commands and for `kubedag dev`."""
