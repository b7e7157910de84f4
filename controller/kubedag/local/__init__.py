"""The runtime that runs tasks as processes on this machine."""
