"""Picks, among the last records of a dead run, the one that tells why it died."""

import re
from collections.abc import Sequence

from msgspec import Struct

from kdtui.model.log_record import Level
from kdtui.model.records.gravity import is_trace, is_uncaught, level_of_record, speaks_of_failure
from kdtui.model.records.openers import opener_of
from kdtui.model.records.reader import records_of, visible

# A program that did more work than this after a failure has survived it. Work is counted in records.
_WORK_AFTER_AN_ERROR = 5
_WORK_AFTER_A_FATAL = 100
_MOST_RECORDS = 1000

# What a program, or the one that started it, says on its way out. That is not work.
_FAREWELL = re.compile(
    r"\b(?:shut|stop|clos(?:e|ing)|exit|drain|flush|terminat|destroy|dispos|clean|releas|disconnect|[ud][ne]regist"
    r"|graceful|waiting for|bye|goodbye|aborted|core dumped|failed to boot|npm err|elifecycle)",
    re.IGNORECASE,
)


class _Failure(Struct, frozen=True):
    lines: range
    is_fatal: bool
    is_farewell: bool
    work_after: int


def cause_of_crash(messages: Sequence[str]) -> range | None:
    """The lines of that record. None if no failure is near enough to the end."""
    failures = _failures(messages)
    fatal = [failure for failure in failures if failure.is_fatal]
    recent = [failure for failure in failures if failure.work_after <= _WORK_AFTER_AN_ERROR]
    in_order_of_trust = (
        [failure for failure in recent if failure.is_fatal and not failure.is_farewell],
        [failure for failure in recent if not failure.is_farewell],
        fatal,
        recent,
    )
    return next((latest_first[0].lines for latest_first in in_order_of_trust if latest_first), None)


def shows_cause(messages: Sequence[str]) -> bool:
    """Whether these last lines are enough. An error of the shutdown is not, as what began the shutdown came earlier."""
    cause = cause_of_crash(messages)
    if not cause or begins_inside_trace(messages):
        return False
    return not _is_farewell(messages[cause.start : cause.stop])


def _is_farewell(record: Sequence[str]) -> bool:
    return _FAREWELL.search(visible(record[0])) is not None and not is_trace(record)


def _failures(messages: Sequence[str]) -> list[_Failure]:
    """The latest is first."""
    failures = []
    work = 0
    for lines in reversed(records_of(messages)[-_MOST_RECORDS:]):
        record = messages[lines.start : lines.stop]
        level = level_of_record(record)
        is_farewell = _is_farewell(record)
        is_last = lines.stop == len(messages)
        # At the very end, a trace counts whatever its level, and so does a complaint that has none.
        ends_badly = is_last and (is_trace(record) or (level is Level.NONE and speaks_of_failure(record[0])))
        if level >= Level.ERROR or ends_badly:
            is_fatal = level is Level.FATAL or is_uncaught(record)
            failures.append(_Failure(lines, is_fatal, is_farewell, work))
        if not is_farewell:
            work += 1
        if work > _WORK_AFTER_A_FATAL:
            break
    return failures


def begins_inside_trace(messages: Sequence[str]) -> bool:
    """Only a fatal line surely begins a trace. Not every line of one is known alone, but one in any three is."""
    lines = [visible(message) for message in messages[:3]]
    if lines and lines[0].startswith((" ", "\t")):
        return True
    opener = next(filter(None, map(opener_of, lines)), None)
    return opener is not None and not opener.is_fatal
