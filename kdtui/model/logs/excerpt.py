"""How much of a dead run's log to read, and which few of its lines to keep."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta

from kdtui.model.logs.cause import cause_of_crash, shows_cause
from kdtui.model.logs.lines import message_of, stamp_of, time_of
from kdtui.model.logs.summary import crash_words, headline_of_crash
from kdtui.model.masking.text import masked_lines

FIRST_READ = 20  # Lines.
LINE_LENGTH = 2000
_LONG_READ = 5000
_BYTES_OF_A_LONG_READ = 2 * 2**20
_HEADLINE_LINE_LENGTH = 2**16  # JSON that is cut cannot be read, and a trace inside it makes it long.
_LONGEST_SHUTDOWN = timedelta(minutes=2)
_GAP = "    [lines left out]"  # Indented, so that it does not end the trace that it stands in.


def lines_worth_reading(first_read: Sequence[bytes]) -> int:
    """How many lines to ask for after these. Zero if they are the whole log, or show the cause."""
    if len(first_read) < FIRST_READ or shows_cause(_messages(first_read)):
        return 0
    average_length = sum(map(len, first_read)) // len(first_read)
    affordable = min(_LONG_READ, _BYTES_OF_A_LONG_READ // average_length)
    return affordable if affordable > len(first_read) else 0


def excerpt_of_log(lines: Sequence[bytes], size: int) -> tuple[str, ...]:
    """As `excerpt`, from stamped lines. A failure that the run outlived by minutes is left out: it is not the cause."""
    messages = _messages(lines)
    if cause := cause_of_crash(messages):
        with suppress(ValueError, OverflowError):  # A stamp that is no time.
            shutdown_began = stamp_of(time_of(lines[-1]) - _LONGEST_SHUTDOWN)
            if lines[cause.start] < shutdown_began:
                messages = _messages([line for line in lines if line >= shutdown_began])
    return excerpt(messages, size)


def excerpt(messages: Sequence[str], size: int) -> tuple[str, ...]:
    """At most `size` of the lines, with the same headline as all of them. A note stands for each run left out."""
    headline = headline_of_crash(messages)
    if not headline:
        return tuple(message[:LINE_LENGTH] for message in messages[-size:])
    cause = cause_of_crash(messages)
    start = cause.start if cause else headline.index
    for indexes in _selections(len(messages), start, headline.index, size):
        kept = tuple(_with_gaps_noted(messages, indexes, headline.index))
        if headline.index in indexes and crash_words(kept) == headline.text:
            return kept
    return (headline.text,)


def _selections(total: int, start: int, headline: int, size: int) -> Iterator[list[int]]:
    """The best is first. `start` is where the headline's record begins."""
    yield list(range(max(0, total - size), total))
    # The record's first lines tell which runtime wrote it, and those before the headline may be part of its shape.
    essential = {*range(start, min(start + 2, headline)), *range(max(0, headline - 3), headline + 1)}
    ending = set(range(max(0, total - size // 5), total))
    for kept in (essential | ending, essential):
        following = range(headline + 1, min(total, headline + 1 + size - len(kept)))
        yield sorted(kept.union(following))
    yield sorted(essential)


def _with_gaps_noted(messages: Sequence[str], indexes: list[int], headline: int) -> Iterator[str]:
    for index, following in zip(indexes, [*indexes[1:], len(messages)], strict=True):
        yield messages[index] if index == headline else messages[index][:LINE_LENGTH]
        if following > index + 1:
            yield _GAP


def _messages(lines: Sequence[bytes]) -> list[str]:
    """Masked before any line is cut or picked, since half a credential is no longer recognised."""
    return masked_lines([message_of(line[:_HEADLINE_LINE_LENGTH]) for line in lines])
