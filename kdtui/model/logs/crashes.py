"""What a crashed run's log says: the record that is its cause, its headline, and the few lines worth keeping."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import takewhile

from msgspec import Struct

from kdtui.model.logs import phrases
from kdtui.model.logs.headlines import (
    Headline,
    first_worded,
    headline_of_fields,
    trace_headline,
    trace_in_fields,
    with_what_it_announces,
)
from kdtui.model.logs.levels import is_trace, is_uncaught, written_level
from kdtui.model.logs.lines import message_of, stamp_of, time_of
from kdtui.model.logs.reader import LEFT_OUT, PREFIX, is_logged, last_written, opener_of, records_of, strays_in, visible
from kdtui.model.logs.record import Level, parse_record, shortened_json, without_colours
from kdtui.model.masking.text import masked_lines

# A program that did more work than this after a failure has survived it. Work is counted in records.
_WORK_AFTER_AN_ERROR = 5
_WORK_AFTER_A_FATAL = 100
_MOST_RECORDS = 1000
_RECORDS_ABOVE_USAGE = 2  # The program's name and version may stand between a complaint and the usage.
_POSTGRES_PANIC = "PANIC:  "  # It ends the server, where FATAL may end only one client's session.
_LONGEST_CASCADE = 20  # Records.
_LINES_OF_A_RECORD = 30
_LINE_LENGTH_OF_A_TRACE = 400
_LONGEST_REASON = 150
FIRST_READ = 20  # Lines.
LINE_LENGTH = 2000
_LONG_READ = 5000
_BYTES_OF_A_LONG_READ = 2 * 2**20
_HEADLINE_LINE_LENGTH = 2**16  # JSON that is cut cannot be read, and a trace inside it makes it long.
_LONGEST_SHUTDOWN = timedelta(minutes=2)


class _Failure(Struct, frozen=True):
    lines: range
    is_fatal: bool
    is_aftermath: bool
    work_after: int


def cause_of_crash(messages: Sequence[str]) -> range | None:
    """The lines of the record that tells why a run died. None if no failure is near enough to the end."""
    messages = _without_strays(messages)
    records = records_of(messages)[-_MOST_RECORDS:]
    usage = _closing_usage(messages, records)
    if usage is not None:
        return _cause_of_usage(messages, records, usage)
    failures = _failures(messages, records)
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
    last = next((latest_first[0] for latest_first in in_order_of_trust if latest_first), None)
    return _first_of_its_cascade(last, failures, messages) if last else None


def _without_strays(messages: Sequence[str]) -> list[str]:
    """A blank line stands for each, since that ends no trace."""
    strays = strays_in(messages)
    return [" " if index in strays else message for index, message in enumerate(messages)]


def _first_of_its_cascade(last: _Failure, failures: Sequence[_Failure], messages: Sequence[str]) -> range:
    """When one step of a start fails, each that rests on it says so too. The nearest that gives a reason began it."""
    lines = last.lines
    for earlier in failures[failures.index(last) :][:_LONGEST_CASCADE]:
        if earlier is not last and earlier.lines.stop != lines.start:
            break
        lines = earlier.lines
        record = messages[lines.start : lines.stop]
        headline = headline_of_record(record).text
        if earlier is last and (is_trace(record) or not phrases.is_a_consequence(headline)):
            break
        if phrases.gives_a_reason(headline) or is_trace(record):
            return lines
    return last.lines


def _shows_cause(messages: Sequence[str]) -> bool:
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


def _failures(messages: Sequence[str], records: list[range]) -> list[_Failure]:
    """The latest is first."""
    failures = []
    work = 0
    is_above_echo = False
    for lines in reversed(records):
        record = messages[lines.start : lines.stop]
        first = visible(record[0])
        level = written_level(record)
        is_echo = _is_echo(record)
        is_aftermath = is_echo or _is_farewell(record)
        is_last = lines.stop == len(messages)
        # At the very end, a trace counts whatever its level, and so does a complaint that has none.
        ends_badly = is_last and (is_trace(record) or (level is Level.NONE and phrases.speaks_of_failure(first)))
        # So does one whose reason is the last line.
        ends_badly |= lines.stop == len(messages) - 1 and level is Level.NONE and _announces_a_reason(first)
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


def _announces_a_reason(line: str) -> bool:
    return line.endswith(":") and phrases.speaks_of_failure(line)


def _is_farewell(record: Sequence[str]) -> bool:
    return phrases.is_farewell(visible(record[0])) and not is_trace(record)


def _is_echo(record: Sequence[str]) -> bool:
    """A logger's line may give no reason where the trace under it does."""
    lines = [visible(message) for message in record]
    headline = trace_headline(lines) if len(lines) > 1 else None
    text = headline.text if headline else lines[0]
    return phrases.is_echo(text) and not text.endswith(":")


