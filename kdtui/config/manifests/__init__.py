"""Manifests from files, folders and standard input."""
