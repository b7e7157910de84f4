"""The server that running tasks call, and its methods."""
