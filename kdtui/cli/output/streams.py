"""Data goes to stdout, and notices to stderr."""

import os
import select
import sys
from typing import TextIO

import msgspec

from kdtui.model.errors import KdtuiError
from kdtui.model.text import printable

_UNSAFE_IN_JSON = {
    code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
}


def notice(message: str) -> None:
    write(sys.stderr, as_notice(message))


def as_notice(message: str) -> bytes:
    lines = map(printable, message.splitlines())
    return ("kdtui: " + "\n  ".join(lines) + "\n").encode()


def show(*lines: str) -> None:
    write(sys.stdout, "".join(f"{line}\n" for line in lines).encode())


def as_json(value: object) -> bytes:
    return defused(msgspec.json.encode(value))


def defused(json: bytes) -> bytes:
    """JSON escapes only the old control characters, and a terminal obeys some of the newer ones."""
    return json if json.isascii() and b"\x7f" not in json else json.decode().translate(_UNSAFE_IN_JSON).encode()


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and "NO_COLOR" not in os.environ and os.environ.get("TERM") != "dumb"


def painted(text: str, code: int | None) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if code and wants_colour(sys.stdout) else text


def write(stream: TextIO, data: bytes) -> None:
    """Unbuffered and in UTF-8, whatever the locale."""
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
