"""The details of one object, with a file for each family of kinds."""
