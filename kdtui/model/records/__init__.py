"""Logs as records: which lines belong together, how grave they are, and which of them says most."""
