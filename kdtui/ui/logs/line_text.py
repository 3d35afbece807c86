"""How one log line reads on screen."""

from collections.abc import Iterator

import msgspec
from rich.text import Text

from kdtui.model.logs.lines import MESSAGE, Mark, message_of
from kdtui.model.logs.record import TIME_KEYS, Level, LogRecord, field_text, parse_record, plain_level
from kdtui.model.text import printable_with_colours
from kdtui.ui.widgets.styles import joined, plain

_LONGEST_SHOWN = 2000
_LEVEL_STYLES = {
    Level.NONE: "",
    Level.DEBUG: "muted",
    Level.INFO: "accent",
    Level.WARN: "progressing",
    Level.ERROR: "failing",
    Level.FATAL: "failing",
}
_MARKS = {
    Mark.EXIT: ("✗", "failing"),
    Mark.RESTART: ("↻", "progressing"),
    Mark.GAP: ("⋯ gap:", "progressing"),
    Mark.ERROR: ("!", "failing"),
    Mark.WARNING: ("⚠", "progressing"),
    Mark.ROLLOUT: ("»", "accent"),
}


def as_written(message: str) -> Text:
    """With the application's own colours, and no other escape."""
    safe = printable_with_colours(message)
    return Text.from_ansi(safe, end="") if "\x1b" in safe else Text(safe, end="")


def line_text(raw: bytes, mark: Mark | None, *, structured: bool) -> Text:
    message = raw[MESSAGE : MESSAGE + 2**18 + 1].decode(errors="replace")
    if mark:
        sign, style = _MARKS[mark]
        return plain(f"── {sign} {message[:_LONGEST_SHOWN]} ──", style)
    if structured and (record := parse_record(message)):
        text = _record_text(record)
    else:
        text = as_written(message[: _LONGEST_SHOWN + 1])
        if structured and not text.spans and (level := plain_level(message)) >= Level.WARN:
            text.stylize(_LEVEL_STYLES[level])
    if len(text) > _LONGEST_SHOWN:  # Said first, where it is seen without scrolling.
        warning = plain(f"[{len(raw) - MESSAGE:,} bytes, shortened]", "progressing")
        return joined(warning, text[:_LONGEST_SHOWN], gap=" ")
    return text


def _record_text(record: LogRecord) -> Text:
    style = _LEVEL_STYLES[record.level]
    fields = " ".join(f"{key}={field_text(value)}" for key, value in record.fields.items() if key not in TIME_KEYS)
    message = as_written(record.message[: _LONGEST_SHOWN + 1].rstrip())
    if record.level >= Level.ERROR and not message.spans:
        message.stylize(style)
    head = joined(plain(f"{record.level.name:<5}" if record.level else "", style), message, gap=" ")
    return joined(head, plain(fields[: _LONGEST_SHOWN + 1], "muted" if record.message else ""))


def expanded(raw: bytes) -> Iterator[Text]:
    """A record with one field to a line, and a stack trace as it was meant to be read."""
    if not (record := parse_record(message := message_of(raw))):
        yield as_written(message)
        return
    first, *rest = record.message.splitlines() or [""]
    level = plain(record.level.name if record.level else "", _LEVEL_STYLES[record.level])
    yield joined(level, as_written(first), gap=" ")
    yield from map(as_written, rest)
    yield Text()
    yield from _field_lines(record.fields, 0)


def _field_lines(fields: dict[str, object], depth: int) -> Iterator[Text]:
    for key, value in fields.items():
        name = plain(f"{'  ' * depth}{key}:", "accent")
        if isinstance(value, dict) and value and depth < 8:
            yield name
            yield from _field_lines(value, depth + 1)
            continue
        text = value if isinstance(value, str) else msgspec.json.format(msgspec.json.encode(value).decode())
        if len(lines := text.splitlines()) > 1:
            yield from (name, *(as_written(f"{'  ' * depth}  {line}") for line in lines))
        else:
            yield joined(name, as_written(text.rstrip()), gap=" ")
