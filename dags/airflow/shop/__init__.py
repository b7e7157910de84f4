"""Code that the DAG files of this folder share."""
