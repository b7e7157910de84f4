"""Scheduling logic with no I/O and no clock."""
