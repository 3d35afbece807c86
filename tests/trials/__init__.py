"""Seeded random deploys on the real cluster, whose verdicts are held against what a client then gets."""
