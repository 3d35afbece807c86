"""The Textual dashboard."""

import os

# Textual reads this on import. It draws only after a change, so the rate only shortens a key's wait for its frame.
os.environ.setdefault("TEXTUAL_FPS", "240")
