"""Jinja with Airflow's names, rendered where it cannot stall or exhaust the controller."""
