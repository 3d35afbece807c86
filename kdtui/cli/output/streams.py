"""The way out of a command: data goes to stdout, and notices to stderr. All but `write_raw` mask what they write."""

import os
import select
import sys
from typing import Any, TextIO

import msgspec

from kdtui.model.errors import KdtuiError
from kdtui.model.masking.text import masked_text
from kdtui.model.text import printable

_UNSAFE_IN_JSON = {
    code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
}
# Programs look objects up by these fields, which hold only names.
_NAMES = frozenset({"name", "namespace", "kind", "uid", "pod", "container", "context", "spec"})


def notice(message: str) -> None:
    write_raw(sys.stderr, as_notice(message))


def show(*lines: str) -> None:
    write(sys.stdout, "".join(f"{line}\n" for line in lines))


def show_json(document: object) -> None:
    write_raw(sys.stdout, msgspec.json.format(as_json(document)) + b"\n")


def write(stream: TextIO, text: str) -> None:
    write_raw(stream, masked_text(text).encode())


def as_notice(message: str) -> bytes:
    lines = map(printable, masked_text(message).splitlines())
    return ("kdtui: " + "\n  ".join(lines) + "\n").encode()


def as_json(value: object) -> bytes:
    return defused(msgspec.json.encode(_with_masked_texts(value)))


def _with_masked_texts(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: part if key in _NAMES and isinstance(part, str) else _with_masked_texts(part)
            for key, part in value.items()
        }
    if isinstance(value, list | tuple):
        return list(map(_with_masked_texts, value))
    return masked_text(value) if isinstance(value, str) else value


def defused(json: bytes) -> bytes:
    """JSON escapes only the old control characters, and a terminal obeys some of the newer ones."""
    return json if json.isascii() and b"\x7f" not in json else json.decode().translate(_UNSAFE_IN_JSON).encode()


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and "NO_COLOR" not in os.environ and os.environ.get("TERM") != "dumb"


def painted(text: str, code: int | None) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if code and wants_colour(sys.stdout) else text


def write_raw(stream: TextIO, data: bytes) -> None:
    """Unbuffered. It is for log lines, and for what is masked already."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(stream.fileno(), rest) :]
        except BlockingIOError:
            select.select([], [stream], [])
        except BrokenPipeError:
            raise
        except OSError as error:
            raise KdtuiError(f"Cannot write the output: {error.strerror}.") from None
