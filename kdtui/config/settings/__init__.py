"""Keys and themes."""
