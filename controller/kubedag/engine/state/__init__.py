"""What the engine holds in memory, and the one place that changes its state."""
