"""Waits until every spec has reached a goal, or cannot."""
