"""A shell in a container, with the whole terminal."""
