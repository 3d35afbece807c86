"""A recording is what a cluster answered. Here it is taken down, stored, read, and answered again."""
