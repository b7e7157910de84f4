"""The loop: events in, decisions from core, commit, then act."""
