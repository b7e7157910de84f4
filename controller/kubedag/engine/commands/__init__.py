"""What people and the operator ask of the engine."""
