"""Runs one Airflow operator, in the place of Airflow's supervisor and API server."""
