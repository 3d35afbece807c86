"""A bounded queue of output: its oldest part in memory, and the rest on disk."""

import errno
import os
import tempfile
from collections import deque
from typing import BinaryIO

_MOST_IN_MEMORY = 2**20
_MOST_ON_DISK = 2**30
_HEADER = 8  # On disk, an item's length comes before it.


class ScratchFile:
    """Room on disk for output that has to wait.

    Only its owner can read it, and it has no name, so it goes with the process. The first write makes it.
    """

    def __init__(self) -> None:
        self._file: BinaryIO | None = None

    def write(self, offset: int, data: bytes) -> None:
        """Raises `OSError` if the disk does not take all of it."""
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - `discard` closes it.
        if os.pwrite(self._file.fileno(), data, offset) < len(data):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def read(self, offset: int, size: int) -> bytes:
        assert self._file
        return os.pread(self._file.fileno(), size, offset)

    def discard(self) -> None:
        if self._file:
            self._file.close()
            self._file = None


class Spool:
    """The file is a ring, so a reader that stays behind for ever does not make it grow."""

    def __init__(self, most_in_memory: int = _MOST_IN_MEMORY, most_on_disk: int = _MOST_ON_DISK) -> None:
        self._most_in_memory = most_in_memory
        self._ring_size = most_on_disk
        self._items: deque[bytes] = deque()
        self._in_memory = 0
        self._file = ScratchFile()
        self._start = 0  # Where the oldest item on disk begins.
        self._on_disk = 0

    @property
    def size(self) -> int:
        return self._in_memory + self._on_disk

    def put(self, item: bytes) -> bool:
        """False if there is no room, or the disk has none. An empty spool takes any item."""
        if not self._on_disk and self._in_memory < self._most_in_memory:
            self._items.append(item)
            self._in_memory += len(item)
            return True
        data = len(item).to_bytes(_HEADER) + item
        if self._on_disk + len(data) > self._ring_size:
            return False
        try:
            self._append(data)
        except OSError:
            return False
        return True

    def take(self) -> bytes | None:
        """The oldest item."""
        if self._items:
            self._in_memory -= len(self._items[0])
            return self._items.popleft()
        if not self._on_disk:
            return None
        item = self._consume(int.from_bytes(self._consume(_HEADER)))
        if not self._on_disk:
            self._file.discard()
            self._start = 0
        return item

    def _append(self, data: bytes) -> None:
        end = (self._start + self._on_disk) % self._ring_size
        before_wrap = self._ring_size - end
        self._file.write(end, data[:before_wrap])
        if len(data) > before_wrap:
            self._file.write(0, data[before_wrap:])
        self._on_disk += len(data)

    def _consume(self, size: int) -> bytes:
        data = self._file.read(self._start, min(size, self._ring_size - self._start))
        if len(data) < size:
            data += self._file.read(0, size - len(data))
        self._start = (self._start + size) % self._ring_size
        self._on_disk -= size
        return data
