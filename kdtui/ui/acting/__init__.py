"""The keys that change a cluster: choosing the object, asking first, and the history of revisions."""
