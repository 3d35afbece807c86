"""Picks, among the last records of a dead run, the one that tells why it died."""

from collections.abc import Sequence

from msgspec import Struct

from kdtui.model.logs import phrases
from kdtui.model.logs.headlines import trace_headline
from kdtui.model.logs.levels import is_trace, is_uncaught, level_of_record
from kdtui.model.logs.openers import is_logged, opener_of
from kdtui.model.logs.reader import records_of, visible
from kdtui.model.logs.record import Level

# A program that did more work than this after a failure has survived it. Work is counted in records.
_WORK_AFTER_AN_ERROR = 5
_WORK_AFTER_A_FATAL = 100
_MOST_RECORDS = 1000
_RECORDS_ABOVE_USAGE = 2  # The program's name and version may stand between a complaint and the usage.
_POSTGRES_PANIC = "PANIC:  "  # It ends the server, where FATAL may end only one client's session.


class _Failure(Struct, frozen=True):
    lines: range
    is_fatal: bool
    is_aftermath: bool
    work_after: int


def cause_of_crash(messages: Sequence[str]) -> range | None:
    """The lines of that record. None if no failure is near enough to the end."""
    records = records_of(messages)[-_MOST_RECORDS:]
    usage = _closing_usage(messages, records)
    if usage is not None:
        return _cause_of_usage(messages, records, usage)
    return _most_trusted(messages, _failures(messages, records))


def shows_cause(messages: Sequence[str]) -> bool:
    """Whether these last lines are enough. An error of the shutdown is not, as what began the shutdown came earlier."""
    cause = cause_of_crash(messages)
    if not cause or begins_inside_trace(messages):
        return False
    record = messages[cause.start : cause.stop]
    # An exception's message may be any text, so what looks like the start of a trace may be its middle.
    may_be_cut = is_trace(record) and not any(map(_surely_begins_record, messages[: cause.start + 1]))
    has_lost_its_complaint = phrases.begins_usage(visible(record[0]))
    return not (may_be_cut or has_lost_its_complaint or _is_farewell(record) or _is_echo(record))


def begins_inside_trace(messages: Sequence[str]) -> bool:
    """Not every line of a trace is known alone, but one in any three is."""
    lines = [visible(message) for message in messages[:3]]
    if lines and lines[0].startswith((" ", "\t")):
        return True
    opener = next(filter(None, map(opener_of, lines)), None)
    return opener is not None and not opener.surely_begins_trace


def _surely_begins_record(message: str) -> bool:
    line = visible(message)
    opener = opener_of(line)
    return is_logged(line) or (opener is not None and opener.surely_begins_trace)


def _most_trusted(messages: Sequence[str], failures: list[_Failure]) -> range | None:
    fatal = [failure for failure in failures if failure.is_fatal]
    recent = [failure for failure in failures if failure.work_after <= _WORK_AFTER_AN_ERROR]
    in_order_of_trust = (
        [failure for failure in fatal if _POSTGRES_PANIC in visible(messages[failure.lines.start])],
        [failure for failure in recent if failure.is_fatal and not failure.is_aftermath],
        [failure for failure in recent if not failure.is_aftermath],
        [failure for failure in fatal if not failure.is_aftermath],
        fatal,
        recent,
    )
    return next((latest_first[0].lines for latest_first in in_order_of_trust if latest_first), None)


def _failures(messages: Sequence[str], records: list[range]) -> list[_Failure]:
    """The latest is first."""
    failures = []
    work = 0
    is_above_echo = False
    for lines in reversed(records):
        record = messages[lines.start : lines.stop]
        first = visible(record[0])
        level = level_of_record(record)
        is_echo = _is_echo(record)
        is_aftermath = is_echo or _is_farewell(record)
        is_last = lines.stop == len(messages)
        # At the very end, a trace counts whatever its level, and so does a complaint that has none.
        ends_badly = is_last and (is_trace(record) or (level is Level.NONE and phrases.speaks_of_failure(first)))
        is_echoed = is_above_echo and not work and level is Level.NONE and phrases.is_complaint(first)
        if level >= Level.ERROR or ends_badly or is_echoed:
            is_fatal = level is Level.FATAL or is_uncaught(record)
            failures.append(_Failure(lines, is_fatal, is_aftermath, work))
        is_above_echo = is_echo
        if not is_aftermath:
            work += 1
        if work > _WORK_AFTER_A_FATAL:
            break
    return failures


def _is_farewell(record: Sequence[str]) -> bool:
    return phrases.is_farewell(visible(record[0])) and not is_trace(record)


def _is_echo(record: Sequence[str]) -> bool:
    """A logger's line may give no reason where the trace under it does."""
    lines = [visible(message) for message in record]
    headline = trace_headline(lines) if len(lines) > 1 else None
    return phrases.is_echo(headline.text if headline else lines[0])


def _closing_usage(messages: Sequence[str], records: list[range]) -> int | None:
    """The index of the record that begins a usage text, if the log ends in one."""
    for index in reversed(range(max(0, len(records) - _WORK_AFTER_A_FATAL), len(records))):
        record = messages[records[index].start : records[index].stop]
        first = visible(record[0])
        if phrases.begins_usage(first):
            return index
        is_last = index == len(records) - 1
        # argparse and click put their complaint after the usage.
        if is_logged(first) or level_of_record(record) >= Level.ERROR or (is_last and phrases.speaks_of_failure(first)):
            return None
    return None


def _cause_of_usage(messages: Sequence[str], records: list[range], usage: int) -> range:
    """Go's flag, cobra, clap and getopt put their complaint before the usage. With none, the usage says it all."""
    for lines in reversed(records[max(0, usage - _RECORDS_ABOVE_USAGE) : usage]):
        record = messages[lines.start : lines.stop]
        level = level_of_record(record)
        if level >= Level.ERROR or (level is Level.NONE and phrases.is_complaint(visible(record[0]))):
            return lines
    return records[usage]
