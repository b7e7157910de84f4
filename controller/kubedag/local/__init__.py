"""Runs Dags with no cluster: the same engine and task-side code, with processes in place of pods."""
