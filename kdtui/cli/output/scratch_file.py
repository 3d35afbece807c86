"""Room on disk for output that has to wait."""

import errno
import os
import tempfile
from typing import BinaryIO


class ScratchFile:
    """Only its owner can read it, and it has no name, so it goes with the process. The first write makes it."""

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
