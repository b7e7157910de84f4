"""The engine and the store alone, with durable commits and saved logs, on a runtime whose pods end at once."""
