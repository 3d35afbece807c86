"""The pane of restarts and events."""
