import os

SEEDS = range(int(os.environ.get("KDTUI_SEEDS", 2)))
"""For the tests that play at random, each of whose runs takes seconds."""
