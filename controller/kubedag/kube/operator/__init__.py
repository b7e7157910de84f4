"""Keeps the custom resources and the engine in step: watches, one reconciler a kind, status and events."""
