"""Hides credentials. `text` hides what looks like one in any text; `literals` shows only what is plainly harmless."""
