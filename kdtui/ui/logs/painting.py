"""How log lines read on screen: their text, their margin, and the folding of long records."""

from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace
from rich.text import Text

from kdtui.model.health.wording import short_name
from kdtui.model.logs.answers import is_a_5xx
from kdtui.model.logs.crashes import headline_of_record
from kdtui.model.logs.levels import level_of_record
from kdtui.model.logs.lines import MESSAGE, Mark, message_of, time_of
from kdtui.model.logs.reader import last_written
from kdtui.model.logs.record import TIME_KEYS, Level, LogRecord, field_text, parse_record, plain_level
from kdtui.model.text import counted, printable, printable_with_colours
from kdtui.session.history.log_buffer import Record, Track
from kdtui.ui.status_styles import pod_style
from kdtui.ui.widgets.prompt import TextFilter
from kdtui.ui.widgets.text import joined, plain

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
_MOST_UNFOLDED = 4
_MOST_RAW = 200
_LONGEST_HEADLINE = 500
_LONGEST_SEARCHED = 200  # Lines. The row of a match is only a help, and is looked for at each new search.


def as_written(message: str) -> Text:
    """With the application's own colours, and no other escape."""
    safe = printable_with_colours(message)
    return Text.from_ansi(safe, end="") if "\x1b" in safe else Text(safe, end="")


def line_text(raw: bytes, mark: Mark | None, *, structured: bool) -> Text:
    message = raw[MESSAGE : MESSAGE + 2**18 + 1].decode(errors="replace")
    if mark:
        sign, style = _MARKS[mark]
        return plain(f"── {sign} {message[:_LONGEST_SHOWN]} ──", style)
    least_level = Level.ERROR if structured and is_a_5xx(message) else Level.NONE
    if structured and (record := parse_record(message)):
        text = _record_text(replace(record, level=max(record.level, least_level)))
    else:
        text = as_written((last_written(message) if structured else message)[: _LONGEST_SHOWN + 1])
        level = max(plain_level(text.plain), least_level) if structured and not text.spans else least_level
        if level >= Level.WARN:
            text.stylize_before(_LEVEL_STYLES[level])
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


def _expanded(raw: bytes) -> Iterator[Text]:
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


class LogMargin(Struct):
    """What stands before each log line: its time, and whose it is."""

    timestamps: bool = False
    _labels: dict[Track, str] = field(default_factory=dict)
    _width: int = 0
    _names_namespaces: bool = False

    def label(self, tracks: set[Track]) -> None:
        """Labels each track with no more of its name than tells it from the others in view."""
        containers = Counter(track.subject.ref.uid for track in tracks if track.container)
        several = len({track.subject.ref.uid for track in tracks}) > 1
        self._names_namespaces = len({track.subject.ref.namespace for track in tracks}) > 1
        self._labels = {}
        for track in tracks:
            pod = short_name(track.subject.ref.name) if several else ""
            container = track.container if containers[track.subject.ref.uid] > 1 else ""
            self._labels[track] = printable("/".join(filter(None, (self._namespace_of(track), pod, container))))

    def fit(self, most: int) -> None:
        self._width = min(max(map(len, self._labels.values()), default=0), most)

    def source_of(self, record: Record) -> bytes:
        """For text that leaves the dashboard: the pod's whole name and the container's, where there are several."""
        is_labelled = bool(self._labels.get(record.track))
        names = filter(None, (self._namespace_of(record.track), record.track.subject.ref.name, record.track.container))
        return f"{printable(' '.join(names))} ".encode() if is_labelled else b""

    def of(self, record: Record) -> Text:
        label = self._fitted(self._labels.get(record.track, ""))
        time = f"{time_of(record.raw).astimezone():%H:%M:%S.%f}"[:-3] + " " if self.timestamps else ""
        name = plain(f"{label} " if label else "", pod_style(record.track.subject.ref.name))
        return joined(plain(time, "muted"), name, gap="")

    def _namespace_of(self, track: Track) -> str:
        return track.subject.ref.namespace if self._names_namespaces else ""

    def _fitted(self, label: str) -> str:
        """The namespace may be all that tells two pods apart, so it keeps up to half of the width."""
        if len(label) <= self._width:
            return label.ljust(self._width)
        if not self._names_namespaces:
            return _end_of(label, self._width)
        namespace, _, names = label.partition("/")
        head = _end_of(f"{namespace}/", max(self._width // 2, self._width - len(names)))
        return head + _end_of(names, self._width - len(head))


def _end_of(text: str, width: int) -> str:
    return text if len(text) <= width else f"…{text[len(text) - width + 1 :]}"


def record_texts(record: Record, wanted: Sequence[TextFilter], *, structured: bool) -> list[Text]:
    """A record of several lines. A long one is folded to its first line, its headline and a count.

    A folded line that one of `wanted` finds is shown too, so that it is plain why the record matches.
    """
    first = line_text(record.raw, record.mark, structured=structured)
    if not structured:
        rest = [line_text(raw, None, structured=False) for raw in record.rest[:_MOST_RAW]]
        return [first, *rest, *([_count(len(record.rest) - len(rest))] if len(rest) < len(record.rest) else [])]
    messages = record.messages
    style = "failing" if level_of_record(messages) >= Level.ERROR else ""
    if style and not first.spans and not parse_record(messages[0]):
        first.stylize(style)
    if len(messages) <= _MOST_UNFOLDED:
        return [first, *(_further(message, "muted") for message in messages[1:])]
    headline = headline_of_record(messages)
    shown = {headline.index: _further(f"  {headline.text}", style)} if headline.index else {}
    for text_filter in (each for each in wanted if each and not each.inverted):
        searched = enumerate(messages[:_LONGEST_SEARCHED])
        if found := next((index for index, message in searched if text_filter.passes(message)), 0):
            shown.setdefault(found, _further(messages[found], "muted"))
    *above, last = first, *(shown[index] for index in sorted(shown))
    return [*above, joined(_count(len(record.rest) - len(shown)), last, gap=" ")]


def whole_record(record: Record) -> Iterator[Text]:
    yield from _expanded(record.raw)
    yield from map(as_written, record.messages[1:])


def _further(message: str, style: str) -> Text:
    text = as_written(message[:_LONGEST_HEADLINE])
    if not text.spans:
        text.stylize(style)
    return text


def _count(hidden: int) -> Text:
    """The count of folded lines stands first in its row, where it is seen without scrolling."""
    return plain(f"▸ +{counted(hidden, 'line')}", "accent")
