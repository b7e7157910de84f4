"""Compiles Airflow DAG files and runs their tasks. The only package that imports Airflow."""
