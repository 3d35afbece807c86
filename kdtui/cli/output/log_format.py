"""Lays out log lines for stdout. It works on whole batches, since work for each line is the main cost."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, tzinfo
from functools import lru_cache
from itertools import groupby
from zlib import crc32
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from msgspec import Struct

from kdtui.cli.output.streams import defused
from kdtui.model.errors import InputError
from kdtui.model.logs.lines import MESSAGE, STAMP, LogBatch, message_of
from kdtui.model.patterns import parse_pattern
from kdtui.model.text import printable, printable_with_colours

_SECONDS_END = len("2006-01-02T15:04:05")
_FRACTION_END = STAMP - len("Z")
_COLOUR = re.compile(r"(\x1b\[[0-9;]*m)")
# Reverse video can be turned off again without touching the application's colour.
_ON = "\x1b[7m"
_OFF = "\x1b[27m"
_CONTROLS = bytes([*range(0x09), *range(0x0B, 0x20), 0x7F])
_POD_COLOURS = (32, 33, 34, 35, 36, 92, 93, 94, 95, 96)


class Zone(Struct, frozen=True):
    """Shows the kubelet's stamps in another time zone."""

    rules: tzinfo | None  # None is this machine's zone.

    def stamp_of(self, line: bytes) -> bytes:
        seconds, offset = _in_zone(line[:_SECONDS_END], self.rules)
        return seconds + line[_SECONDS_END:_FRACTION_END] + offset


def parse_zone(name: str) -> Zone | None:
    """None for UTC, which the stamps are in already."""
    if name.lower() == "utc":
        return None
    if name.lower() == "local":
        return Zone(None)
    try:
        return Zone(ZoneInfo(name))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f'There is no time zone "{name}". Write UTC, Local, or a name such as Asia/Tokyo.') from None


@lru_cache(maxsize=1024)
def _in_zone(utc_seconds: bytes, rules: tzinfo | None) -> tuple[bytes, bytes]:
    """The time on the wall, and its offset."""
    text = datetime.fromisoformat(f"{utc_seconds.decode()}Z").astimezone(rules).isoformat().encode()
    return text[:_SECONDS_END], text[_SECONDS_END:]


def highlighted(message: str, patterns: Sequence[re.Pattern[str]]) -> str:
    """Marks what patterns match in a message, among the application's own colours.

    Patterns see the visible text, so a match may span a change of colour but never splits its sequence.
    """
    pieces = _COLOUR.split(message)  # The text is at the even places, and the colours between.
    visible = "".join(pieces[::2])
    marked: set[int] = set()
    for pattern in patterns:
        for match in pattern.finditer(visible):
            marked.update(range(*match.span()))
    if not marked:
        return message
    start = 0
    for place in range(0, len(pieces), 2):
        text = pieces[place]
        pieces[place] = ""
        for is_marked, run in groupby(enumerate(text, start), key=lambda numbered: numbered[0] in marked):
            part = "".join(character for _, character in run)
            pieces[place] += f"{_ON}{part}{_OFF}" if is_marked else part
        start += len(text)
    return "".join(pieces)


class _JsonLine(Struct, gc=False):
    time: str | None
    spec: str
    namespace: str
    pod: str
    container: str
    message: str


_ENCODER = msgspec.json.Encoder()


def pattern_filter(include: Sequence[str], exclude: Sequence[str]) -> Callable[[str], bool] | None:
    """None if everything passes."""
    wanted = [parse_pattern(text) for text in include]
    unwanted = [parse_pattern(text) for text in exclude]

    def passes(text: str) -> bool:
        is_wanted = not wanted or any(pattern.search(text) for pattern in wanted)
        return is_wanted and not any(pattern.search(text) for pattern in unwanted)

    return passes if wanted or unwanted else None


class LogFormat(Struct, frozen=True, kw_only=True):
    output: str
    timestamps: bool
    namespaces: bool
    terminal: bool
    colour: bool
    has_times: bool = True  # The stamps of a dump's lines only order them.
    highlights: tuple[re.Pattern[str], ...] = ()
    zone: Zone | None = None  # None leaves the stamps in UTC.

    def render(self, batch: LogBatch) -> bytes:
        """One line of output for each line of the batch."""
        lines = batch.lines
        if not lines:
            return b""
        ref = batch.subject.ref
        if self.output == "json":
            source = batch.subject.specs[0], ref.namespace, ref.name, batch.container
            records = [_JsonLine(self._time(line), *source, message_of(line)) for line in lines]
            return defused(_ENCODER.encode_lines(records))
        text = self._text(lines)
        if self.output == "raw":
            return text + b"\n"
        prefix = printable(self.source_of(batch))
        if self.colour:
            prefix = f"\x1b[0;{_POD_COLOURS[crc32(ref.name.encode()) % len(_POD_COLOURS)]}m{prefix}\x1b[0m"
        head = f"{prefix} ".encode()
        return head + text.replace(b"\n", b"\n" + head) + b"\n"

    def source_of(self, batch: LogBatch) -> str:
        ref = batch.subject.ref
        pod = f"{ref.namespace} {ref.name}" if self.namespaces else ref.name
        return f"{pod} {batch.container}"

    def _text(self, lines: list[bytes]) -> bytes:
        text = b"\n".join([line[MESSAGE:] for line in lines])
        keeps_its_bytes = self.output == "raw" and not self.terminal
        if not keeps_its_bytes:
            text = self._harmless(text)
            if self.colour and self.highlights:
                text = "\n".join(highlighted(line, self.highlights) for line in text.decode().split("\n")).encode()
        if not self.timestamps:
            return text
        messages = text.split(b"\n")
        return b"\n".join([self._stamp(line) + b" " + message for line, message in zip(lines, messages, strict=True)])

    def _time(self, line: bytes) -> str | None:
        return self._stamp(line).decode() if self.has_times else None

    def _stamp(self, line: bytes) -> bytes:
        return self.zone.stamp_of(line) if self.zone else line[:STAMP]

    def _harmless(self, text: bytes) -> bytes:
        if text.isascii() and len(text.translate(None, _CONTROLS)) == len(text):
            return text
        clean = printable_with_colours if self.colour else printable
        reset = b"\x1b[0m" if self.colour else b""
        lines = text.decode(errors="replace").split("\n")
        return "\n".join("\t".join(map(clean, line.split("\t"))) for line in lines).encode() + reset
