"""The whole controller against a minimal stand-in for the API server, at rates that a real one here cannot take."""
