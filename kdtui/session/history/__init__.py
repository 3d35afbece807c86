"""What a session remembers of the past: log lines and events."""
