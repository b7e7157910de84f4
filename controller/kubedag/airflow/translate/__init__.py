"""Loads DAG files in child processes, and translates their DAGs into specs."""
