"""Which Dags exist, and when each gets a run."""
