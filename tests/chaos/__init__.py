"""Real tasks under random faults, checked against a ledger outside the cluster. docs/guarantees.md has the method."""
