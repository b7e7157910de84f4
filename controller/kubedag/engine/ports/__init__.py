"""What the engine asks of a runtime and tells observers, and the helpers that all runtimes share."""
