"""JSON is YAML, but for two things. This rewrites them, so that one reader serves both."""

import json
import re
from contextlib import suppress

# An escaped backslash is matched too, so that a `u` after it is not taken for an escape.
_SURROGATE_PAIR = re.compile(r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
_SPACE = re.compile(r"\s*")


def from_json(text: str) -> str:
    """Any other text comes back as it is."""
    if not text.lstrip().startswith(("{", "[")):
        return text
    return _SURROGATE_PAIR.sub(_joined, _as_documents(text))


def _joined(found: re.Match[str]) -> str:
    """JSON writes an emoji as two escapes, which YAML refuses."""
    return found[0] if found[0] == "\\\\" else str(json.loads(f'"{found[0]}"'))


def _as_documents(text: str) -> str:
    """Marks the start of each object in a row, as jq prints them. One that starts a line keeps its number."""
    decoder = json.JSONDecoder()
    pieces = []
    start = 0
    with suppress(ValueError, RecursionError):  # The YAML reader says what is wrong, and where.
        while True:
            _, end = decoder.raw_decode(text, _after_space(text, start))
            following = _after_space(text, end)
            if not text.startswith("{", following):
                break
            gap = text[end:following].rstrip(" \t") or "\n"
            pieces.append(f"{text[start:end]}{gap}--- ")
            start = following
    return "".join([*pieces, text[start:]])


def _after_space(text: str, position: int) -> int:
    found = _SPACE.match(text, position)
    return found.end() if found else position
