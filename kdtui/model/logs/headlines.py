"""The line that tells what went wrong: in each runtime's trace, and among the fields of a JSON or logfmt line."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from msgspec import Struct

from kdtui.model.logs import shapes
from kdtui.model.logs.reader import PREFIX, opener_of, visible
from kdtui.model.logs.record import LogRecord
from kdtui.model.patterns import lazy_pattern

Lines = Sequence[str]

_RUST_PANIC = lazy_pattern(rf"{shapes.RUST_PANIC}\S++(?<=:)$")
_ANYHOW_CAUSE = lazy_pattern(r" {3,4}\d++: | {4}(?=\S)")
_TERMINATE = lazy_pattern(r"terminate called after throwing an instance of '([^']*+)'")
_SANITIZER = lazy_pattern(shapes.SANITIZER_REPORT)
_GO_PANIC = lazy_pattern(r"panic: |fatal error: ")
_PHP_ERROR = lazy_pattern(r"(?:PHP )?Fatal error: ")
_RUBY_ERROR = lazy_pattern(rf"{shapes.RUBY_FRAME}: ")
_PYTHON_FRAME = lazy_pattern(r'((?: *+\| )?)  File "[^"]*+", line \d++(?:,|$)')
_PYTHON_LINK = lazy_pattern(shapes.PYTHON_LINK)
_GROUP_MEMBER = lazy_pattern(r" {4,}+\| (?!Traceback |Exception Group |\w*ExceptionGroup: )(?=[\w.]++(?::|$))")
# An indented "Caused by" is the cause of a suppressed exception, not of this one.
_CAUSE = lazy_pattern(r"Caused by: | *+---> | ++\[cause\]: (?=\S)")
_EXCEPTION = lazy_pattern(
    r'Exception in thread "[^"]*+" |Unhandled [Ee]xception[.:] '
    rf"|\s*+(?={shapes.QUALIFIED_EXCEPTION}|{shapes.BARE_EXCEPTION})"
)
_ELIXIR_EXCEPTION = lazy_pattern(rf"\s*+(?={shapes.ELIXIR_EXCEPTION})")
_RUBY_BUG = lazy_pattern(shapes.RUBY_BUG)
_VM_REPORT = lazy_pattern(shapes.VM_REPORT)
_FATAL_BANNER = lazy_pattern(shapes.FATAL_BANNER)
_RAILS_EXCEPTION = lazy_pattern(rf"{shapes.RAILS_TAGS}(?={shapes.RAILS_EXCEPTION})")
_CARETS = lazy_pattern(r"\s*+\^++$")
_DOTNET_CATEGORY = lazy_pattern(r"(?:trce|dbug|info|warn|fail|crit): \S++(?<=\])$")

_TRACE_KEYS = ("stack", "stacktrace", "stack_trace", "stackTrace", "traceback", "exc_info", "error.stack_trace", "@x")
_ERROR_KEYS = ("exception", "Exception", "error", "err", "error.message")
_DEEPEST_NESTING = 5
_MOST_LINES = 2000
_MOST_LINES_ANNOUNCED = 3
# The legend of a diff, a bracket that opens a value, a row of signs, or the note of lines that an excerpt lacks.
_NO_REASON = lazy_pattern(r"\+ actual - expected|\W*+$|\[lines left out\]")


class Headline(Struct, frozen=True):
    index: int  # Of the line that has it.
    text: str  # On one line.


def trace_headline(lines: Lines) -> Headline | None:
    """None if no line says more than the first."""
    for rule in _RULES:
        if (headline := rule(lines)) and headline.text:
            return headline
    return None


def first_worded(lines: Lines, start: int = 0) -> Headline | None:
    for index in range(start, len(lines)):
        if text := lines[index].strip():
            return Headline(index, text)
    return None


def with_what_it_announces(headline: Headline, lines: Lines) -> Headline:
    """After a colon at its end, the reason is on the next line, unless the frames begin there."""
    text = headline.text
    following = (line for line in lines[headline.index + 1 :] if line.strip())
    for line in islice(following, _MOST_LINES_ANNOUNCED):
        if not text.endswith(":") or opener_of(line) or _NO_REASON.match(line.strip()):
            break
        text = f"{text} {line.strip()}"[:PREFIX].rstrip()
    return Headline(headline.index, text)


def _after(prefix: re.Pattern[str], lines: Lines) -> list[Headline]:
    """What follows the prefix, in each line that has it."""
    matches = enumerate(map(prefix.match, lines))
    return [Headline(index, lines[index][found.end() :].strip()) for index, found in matches if found]


def _spring_description(lines: Lines) -> Headline | None:
    if "APPLICATION FAILED TO START" in lines and "Description:" in lines:
        return first_worded(lines, lines.index("Description:") + 1)
    return None


def _first_line_that_says_it_all(lines: Lines) -> Headline | None:
    """Go and PHP both write the original failure first, and what it led to after it."""
    return Headline(0, lines[0].strip()) if _GO_PANIC.match(lines[0]) or _PHP_ERROR.match(lines[0]) else None


def _ruby_bug(lines: Lines) -> Headline | None:
    return Headline(0, lines[0][lines[0].index("[BUG]") :].strip()) if _RUBY_BUG.match(lines[0]) else None


def _vm_fault(lines: Lines) -> Headline | None:
    """A lone "#" ends a paragraph. The reason is the last line of the first one that is more than a title."""
    reports = _after(_VM_REPORT, lines[:2])
    if not reports:
        return None
    reason = None
    for index in range(reports[0].index, len(lines)):
        if text := lines[index].removeprefix("#").strip():
            reason = Headline(index, text)
        elif reason and not reason.text.endswith(":"):
            break
    return reason


def _reason_under_banner(lines: Lines) -> Headline | None:
    if not _FATAL_BANNER.match(lines[0]):
        return None
    last = max(index for index, line in enumerate(lines) if line.strip())
    return Headline(last, f"{lines[0].strip('* ')}: {lines[last].strip()}") if last else None


def _rails_exception(lines: Lines) -> Headline | None:
    exceptions = _after(_RAILS_EXCEPTION, lines[:3])
    return Headline(exceptions[0].index, exceptions[0].text.removesuffix(":")) if exceptions else None


def _rust_message(lines: Lines) -> Headline | None:
    """Since Rust 1.73 the message has the line after the place."""
    return first_worded(lines, 1) if _RUST_PANIC.match(lines[0]) else None


def _anyhow_root(lines: Lines) -> Headline | None:
    if "Caused by:" not in lines:
        return None
    start = lines.index("Caused by:")
    end = next((index for index in range(start, len(lines)) if not lines[index]), len(lines))
    causes = [cause for cause in _after(_ANYHOW_CAUSE, lines) if start < cause.index < end]
    return causes[-1] if causes else None


def _cpp_what(lines: Lines) -> Headline | None:
    thrown = _TERMINATE.match(lines[0])
    if thrown and len(lines) > 1 and lines[1].startswith("  what():"):
        return Headline(1, f"{thrown[1]}: {lines[1].removeprefix('  what():').strip()}")
    return None


def _sanitizer_finding(lines: Lines) -> Headline | None:
    """The summary names the place in the source, where the first line has only addresses."""
    reports = _after(_SANITIZER, lines[:2])
    if not reports:
        return None
    for index, line in enumerate(lines):
        if line.startswith("SUMMARY: "):
            return Headline(index, line.removeprefix("SUMMARY: ").strip())
    return first_worded(lines, reports[0].index)


def _ruby_root(lines: Lines) -> Headline | None:
    errors = _after(_RUBY_ERROR, lines)
    return errors[-1] if errors else None


def _elixir_root(lines: Lines) -> Headline | None:
    """An exit quotes the exception that led to it."""
    exceptions = _after(_ELIXIR_EXCEPTION, lines)
    return exceptions[-1] if exceptions else None


def _python_group_member(lines: Lines) -> Headline | None:
    """A group's own message only counts its members. An exception that was raised after the group replaces it."""
    members = _after(_GROUP_MEMBER, lines)
    if not members or any(map(_PYTHON_LINK.match, lines[members[-1].index :])):
        return None
    return members[0]


