"""Gives today's providers the results of those that came with Airflow 2.10.5. docs/airflow-providers.md lists them."""
