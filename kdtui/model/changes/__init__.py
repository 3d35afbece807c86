"""A workload's revisions, and what differs between two of them."""
