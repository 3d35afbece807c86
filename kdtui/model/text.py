"""Makes outside text safe to print. Control characters never reach a terminal."""

import re

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile(r"(\x1b\[[0-9;]{0,64}m)")


def printable(text: str) -> str:
    """One line with no escapes. Removing sequences only tidies; replacing controls is the guarantee."""
    if text.isprintable():
        return text
    flat = _ESCAPE.sub("", text).replace("\n", " ").replace("\r", " ").expandtabs()
    return _CONTROL.sub("\ufffd", flat)


def printable_with_colours(text: str) -> str:
    """Like `printable`, but the sequences that only set a colour or style stay."""
    if text.isprintable():
        return text
    pieces = _COLOUR.split(text)
    pieces[::2] = map(printable, pieces[::2])
    return "".join(pieces)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
