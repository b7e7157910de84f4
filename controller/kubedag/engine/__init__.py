"""Decides what runs when: events mark things dirty, one loop reconciles them, and nothing acts before the commit."""
