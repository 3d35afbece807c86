"""Lays out log lines for stdout. It works on whole batches, since work for each line is the main cost."""

import re
from collections.abc import Callable, Sequence
from zlib import crc32

import msgspec
from msgspec import Struct

from kdtui.cli.output.highlight import highlighted
from kdtui.cli.output.log_zone import Zone
from kdtui.cli.output.streams import defused
from kdtui.model.logs.lines import MESSAGE, STAMP, LogBatch, message_of
from kdtui.model.spec import parse_pattern
from kdtui.model.text import printable, printable_with_colours

_CONTROLS = bytes([*range(0x09), *range(0x0B, 0x20), 0x7F])
_POD_COLOURS = (32, 33, 34, 35, 36, 92, 93, 94, 95, 96)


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
            text = self._highlighted(self._harmless(text))
        if not self.timestamps:
            return text
        messages = text.split(b"\n")
        return b"\n".join([self._stamp(line) + b" " + message for line, message in zip(lines, messages, strict=True)])

    def _time(self, line: bytes) -> str | None:
        return self._stamp(line).decode() if self.has_times else None

    def _stamp(self, line: bytes) -> bytes:
        return self.zone.stamp_of(line) if self.zone else line[:STAMP]

    def _highlighted(self, text: bytes) -> bytes:
        if not (self.colour and self.highlights):
            return text
        return "\n".join(highlighted(message, self.highlights) for message in text.decode().split("\n")).encode()

    def _harmless(self, text: bytes) -> bytes:
        if text.isascii() and len(text.translate(None, _CONTROLS)) == len(text):
            return text
        clean = printable_with_colours if self.colour else printable
        reset = b"\x1b[0m" if self.colour else b""
        lines = text.decode(errors="replace").split("\n")
        return "\n".join("\t".join(map(clean, line.split("\t"))) for line in lines).encode() + reset
