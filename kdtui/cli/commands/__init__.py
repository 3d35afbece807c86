"""One module for each command, with a `run` that takes its arguments and gives its exit code."""
