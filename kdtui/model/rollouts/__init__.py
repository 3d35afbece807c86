"""A workload's revisions: which children are old, what changed, and the way back."""
