"""Reads a text file however it was saved, and remembers how, so that it can be saved the same way."""

import codecs
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from kdtui.model.errors import InputError

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",  # Before UTF-16's mark, with which it starts.
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


class Encoding(Struct, frozen=True):
    name: str = "utf-8"
    mark: bytes = b""
    newline: str = "\n"

    def encode(self, text: str) -> bytes:
        return self.mark + text.replace("\n", self.newline).encode(self.name)


def decode(data: bytes, source: str) -> tuple[str, Encoding]:
    """The text, with plain newlines."""
    mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
    # YAML starts with an ASCII character, so a zero byte there gives UTF-16 away.
    name = _MARKS.get(mark) or {0: "utf-16-be", 1: "utf-16-le"}.get(data[:2].find(0), "utf-8")
    try:
        text = data[len(mark) :].decode(name)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise InputError(f"{source}:{line}: This is not {name.upper()} text. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n"), Encoding(name, mark, "\r\n" if "\r\n" in text else "\n")


def read_file(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path), limit)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_stream(stream: BinaryIO, source: str, limit: int) -> bytes:
    if len(data := stream.read(limit + 1)) > limit:
        raise InputError(f"{source} is larger than the limit of {limit // 2**20} MiB.")
    return data
