"""A cluster in memory, for the demo, saved clusters and tests."""
