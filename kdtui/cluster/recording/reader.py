"""Reads a recording as it arrives: packed or not, in a zip archive, or through a pipe, and as far as it is whole."""

import codecs
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from io import BufferedIOBase, BufferedReader
from itertools import chain
from pathlib import Path
from typing import IO, cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from zlib_ng import zlib_ng

from kdtui.cluster.decoding import DECODE_ERRORS
from kdtui.cluster.recording import records
from kdtui.cluster.recording.records import FORMAT, VERSION, Header, Record
from kdtui.model.errors import InputError

_GZIP = b"\x1f\x8b"
_ZIP = b"PK\x03\x04"
_PIECE = 2**11  # zlib gives nothing of a piece that has damage, so pieces are short.
_WITH_A_GZIP_HEADER = 31
_MOST_IN_AN_ARCHIVE = 1000
_DECODER = msgspec.json.Decoder(Record)


class _Damaged(Exception):
    pass


_DAMAGE = (_Damaged, zipfile.BadZipFile, zlib.error, RecursionError, *DECODE_ERRORS)


class _Version(Struct):
    format: str
    version: int


class Contents(Struct, frozen=True):
    name: str
    header: Header
    records: list[Record]
    flaw: str = ""  # What stopped the reading. It follows the file's name, as in "is cut short".
    others: int = 0  # Recordings in the same archive.


def read_recording(path: str) -> Contents:
    """`-` is standard input. Raises `InputError` for a file that is no recording, or is past a limit."""
    name = "The piped recording" if path == "-" else path
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as given:
            if not _starts_with(given, _ZIP):
                return _read(name, given)
            with _seekable(given) as file, zipfile.ZipFile(file) as archive:
                return _read_the_latest(name, archive)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (zipfile.BadZipFile, NotImplementedError, RuntimeError) as error:  # zipfile raises each of these.
        raise InputError(f"{name} is a zip archive that cannot be opened: {error}.") from None


def _starts_with(file: IO[bytes], magic: bytes) -> bool:
    return cast("BufferedReader", file).peek(len(magic)).startswith(magic)


@contextmanager
def _seekable(given: IO[bytes]) -> Iterator[IO[bytes]]:
    """An archive's table of contents is at its end."""
    if given.seekable():
        yield given
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(given, copy)
        yield copy


def _read_the_latest(name: str, archive: zipfile.ZipFile) -> Contents:
    starts = {}
    for member in archive.namelist()[:_MOST_IN_AN_ARCHIVE]:
        with suppress(InputError), archive.open(member) as file:
            starts[member] = _header(member, _whole_lines(member, file))[0].started
    if not starts:
        raise InputError(f"{name} is a zip archive that has no recording which this kdtui can read.")
    latest = max(starts, key=starts.__getitem__)
    with archive.open(latest) as file:
        return replace(_read(latest, file), others=len(starts) - 1)


def _read(name: str, file: IO[bytes]) -> Contents:
    blocks = _whole_lines(name, file)
    header, after_header = _header(name, blocks)
    found: list[Record] = []
    try:
        for block in chain([after_header], blocks):
            found += _records(block)
            if len(found) > records.MOST_RECORDS:
                raise _past_the_limit(name)
    except EOFError:
        return Contents(name, header, found, "is cut short")
    except _DAMAGE as error:
        return Contents(name, header, found, f"has damage or other text at line {len(found) + 2} ({str(error)[:200]})")
    return Contents(name, header, found)


def _header(name: str, blocks: Iterator[bytes]) -> tuple[Header, bytes]:
    """The header, and the rest of the block that it is in."""
    try:
        line, _, rest = next(blocks, b"").removeprefix(codecs.BOM_UTF8).partition(b"\n")
        stated = msgspec.json.decode(line, type=_Version)
    except (EOFError, *_DAMAGE):
        stated = None
    if not stated or stated.format != FORMAT:
        raise InputError(f"{name} is not a kdtui recording. --record makes one.")
    if stated.version != VERSION:
        raise InputError(f"{name} is in version {stated.version} of the format, and this kdtui reads {VERSION}.")
    with suppress(*DECODE_ERRORS):
        header = msgspec.json.decode(line, type=Header)
        if 2000 <= header.started.year < 3000:
            return header, rest
    raise InputError(f"{name} is damaged: its first line has no likely time for its start.")


def _records(block: bytes) -> Iterable[Record]:
    """All at once is much quicker. One by one tells which line is damaged, or too large."""
    if len(block) <= records.LARGEST_OBJECT:
        with suppress(RecursionError, *DECODE_ERRORS):
            return _DECODER.decode_lines(block)
    return map(_record, filter(bytes.strip, block.split(b"\n")))


def _record(line: bytes) -> Record:
    record: Record = _DECODER.decode(line)
    if isinstance(record, records.Sighting) and len(record.object) > records.LARGEST_OBJECT:
        raise _Damaged("an object is larger than any cluster takes")
    return record


def _unpacked(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Member by member. A gzip reader is five times slower, or drops what is whole along with the damage after it."""
    member = zlib_ng.decompressobj(_WITH_A_GZIP_HEADER)
    for piece in pieces:
        rest = piece
        while rest := rest.lstrip(b"\0") if member.eof else rest:  # Zeros may pad a member.
            member = zlib_ng.decompressobj(_WITH_A_GZIP_HEADER) if member.eof else member
            try:
                yield member.decompress(rest)
            except zlib_ng.error as error:  # type: ignore[misc]  # Its stub has the wrong type.
                raise _Damaged(str(error).rpartition(": ")[2]) from None
            rest = member.unused_data
    if not member.eof:
        raise EOFError


def _whole_lines(name: str, file: IO[bytes]) -> Iterator[bytes]:
    """Unpacked, in blocks that end where a line does."""
    is_packed = _starts_with(file, _GZIP)
    pieces = iter(partial(cast("BufferedIOBase", file).read1, _PIECE), b"")
    unfinished = bytearray()
    size = 0
    for block in _unpacked(pieces) if is_packed else pieces:
        size += len(block)
        if size > records.MOST_BYTES:
            raise _past_the_limit(name)
        end = block.rfind(b"\n") + 1
        if end:
            yield bytes(unfinished) + block[:end]
            unfinished.clear()
        unfinished += block[end:]
        if len(unfinished) > records.LONGEST_RECORD:
            raise _Damaged("a line is too long")
    yield bytes(unfinished)


def _past_the_limit(name: str) -> InputError:
    return InputError(f"{name} exceeds the limit of {records.LIMIT}.")