def _python_exception(lines: Lines) -> Headline | None:
    """The last exception, or the one that it was raised `from`. One that was merely being handled is no cause."""
    root = None
    is_cause_known = False
    margin = None  # Of the frames whose exception is yet to come.
    for index, line in enumerate(lines):
        if frame := _PYTHON_FRAME.match(line):
            margin = len(frame[1])
        elif _PYTHON_LINK.match(line):
            is_cause_known = root is not None and line.startswith(shapes.PYTHON_CAUSE)
        elif margin is not None and line[margin : margin + 1].strip():
            root = root if is_cause_known else Headline(index, line[margin:].strip())
            margin = None
    return root


def _deepest_cause(lines: Lines) -> Headline | None:
    """For the JVM, .NET and Node. What follows an AggregateException's first member is a sibling, not a cause."""
    deepest = None
    for cause in _after(_CAUSE, lines):
        if cause.text.startswith("(Inner Exception #"):
            break
        deepest = cause
    return deepest


def _exception(lines: Lines) -> Headline | None:
    exceptions = _after(_EXCEPTION, lines)
    return exceptions[0] if exceptions else None


def _thrown_value(lines: Lines) -> Headline | None:
    """Node shows the place, the source and carets, and then what was thrown, which need not be an Error."""
    has_excerpt = len(lines) > 3 and lines[0][-1:].isdigit() and _CARETS.match(lines[2])
    return first_worded(lines, 3) if has_excerpt else None


def _dotnet_message(lines: Lines) -> Headline | None:
    """The console logger's first line has only the level and the category."""
    return first_worded(lines, 1) if _DOTNET_CATEGORY.match(lines[0]) else None


_RULES = (
    _spring_description,
    _first_line_that_says_it_all,
    _ruby_bug,
    _vm_fault,
    _reason_under_banner,
    _rust_message,
    _anyhow_root,
    _cpp_what,
    _sanitizer_finding,
    _ruby_root,
    _elixir_root,
    _python_group_member,
    _python_exception,
    _deepest_cause,
    _exception,
    _rails_exception,
    _thrown_value,
    _dotnet_message,
)


def has_trace(record: LogRecord) -> bool:
    return any(_traces(record.fields)) or any("\n" in error for error in _errors(record.fields))


def trace_in_fields(record: LogRecord) -> list[str]:
    """Its lines. Empty if it has none."""
    texts = (*_traces(record.fields), *_errors(record.fields), record.message)
    return next((_lines(text) for text in texts if "\n" in text), [])


def headline_of_fields(record: LogRecord) -> str:
    """The message, then the error. Empty if it has neither."""
    message = _headline_of_text(record.message)
    error = _error_of(record.fields)
    if error in message:
        return message
    return error if message in error else f"{message.removesuffix(':')}: {error}"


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
    return with_what_it_announces(headline, lines).text if headline else ""


def _lines(text: str) -> list[str]:
    return [visible(line) for line in text.split("\n")[:_MOST_LINES]]
