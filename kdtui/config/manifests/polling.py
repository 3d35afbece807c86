"""Notices when files change. It polls, to survive editors that replace files, and folders that do not exist yet."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from pathlib import Path

from kdtui.config.manifests.loader import files_at
from kdtui.model.errors import InputError

_POLL_SECONDS = 0.6
_CONFIRM_SECONDS = 0.2
_REST_PER_LOOK = 10  # A huge folder is looked at less often.

Fingerprint = tuple[tuple[Path, int, int, int], ...]


def fingerprint(paths: Iterable[Path]) -> Fingerprint:
    found = []
    for path in paths:
        with suppress(InputError, OSError):
            for file in files_at(path):
                with suppress(OSError):
                    if file.is_file():  # A pipe is read once, and never again.
                        info = file.stat()
                        found.append((file, info.st_ino, info.st_size, info.st_ctime_ns))
    return tuple(found)


async def until_changed(news: Callable[[], Awaitable[object | None]]) -> None:
    """`news` gives None while nothing differs. Two looks must agree on it, so that no file is read half-written."""
    loop = asyncio.get_running_loop()
    earlier = None
    rest = 0.0
    while True:
        await asyncio.sleep(max(rest, _POLL_SECONDS) if earlier is None else _CONFIRM_SECONDS)
        start = loop.time()
        latest = await news()
        rest = _REST_PER_LOOK * (loop.time() - start)
        if latest is not None and latest == earlier:
            return
        earlier = latest
