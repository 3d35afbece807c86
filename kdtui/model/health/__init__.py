"""Whether each object is well, and why not."""