def _closing_usage(messages: Sequence[str], records: list[range]) -> int | None:
    """The index of the record that begins a usage text, if the log ends in one."""
    for index in reversed(range(max(0, len(records) - _WORK_AFTER_A_FATAL), len(records))):
        record = messages[records[index].start : records[index].stop]
        first = visible(record[0])
        if phrases.begins_usage(first):
            return index
        is_last = index == len(records) - 1
        # argparse and click put their complaint after the usage.
        if is_logged(first) or written_level(record) >= Level.ERROR or (is_last and phrases.speaks_of_failure(first)):
            return None
    return None


def _cause_of_usage(messages: Sequence[str], records: list[range], usage: int) -> range:
    """Go's flag, cobra, clap and getopt put their complaint before the usage. With none, the usage says it all."""
    for lines in reversed(records[max(0, usage - _RECORDS_ABOVE_USAGE) : usage]):
        record = messages[lines.start : lines.stop]
        level = written_level(record)
        if level >= Level.ERROR or (level is Level.NONE and phrases.is_complaint(visible(record[0]))):
            return lines
    return records[usage]


def headline_of_record(messages: Sequence[str]) -> Headline:
    """The line that a person would point at."""
    lines = [visible(message) for message in messages]
    if headline := trace_headline(lines):
        return _with_its_last_reason(with_what_it_announces(headline, lines), messages)
    record = parse_record(messages[0])
    if record and (text := headline_of_fields(record)):
        return Headline(0, text)
    headline = with_what_it_announces(first_worded(lines) or Headline(0, ""), lines)
    return _with_its_last_reason(headline, messages)


def _with_its_last_reason(headline: Headline, messages: Sequence[str]) -> Headline:
    """Each caller puts its own words before an error, so in a line that had to be cut the reason stood last."""
    line = without_colours(last_written(messages[headline.index])).rstrip()
    _, colon, reason = line.rpartition(": ")
    if len(line) <= PREFIX or not colon or len(reason) > _LONGEST_REASON or line.startswith("{"):
        return headline
    return Headline(headline.index, f"{headline.text[: PREFIX - len(reason) - len('…: ')]}…: {reason}")


def headline_of_crash(messages: Sequence[str]) -> Headline | None:
    """The headline of the end of a dead run's log, which has many records. None if it has no words."""
    if cause := cause_of_crash(messages):
        headline = headline_of_record(_without_strays(messages)[cause.start : cause.stop])
        if len(cause) == 1 and not messages[cause.start].startswith(
            "{"
        ):  # The reason may be a record of its own, since nothing marks it as a part of this one.
            unlogged = takewhile(lambda line: not is_logged(line), map(visible, messages[cause.stop :]))
            headline = with_what_it_announces(headline, ["", *unlogged])
        return Headline(cause.start + headline.index, headline.text)
    for index in reversed(range(len(messages))):
        if text := visible(messages[index]).strip():
            return Headline(index, text)
    return None


def crash_words(messages: Sequence[str]) -> str:
    """The text of a crash's headline. Empty if it has none."""
    headline = headline_of_crash(messages)
    return headline.text if headline else ""


def lines_worth_reading(first_read: Sequence[bytes]) -> int:
    """How many lines to ask for after these. Zero if they are the whole log, or show the cause."""
    if len(first_read) < FIRST_READ or _shows_cause(_messages(first_read)):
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
            yield LEFT_OUT


def _messages(lines: Sequence[bytes]) -> list[str]:
    """Masked before any line is cut or picked, since half a credential is no longer recognised."""
    return masked_lines(list(map(readable, lines)))


def readable(line: bytes) -> str:
    """The message of a stamped line, as a terminal would leave it, and no longer than rules can work with."""
    message = last_written(message_of(line))
    if len(message) <= _HEADLINE_LINE_LENGTH:
        return message
    return shortened_json(message) or message[:_HEADLINE_LINE_LENGTH]


def excerpt_of_record(messages: Sequence[str]) -> tuple[str, ...]:
    """A trace inside JSON gets its lines back. A long one keeps both ends, since it names its error at one of them."""
    if record := parse_record(messages[0]):
        messages = [*messages, *trace_in_fields(record)]
    if len(messages) > _LINES_OF_A_RECORD:
        messages = [*messages[: _LINES_OF_A_RECORD // 2], LEFT_OUT, *messages[-_LINES_OF_A_RECORD // 2 :]]
    length = _LINE_LENGTH_OF_A_TRACE if len(messages) > 1 else LINE_LENGTH
    return tuple(message[:length] for message in messages)
