"""The pod runtime: each attempt is a pod."""
