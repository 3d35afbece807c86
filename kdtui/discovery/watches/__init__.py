"""Shared informers, and whether their data is live."""
