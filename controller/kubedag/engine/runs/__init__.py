"""Brings runs and their tasks to what their state calls for."""
