"""Turns what the watches see into a status for each spec."""
