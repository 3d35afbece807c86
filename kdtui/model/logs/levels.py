"""The level of a whole record, which a trace in it may raise."""

from collections.abc import Sequence

from kdtui.model.logs.answers import is_a_5xx
from kdtui.model.logs.headlines import has_trace
from kdtui.model.logs.phrases import speaks_of_failure
from kdtui.model.logs.reader import last_written, opener_of, visible
from kdtui.model.logs.record import Level, parse_record, plain_level

_PYTHON_ENTRY = (", in <module>", ", in _run_module_as_main")


def level_of_record(messages: Sequence[str]) -> Level:
    """A 5xx answer is an error, whatever its logger calls it."""
    level = written_level(messages)
    return Level.ERROR if level < Level.ERROR and is_a_5xx(messages[0]) else level


def written_level(messages: Sequence[str]) -> Level:
    """The level of its first line. A trace is an error, unless a logger wrote it under a line with another level."""
    first = last_written(messages[0])
    record = parse_record(first)
    own_level = record.level if record else plain_level(first)
    if own_level >= Level.ERROR:
        return own_level
    # A word in an exception's message may look like a level.
    has_own_level = own_level is not Level.NONE and not opener_of(visible(first))
    if has_own_level:
        return Level.ERROR if len(messages) > 1 and is_uncaught(messages) else own_level
    has_trace_field = record is not None and has_trace(record)
    return Level.ERROR if has_trace_field or is_trace(messages) else Level.NONE


def is_trace(messages: Sequence[str]) -> bool:
    return any(opener_of(visible(message)) for message in messages)


def is_uncaught(messages: Sequence[str]) -> bool:
    lines = [visible(message) for message in messages]
    return any(opener and opener.is_fatal for opener in map(opener_of, lines)) or _reached_pythons_top(lines)


def _reached_pythons_top(lines: list[str]) -> bool:
    """Python writes an uncaught exception as a logger does. But only that one's frames begin at the program's entry."""
    headers = [index for index, line in enumerate(lines[:-1]) if line.startswith(("Traceback (", "  + Exception Gr"))]
    if not headers:
        return False
    # A program can also catch and log at its top, and then the logger's line says that something failed.
    was_logged = headers[0] > 0 and speaks_of_failure(lines[0])
    return not was_logged and lines[headers[-1] + 1].endswith(_PYTHON_ENTRY)
