"""Loads Airflow as a library with no services, and teaches it the old spellings."""
