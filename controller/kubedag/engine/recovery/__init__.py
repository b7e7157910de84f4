"""Rebuilds memory, keeps a fault to its own run, and keeps the database bounded."""
