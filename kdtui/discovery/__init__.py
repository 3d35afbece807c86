"""The engine: it turns specs into trees, events and log streams."""
