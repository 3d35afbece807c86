"""Where a save goes: to the disk, or for the demo only to memory."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from kdtui.config.saved.file import read_if_there
from kdtui.model.errors import InputError

_NEW_FILE_MODE = 0o644
_ANY_WRITE_BIT = 0o222


def _replace_file(path: Path, expected: bytes | None, data: bytes | None) -> None:
    """Replaces a config file without losing anything: its mode, its owner, a symlink to it, or another's edit.

    Atomic, through a symlink, and only if the file still holds `expected`. None is no file.
    """
    target = path.resolve()
    temporary = None
    try:
        original = target.stat() if expected is not None and target.exists() else None
        # A rename needs only the folder's permission, so the file's own is checked here.
        if original and not _is_writable(target, original):
            raise InputError(f"Cannot save {path}: it is read-only.")
        target.parent.mkdir(parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        temporary = Path(name)
        _fill(handle, data or b"", original)
        if read_if_there(target) != expected:
            raise InputError(f"{path} has been changed by someone else, so it was left alone.")
        if data is None:
            target.unlink()
        else:
            temporary.replace(target)
    except OSError as error:
        raise InputError(f"Cannot save {path}: {error.strerror}.") from None
    finally:
        if temporary:
            temporary.unlink(missing_ok=True)


def _is_writable(path: Path, info: os.stat_result) -> bool:
    """`os.access` lets root write anything, so the mode counts too."""
    return bool(info.st_mode & _ANY_WRITE_BIT) and os.access(path, os.W_OK)


def _fill(handle: int, data: bytes, original: os.stat_result | None) -> None:
    """Writes and closes the new file. It takes the original's mode, and its owner where that is allowed."""
    with os.fdopen(handle, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(handle)
        os.fchmod(handle, stat.S_IMODE(original.st_mode) if original else _NEW_FILE_MODE)
        if original:
            with suppress(PermissionError):
                os.fchown(handle, original.st_uid, original.st_gid)


class Disk:
    """None stands for no file."""

    keeps_saves = True

    def read(self, path: Path) -> bytes | None:
        return read_if_there(path)

    def replace(self, path: Path, expected: bytes | None, data: bytes | None) -> None:
        _replace_file(path, expected, data)


class Scratch(Disk):
    keeps_saves = False

    def __init__(self) -> None:
        self._saved: dict[Path, bytes | None] = {}

    def read(self, path: Path) -> bytes | None:
        return self._saved[path] if path in self._saved else super().read(path)

    def replace(self, path: Path, expected: bytes | None, data: bytes | None) -> None:
        self._saved[path] = data
