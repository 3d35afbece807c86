"""Arguments, and one module for each command."""
