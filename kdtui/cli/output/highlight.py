"""Marks what patterns match in a message, among the application's own colours."""

import re
from collections.abc import Sequence
from itertools import groupby

_COLOUR = re.compile(r"(\x1b\[[0-9;]*m)")
# Reverse video can be turned off again without touching the application's colour.
_ON = "\x1b[7m"
_OFF = "\x1b[27m"


def highlighted(message: str, patterns: Sequence[re.Pattern[str]]) -> str:
    """Patterns see the visible text, so a match may span a change of colour but never splits its sequence."""
    pieces = _COLOUR.split(message)  # The text is at the even places, and the colours between.
    visible = "".join(pieces[::2])
    marked: set[int] = set()
    for pattern in patterns:
        for match in pattern.finditer(visible):
            marked.update(range(*match.span()))
    if not marked:
        return message
    start = 0
    for place in range(0, len(pieces), 2):
        text = pieces[place]
        pieces[place] = _with_marks(text, start, marked)
        start += len(text)
    return "".join(pieces)


def _with_marks(text: str, start: int, marked: set[int]) -> str:
    parts = []
    for is_marked, characters in groupby(enumerate(text, start), key=lambda numbered: numbered[0] in marked):
        part = "".join(character for _, character in characters)
        parts.append(f"{_ON}{part}{_OFF}" if is_marked else part)
    return "".join(parts)
