"""What the controller and the agent agree on. Like the agent, it needs only the standard library of Python 3.9."""
