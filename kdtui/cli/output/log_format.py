"""Lays out log lines for stdout. It works on whole batches, since work for each line is the main cost."""

from collections.abc import Callable, Sequence
from zlib import crc32

import msgspec
from msgspec import Struct

from kdtui.cli.output.streams import defused
from kdtui.model.logs import MESSAGE, STAMP, LogBatch, message_of
from kdtui.model.spec import parse_pattern
from kdtui.model.text import printable, printable_with_colours

_CONTROLS = bytes([*range(0x09), *range(0x0B, 0x20), 0x7F])
_POD_COLOURS = (32, 33, 34, 35, 36, 92, 93, 94, 95, 96)


class _JsonLine(Struct, gc=False):
    time: str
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
    keeps: Callable[[str], bool] | None

    def render(self, batch: LogBatch) -> bytes:
        lines = [line for line in batch.lines if self.keeps(message_of(line))] if self.keeps else batch.lines
        if not lines:
            return b""
        ref = batch.subject.ref
        if self.output == "json":
            source = batch.subject.specs[0], ref.namespace, ref.name, batch.container
            records = [_JsonLine(line[:STAMP].decode(), *source, message_of(line)) for line in lines]
            return defused(_ENCODER.encode_lines(records))
        text = b"\n".join(lines if self.timestamps else [line[MESSAGE:] for line in lines])
        if self.output == "raw":  # Into a file or a pipe, raw is the application's own bytes.
            return (self._harmless(text) if self.terminal else text) + b"\n"
        pod = f"{ref.namespace} {ref.name}" if self.namespaces else ref.name
        prefix = printable(f"{pod} {batch.container}")
        if self.colour:
            prefix = f"\x1b[0;{_POD_COLOURS[crc32(ref.name.encode()) % len(_POD_COLOURS)]}m{prefix}\x1b[0m"
        head = f"{prefix} ".encode()
        return head + self._harmless(text).replace(b"\n", b"\n" + head) + b"\n"

    def _harmless(self, text: bytes) -> bytes:
        if text.isascii() and len(text.translate(None, _CONTROLS)) == len(text):
            return text
        clean = printable_with_colours if self.colour else printable
        reset = b"\x1b[0m" if self.colour else b""
        lines = text.decode(errors="replace").split("\n")
        return "\n".join("\t".join(map(clean, line.split("\t"))) for line in lines).encode() + reset
