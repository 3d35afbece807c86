"""Where a save goes: to the disk, or for the demo only to memory."""

from pathlib import Path

from kdtui.config.saved.file import read_if_there
from kdtui.config.saved.replacing import replace_file


class Disk:
    """None stands for no file."""

    keeps_saves = True

    def read(self, path: Path) -> bytes | None:
        return read_if_there(path)

    def replace(self, path: Path, expected: bytes | None, data: bytes | None) -> None:
        replace_file(path, expected, data)


class Scratch(Disk):
    keeps_saves = False

    def __init__(self) -> None:
        self._saved: dict[Path, bytes | None] = {}

    def read(self, path: Path) -> bytes | None:
        return self._saved[path] if path in self._saved else super().read(path)

    def replace(self, path: Path, expected: bytes | None, data: bytes | None) -> None:
        self._saved[path] = data
