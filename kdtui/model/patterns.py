"""Regular expressions: kdtui's own are compiled late, and a user's are run in bounded time."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, AnyStr, Generic, cast

from kdtui.model.errors import InputError

if TYPE_CHECKING:
    import regex

_SHORTEST_SECONDS = 0.001
_SECONDS_PER_CHARACTER = 0.000_012
_LONGEST_SECONDS = 0.015
_MAY_BACKTRACK = re.compile(r"[*+?{]|\|.*\)")
_ESCAPE_OR_PLAIN_BRACE = re.compile(r"\\N\{[^}]*\}|\\.|\{(?!\d*,?\d*\})", re.DOTALL)


def lazy_pattern(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Regular expressions that are compiled when first used. Compiling them all on import would slow every launch.

    It has a pattern's methods, but `re`'s own functions do not take it.
    """
    return cast("re.Pattern[AnyStr]", _LazyPattern(source, flags))


class _LazyPattern(Generic[AnyStr]):
    def __init__(self, source: AnyStr, flags: int) -> None:
        self._source: AnyStr = source
        self._flags = flags

    def __getattr__(self, name: str) -> object:
        attribute = getattr(re.compile(self._source, self._flags), name)
        setattr(self, name, attribute)  # From now on it is found at once.
        return attribute


class TooSlow(Exception):
    pass


def is_found(pattern: re.Pattern[str], text: str) -> bool:
    """Raises `TooSlow`."""
    stoppable = _stoppable(pattern)
    if stoppable is None:
        return pattern.search(text) is not None
    seconds = min(_SHORTEST_SECONDS + _SECONDS_PER_CHARACTER * len(text), _LONGEST_SECONDS)
    for _ in range(2):  # The timer counts the whole process's time, so another thread can use up one attempt.
        with suppress(TimeoutError):
            return stoppable.search(text, timeout=seconds, concurrent=False) is not None
    raise TooSlow


def spans_in(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    """As many as are found in an instant, since every row on screen is searched for each frame."""
    with suppress(TimeoutError, TooSlow):
        stoppable = _stoppable(pattern)
        found = pattern.finditer(text) if stoppable is None else stoppable.finditer(text, timeout=_SHORTEST_SECONDS / 2)
        yield from (match.span() for match in found)


@lru_cache(maxsize=64)
def _stoppable(pattern: re.Pattern[str]) -> "regex.Pattern[str] | None":
    """None for a pattern with no repeat and no choice in a group, which `re` runs faster and in linear time."""
    if not _MAY_BACKTRACK.search(pattern.pattern):
        return None
    import regex  # It would slow every launch.

    # To `regex`, braces such as `{s}` ask for a fuzzy match. To `re` they are text.
    source = _ESCAPE_OR_PLAIN_BRACE.sub(lambda found: r"\{" if found[0] == "{" else found[0], pattern.pattern)
    try:
        return regex.compile(source, regex.IGNORECASE if pattern.flags & re.IGNORECASE else 0)
    except regex.error:
        raise TooSlow from None


def parse_pattern(text: str, flags: int = 0) -> re.Pattern[str]:
    try:
        with warnings.catch_warnings():
            # A pattern such as `[[a]` works, and Python's warning about it would be printed over the screen.
            warnings.simplefilter("ignore", FutureWarning)
            warnings.simplefilter("ignore", DeprecationWarning)
            return re.compile(text, flags)
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f'"{text}" is not a regular expression: {error}.') from None
