"""What the commands write, and how it reaches stdout and stderr."""
