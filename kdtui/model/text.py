"""Makes outside text safe to print. Control characters never reach a terminal."""

import re
import unicodedata
from collections.abc import Iterable

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
# Control characters, line separators, bidi overrides and isolates, and lone surrogates.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile(r"(\x1b\[[0-9;]{0,64}m)")


def has_controls(text: str) -> bool:
    """Whether `printable` would change it. `str.isprintable` would also refuse joiners, wide spaces and new emoji."""
    return _CONTROL.search(text) is not None


def is_blank(text: str) -> bool:
    """It has only spaces, and characters of no width such as joiners."""
    return all(character.isspace() or unicodedata.category(character) == "Cf" for character in text)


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
    pieces[::2] = map(printable, pieces[::2])  # The text is at the even places, and the colours between.
    return "".join(pieces)


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def percent(share: float) -> str:
    """A small share keeps two digits, so that it never reads as none."""
    return f"{share:.0%}" if share >= 0.1 or not share else f"{max(100 * share, 0.01):.2g}%"


# Puts outside text into Markdown as code, the one place where it can be no link, mention, image or HTML.


def code(text: str) -> str:
    line = printable(text).strip()
    fence = _fence_for(line, shortest=1)
    return f"{fence} {line} {fence}" if "`" in line or not line else f"{fence}{line}{fence}"


def code_block(lines: Iterable[str], language: str = "text") -> str:
    text = "\n".join(map(printable, lines))
    fence = _fence_for(text, shortest=3)
    return f"{fence}{language}\n{text}\n{fence}"


def _fence_for(text: str, *, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
