"""A recording on disk: JSON lines, in gzip members that follow one another. A cut loses only the last member."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct
from zlib_ng import zlib_ng

from kdtui.cluster.decoding import DECODE_ERRORS
from kdtui.cluster.recording import records
from kdtui.cluster.recording.masking import with_masked_text
from kdtui.cluster.recording.records import FORMAT, VERSION, Header, Record
from kdtui.model.errors import InputError, KdtuiError

_GZIP = 31  # zlib's name for that wrapping.
_LEVEL = 2  # The quickest that packs logs well.
_BLOCK = 2**14
_ENCODER = msgspec.json.Encoder()
_DECODER = msgspec.json.Decoder(Record)
_LIMIT = f"{records.MOST_BYTES // 2**20} MiB unpacked, or {records.MOST_RECORDS:,} records"


class RecordingWriter:
    """Raises `KdtuiError` with the reason if it cannot go on. What is written by then stays readable."""

    def __init__(self, path: Path, started: datetime) -> None:
        self._path = path
        self._bytes = 0
        self._records = 0
        try:
            self._file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")
        except FileExistsError:
            raise KdtuiError(f"{path} exists, and is never overwritten.") from None
        except OSError as error:
            raise KdtuiError(f"Cannot create {path}: {error.strerror}.") from None
        self.write([Header(format=FORMAT, version=VERSION, started=started)])

    def write(self, batch: Sequence[Header | Record]) -> None:
        data = _ENCODER.encode_lines(map(with_masked_text, batch))
        self._bytes += len(data)
        self._records += len(batch)
        if self._bytes > records.MOST_BYTES or self._records > records.MOST_RECORDS:
            self.close()
            raise KdtuiError(f"{self._path} has reached the limit of {_LIMIT}.")
        try:
            self._file.write(zlib_ng.compress(data, _LEVEL, _GZIP))
            self._file.flush()
        except OSError as error:
            self.close()
            raise KdtuiError(f"Cannot write {self._path}: {error.strerror}.") from None

    def close(self) -> None:
        self._file.raw.close()  # Closing the buffer would try once more to write what the disk has refused.


class _Version(Struct):
    format: str
    version: int


class _Damaged(Exception):
    pass


class _Cut(Exception):
    """The file ends in the middle of a member."""


class Contents(Struct, frozen=True):
    header: Header
    records: list[Record]
    is_cut: bool


def read_recording(path: Path) -> Contents:
    """Raises `InputError` for a file that is no recording, is damaged, or is past a limit."""
    found: list[Record] = []
    try:
        with path.open("rb") as file:
            blocks = _whole_lines(_unpacked(file))
            header, after_header = _header(path, blocks)
            for block in chain([after_header], blocks):
                found += _records(block)
                if len(found) > records.MOST_RECORDS:
                    raise _Damaged(f"it exceeds the limit of {_LIMIT}")
    except _Cut:
        return Contents(header, found, is_cut=True)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (_Damaged, RecursionError, *DECODE_ERRORS) as error:
        raise InputError(f"{path} is damaged at line {len(found) + 2}: {str(error)[:200]}.") from None
    return Contents(header, found, is_cut=False)


def _header(path: Path, blocks: Iterator[bytes]) -> tuple[Header, bytes]:
    """The header, and the rest of the block that it is in."""
    try:
        line, _, rest = next(blocks, b"").partition(b"\n")
        stated = msgspec.json.decode(line, type=_Version)
    except (_Damaged, _Cut, *DECODE_ERRORS):
        stated = None
    if not stated or stated.format != FORMAT:
        raise InputError(f"{path} is not a recording of kdtui's. --record makes one.")
    if stated.version != VERSION:
        raise InputError(f"{path} is in version {stated.version} of the format, and this kdtui reads {VERSION}.")
    header = msgspec.json.decode(line, type=Header)
    if not 2000 <= header.started.year < 3000:
        raise _Damaged("its start is no likely time")
    return header, rest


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


def _unpacked(file: BinaryIO) -> Iterator[bytes]:
    """The gzip module would drop the good part of a member that was cut."""
    member = zlib_ng.decompressobj(_GZIP)
    is_in_a_member = False
    members = 0
    packed = 0
    unpacked = 0
    while block := file.read(_BLOCK):
        packed += len(block)
        if packed > records.MOST_BYTES:
            raise _Damaged(f"it exceeds the limit of {_LIMIT}")
        while block and (is_in_a_member or block.strip(b"\0")):  # A power cut may leave zeros at the end.
            try:
                data = member.decompress(block)  # A block grows about a thousandfold at most.
            except zlib_ng.error as error:  # type: ignore[misc]  # Its stub has it as an instance.
                raise _Damaged(error) from None
            block = member.unused_data
            is_in_a_member = not member.eof
            if member.eof:
                member = zlib_ng.decompressobj(_GZIP)
                members += 1
            unpacked += len(data)
            if unpacked > records.MOST_BYTES or members > records.MOST_RECORDS:
                raise _Damaged(f"it exceeds the limit of {_LIMIT}")
            yield data
    if is_in_a_member:
        raise _Cut


def _whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Blocks that end with a newline. A last line with none was cut, and is left out."""
    unfinished = bytearray()
    for block in blocks:
        end = block.rfind(b"\n") + 1
        if end:
            yield bytes(unfinished) + block[:end]
            unfinished.clear()
        unfinished += block[end:]
        if len(unfinished) > records.LONGEST_RECORD:
            raise _Damaged("a line is too long")
