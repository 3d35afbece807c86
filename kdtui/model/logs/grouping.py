"""Tells which lines of one container go on with the record before them."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from heapq import merge
from itertools import compress, count, pairwise, repeat

from kdtui.model.logs.lines import MESSAGE, SECONDS_END, message_of, time_of
from kdtui.model.logs.reader import LOGGED, NOTABLE, POSTGRES_DETAIL, PREFIX, Reader, strays_in, visible
from kdtui.model.logs.shapes import RAILS_EXCEPTION, RAILS_TAGS
from kdtui.model.patterns import lazy_pattern

MOST_LINES = 1000  # Of one record.
PAUSE = timedelta(seconds=2)  # A trace is written at once, so a line that comes this much later is no part of it.
_PREFIX_END = MESSAGE + PREFIX

_COLOUR = r"\x1b\[[\d;]*+m"
_DISGUISED = r"[^\x1b\r]*+[\x1b\r]"  # A colour or a terminal's line ending can hide what a line is.
_OF_A_REQUEST = rf"\[[\da-f-]{{32,}}+\] (?!{RAILS_TAGS}(?:{RAILS_EXCEPTION}|\x1b))"
_ORDINARY = rf"{LOGGED}|{_COLOUR}(?:{LOGGED})|{_OF_A_REQUEST}"
_NEEDS_RULES = lazy_pattern(rf"{POSTGRES_DETAIL}|(?!{_ORDINARY})(?:{NOTABLE}|{_DISGUISED})".encode())


class Grouper:
    """It is given all lines of one container, in their order, in batches that may end anywhere."""

    def __init__(self) -> None:
        self._reader = Reader()
        self._previous = b""  # The start of the latest line.
        self._length = 0  # Of the latest record.

    def continuations(self, lines: Sequence[bytes]) -> list[int]:
        """The indexes of the stamped lines that begin no record."""
        found: list[int] = []
        position = self._follow_trace(lines, 0, found)
        # This runs no Python for an ordinary line, and most batches have no other.
        notable = compress(count(), map(_NEEDS_RULES.match, lines, repeat(MESSAGE), repeat(_PREFIX_END)))
        announcing = compress(count(), map(bytes.endswith, lines, repeat((b":", b":\r"))))
        for index in merge(notable, announcing):
            if index < position:
                continue
            if index > position:
                self._skip_to(lines[index - 1])
            if self._continues(lines[index]):
                found.append(index)
            position = self._follow_trace(lines, index + 1, found)
        if position < len(lines):
            self._skip_to(lines[-1])
        return found

    def _follow_trace(self, lines: Sequence[bytes], position: int, found: list[int]) -> int:
        """Inside a trace or a message any line may go on, so each is read. Gives the index of the next one."""
        while position < len(lines) and self._reader.takes_any_line:
            if self._continues(lines[position]):
                found.append(position)
            position += 1
        return position

    def _skip_to(self, ordinary_line: bytes) -> None:
        """Each ordinary line begins a record, so of a run of them only the last matters."""
        self._previous = ordinary_line[:_PREFIX_END]
        self._reader = Reader(visible(message_of(self._previous)))
        self._length = 1

    def _continues(self, line: bytes) -> bool:
        line = line[:_PREFIX_END]
        text = visible(message_of(line))
        if self._previous and not _is_pause_between(self._previous, line):
            # The reader is not told of a full record, so that the rest of a long trace makes one more.
            goes_on = self._reader.continues(text) and self._length < MOST_LINES
        else:
            self._reader.begin(text)
            goes_on = False
        self._previous = line
        self._length = self._length + 1 if goes_on else 1
        return goes_on


def parts_of(lines: Sequence[bytes], size: int) -> Iterator[Sequence[bytes]]:
    """Each has about so many lines, and ends with a whole record."""
    grouper = Grouper()
    start = 0
    for position in range(0, len(lines), size):
        chunk = lines[position : position + size]
        goes_on = grouper.continuations(chunk)
        if beginnings := set(range(len(chunk))).difference(goes_on):
            yield lines[start : position + max(beginnings)]
            start = position + max(beginnings)
    yield lines[start:]


def whole_records(lines: Sequence[bytes]) -> Iterator[Sequence[bytes]]:
    """For stamped lines that are all at hand, so that a stray one need not cut a trace in two. Those come last."""
    continuations = Grouper().continuations(lines)
    strays = strays_in([message_of(line[:_PREFIX_END]) for line in lines]) if continuations else set()
    others = [line for index, line in enumerate(lines) if index not in strays] if strays else lines
    goes_on = set(Grouper().continuations(others) if strays else continuations) - {0}
    starts = [index for index in range(len(others)) if index not in goes_on]
    yield from (others[start:end] for start, end in pairwise([*starts, len(others)]))
    yield from ([lines[index]] for index in sorted(strays))


def _is_pause_between(earlier: bytes, later: bytes) -> bool:
    if earlier[:SECONDS_END] == later[:SECONDS_END]:
        return False
    try:
        return time_of(later) - time_of(earlier) >= PAUSE
    except (ValueError, TypeError):  # Only a stamp's length and last letter were checked on arrival.
        return True
