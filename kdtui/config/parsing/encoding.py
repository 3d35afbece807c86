"""Reads a text file however it was saved, and remembers how, so that it can be saved the same way."""

import json
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from kdtui.model.errors import InputError

_MARK = "\ufeff"
# These codecs drop a byte order mark, and would write it back in this machine's order. Each has exact ones.
_EXACT_CODECS = {"utf-8-sig": ["utf-8"], "utf-16": ["utf-16-le", "utf-16-be"], "utf-32": ["utf-32-le", "utf-32-be"]}


class Encoding(Struct, frozen=True):
    name: str = "utf-8"
    mark: bytes = b""
    newline: str = "\n"

    def encode(self, text: str) -> bytes:
        return self.mark + text.replace("\n", self.newline).encode(self.name)


def decode(data: bytes, source: str) -> tuple[str, Encoding]:
    """The text, with plain newlines and no byte order mark."""
    codec = json.detect_encoding(data)
    name, mark = _as_saved(codec, data)
    try:
        text = data.decode(codec)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(name).count("\n") + 1
        raise InputError(f"{source}:{line}: This is not {name.upper()} text. Save the file as UTF-8.") from None
    newline = _newline_of(text)
    return text.replace(newline, "\n"), Encoding(name, mark, newline)


def _newline_of(text: str) -> str:
    if "\r\n" in text:
        return "\r\n"
    has_only_returns = "\r" in text and "\n" not in text
    return "\r" if has_only_returns else "\n"


def _as_saved(codec: str, data: bytes) -> tuple[str, bytes]:
    """The codec and the mark that write `data` back in its own byte order."""
    for name in _EXACT_CODECS.get(codec, ()):
        mark = _MARK.encode(name)
        if data.startswith(mark):
            return name, mark
    return codec, b""


def read_file(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path), limit)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_stream(stream: BinaryIO, source: str, limit: int) -> bytes:
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise InputError(f"{source} is larger than the limit of {limit // 2**20} MiB.")
    return data
