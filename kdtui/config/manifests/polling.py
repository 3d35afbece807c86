"""Notices when files change. It polls, to survive editors that replace files, and folders that do not exist yet."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from kdtui.config.manifests.loader import files_at
from kdtui.model.errors import InputError

_POLL_SECONDS = 0.6
_CONFIRM_SECONDS = 0.2

Fingerprint = list[tuple[Path, int, int, int]]


def fingerprint(paths: Iterable[Path]) -> Fingerprint:
    found = []
    for path in paths:
        with suppress(InputError, OSError):
            for file in files_at(path):
                with suppress(OSError):
                    if file.is_file():  # A pipe is read once, and never again.
                        found.append((file, (info := file.stat()).st_ino, info.st_size, info.st_ctime_ns))
    return found


class Poller:
    def __init__(self, paths: Callable[[], Iterable[Path]]) -> None:
        self._paths = paths
        self.take_as_read()

    def take_as_read(self) -> None:
        self._read = fingerprint(self._paths())

    async def changed(self) -> None:
        """Returns once two looks agree on something new, so that a file is never read half-written."""
        earlier = latest = self._read
        while latest == self._read or latest != earlier:
            await asyncio.sleep(_POLL_SECONDS if latest == self._read else _CONFIRM_SECONDS)
            earlier, latest = latest, fingerprint(self._paths())
