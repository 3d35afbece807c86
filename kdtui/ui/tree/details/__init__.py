"""The details of one object: reading them, putting them into words, and their viewer."""
