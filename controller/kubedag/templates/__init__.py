"""Jinja templates with Airflow's names, rendered where they cannot harm the controller."""
