"""Writes a recording: JSON lines, in gzip members that follow one another. A cut loses only the last member.

At its limit the file is written anew, without the oldest lines of the containers that log most. So however long it
runs, it has every object, event and crash, and the latest lines.
"""

import os
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec.structs import replace
from zlib_ng import gzip_ng

from kdtui.cluster.recording import records
from kdtui.cluster.recording.lines import lines_of
from kdtui.cluster.recording.masking import with_masked_text
from kdtui.cluster.recording.records import FORMAT, VERSION, Header, LogLines, Record
from kdtui.model.errors import KdtuiError
from kdtui.model.logs.lines import MESSAGE

_LEVEL = 2  # The quickest that packs logs well.
_ENCODER = msgspec.json.Encoder()
_START_OF_LOG_LINES = b'{"type":"log",'
_LEAST_ROOM_FOR_LINES = 1 / 8  # Of the limit. With less, the file would be written anew all the time.
_CLOSING_RECORDS = 2  # There is always room for those that say what is missing.

_Container = tuple[str, str]  # A pod's UID, and a container's name.


class RecordingWriter:
    """Raises `KdtuiError` with the reason if it cannot go on. What is written by then stays readable."""

    def __init__(self, wanted: Path, started: datetime) -> None:
        self.path, self._file = _new_file(wanted)
        self.has_dropped_lines = False
        self._takes_lines = True
        self._room = records.MOST_BYTES - _CLOSING_RECORDS * _weight(b"")
        self._logged: Counter[_Container] = Counter()  # The weight of each one's lines.
        header = _encoded(
            Header(format=FORMAT, version=VERSION, started=started, has_the_past=True, marks_its_end=True)
        )
        self._room -= _weight(header)
        self._append([header])

    def write(self, batch: Iterable[Record]) -> None:
        lines: list[bytes] = []
        for record in batch:
            line = _encoded(with_masked_text(record))
            if _weight(line) > self._room:
                self._append(lines)
                lines = []
                self._make_room(record.time)
            container = _container_of(record)
            if container and not (self._takes_lines and _weight(line) <= self._room):
                continue
            if _weight(line) > self._room:
                self._end_at_the_limit(record.time)
            lines.append(line)
            self._room -= _weight(line)
            if container:
                self._logged[container] += _weight(line)
        self._append(lines)

    def close(self) -> None:
        self._file.close()

    def _append(self, lines: list[bytes]) -> None:
        try:
            unwritten = gzip_ng.compress(b"".join(lines), _LEVEL) if lines else b""
            while unwritten:  # A disk that is nearly full takes only a part.
                unwritten = unwritten[self._file.write(unwritten) :]
        except OSError as error:
            raise self._failure(error) from None

    def _end_at_the_limit(self, time: float) -> None:
        self._append([_encoded(records.End(time=time, at_the_limit=True))])
        self.close()
        raise KdtuiError(f"{self.path} has reached the limit of {records.LIMIT}.")

    def _make_room(self, time: float) -> None:
        """Afterwards log lines have half of the room that the other records leave."""
        if not self._logged:
            return
        room_for_lines = self._room + self._logged.total()
        self._takes_lines = room_for_lines >= records.MOST_BYTES * _LEAST_ROOM_FOR_LINES
        share = _fair_share(self._logged.values(), room_for_lines // 2) if self._takes_lines else 0
        try:
            self._rewrite(share)
        except OSError as error:
            raise self._failure(error) from None
        self._logged = +self._logged
        self.has_dropped_lines = True
        said = _encoded(records.Thinned(time=time, has_no_lines=not self._takes_lines))
        self._room -= _weight(said)
        self._append([said])

    def _rewrite(self, share: int) -> None:
        """The new file takes the old one's place only once it is whole."""
        if not os.path.samestat(self.path.stat(), os.fstat(self._file.fileno())):
            raise FileExistsError(0, "another file has taken its name")
        descriptor, name = tempfile.mkstemp(dir=self.path.parent, prefix=f".{self.path.name}.")
        try:
            with (
                gzip_ng.open(self.path) as old,
                os.fdopen(descriptor, "wb") as new,
                gzip_ng.open(new, "wb", _LEVEL) as packed,
            ):
                packed.writelines(self._thinned(old, share))
            Path(name).replace(self.path)
        finally:
            Path(name).unlink(missing_ok=True)
        self._file.close()
        self._file = self.path.open("ab", buffering=0)

    def _thinned(self, lines: Iterable[bytes], share: int) -> Iterator[bytes]:
        """Without the oldest lines of each container that has more than its share. A gap stands in their place."""
        excess = {container: weight - share for container, weight in self._logged.items()}
        for line in lines:
            record = msgspec.json.decode(line, type=LogLines) if line.startswith(_START_OF_LOG_LINES) else None
            container = _container_of(record) if record else None
            if not (record and container and excess[container] > 0):
                yield line
                continue
            excess[container] -= _weight(line)
            gap = _gap_after(record) if share and excess[container] <= 0 else b""
            freed = _weight(line) - (_weight(gap) if gap else 0)
            self._logged[container] -= freed
            self._room += freed
            yield gap

    def _failure(self, error: OSError) -> KdtuiError:
        self.close()
        return KdtuiError(f"Cannot write {self.path}: {error.strerror}.")


def _new_file(wanted: Path) -> tuple[Path, BinaryIO]:
    """Under the next free name, since no file is ever overwritten. After `a.jsonl.gz` comes `a-2.jsonl.gz`."""
    if wanted.exists() and not wanted.is_file():
        raise KdtuiError(f"Cannot create {wanted}: it is a folder or a device, and a recording is a file.")
    ending = ".jsonl.gz" if wanted.name.endswith(".jsonl.gz") else wanted.suffix
    stem = wanted.name.removesuffix(ending)
    numbers = count(2)
    path = wanted
    while True:
        try:
            return path, os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", buffering=0)
        except FileExistsError:
            path = wanted.with_name(f"{stem}-{next(numbers)}{ending}")
        except OSError as error:
            raise KdtuiError(f"Cannot create {path}: {error.strerror}.") from None


def _encoded(record: Header | Record) -> bytes:
    return _ENCODER.encode(record) + b"\n"


def _weight(line: bytes) -> int:
    """A short record weighs so much that the limit in bytes is also the limit in records."""
    return max(len(line), records.MOST_BYTES // records.MOST_RECORDS + 1)


def _container_of(record: Record) -> _Container | None:
    """None for a record that is never dropped. The marks of exits and restarts tell a container's runs apart."""
    if isinstance(record, LogLines) and record.mark not in ("exit", "restart"):
        return record.uid, record.container
    return None


def _gap_after(dropped: LogLines) -> bytes:
    stamp = b"".join(lines_of(dropped)[-1:])[:MESSAGE].decode()
    text = f"{stamp}earlier lines were dropped, to make room in the recording"
    return _encoded(replace(dropped, mark="gap", text=text, base64=b""))


def _fair_share(weights: Collection[int], room: int) -> int:
    """The most that each may keep, if those that need less leave the rest to the others."""
    others = len(weights)
    for weight in sorted(weights):
        if weight > room // others:
            return room // others
        room -= weight
        others -= 1
    return max(weights)
