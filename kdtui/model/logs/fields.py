"""The headline of a JSON or logfmt line, whose error and trace are among its fields."""

from collections.abc import Iterator
from typing import Any

from kdtui.model.logs.headlines import first_worded, trace_headline
from kdtui.model.logs.reader import visible
from kdtui.model.logs.record import LogRecord

_TRACE_KEYS = ("stack", "stacktrace", "stack_trace", "stackTrace", "traceback", "exc_info", "error.stack_trace", "@x")
_ERROR_KEYS = ("exception", "Exception", "error", "err", "error.message")
_DEEPEST_NESTING = 5
_MOST_LINES = 2000


def has_trace(record: LogRecord) -> bool:
    return any(_traces(record.fields)) or any("\n" in error for error in _errors(record.fields))


def headline_of_fields(record: LogRecord) -> str:
    """The message, then the error. Empty if it has neither."""
    message = _headline_of_text(record.message)
    error = _error_of(record.fields)
    if error in message:
        return message
    return error if message in error else f"{message}: {error}"


def _error_of(fields: dict[str, Any]) -> str:
    """zap's traces have only frames, so a trace counts only if it names its error."""
    for trace in _traces(fields):
        if headline := trace_headline(_lines(trace)):
            return headline.text
    return next(map(_headline_of_text, _errors(fields)), "")


def _traces(fields: dict[str, Any]) -> Iterator[str]:
    return _texts(fields, _TRACE_KEYS, _TRACE_KEYS, _DEEPEST_NESTING)


def _errors(fields: dict[str, Any]) -> Iterator[str]:
    return _texts(fields, _ERROR_KEYS, ("message", "msg"), _DEEPEST_NESTING)


def _texts(fields: dict[str, Any], keys: tuple[str, ...], inner_keys: tuple[str, ...], depth: int) -> Iterator[str]:
    """An error may be an object with fields of its own. The innermost, which is the cause of the others, is first."""
    if not depth:
        return
    for key in (*_ERROR_KEYS, "cause"):
        if isinstance(inner := fields.get(key), dict):
            yield from _texts(inner, inner_keys, inner_keys, depth - 1)
    for key in keys:
        if isinstance(text := fields.get(key), str) and text.strip():
            yield text


def _headline_of_text(text: str) -> str:
    lines = _lines(text)
    headline = trace_headline(lines) or first_worded(lines)
    return headline.text if headline else ""


def _lines(text: str) -> list[str]:
    return [visible(line) for line in text.split("\n")[:_MOST_LINES]]
