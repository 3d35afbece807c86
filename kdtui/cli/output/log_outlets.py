"""The two ways out for the lines of `logs`: as they come, or merged by time at the end."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Hashable
from itertools import groupby
from typing import Any, NoReturn, Protocol

from kdtui.cli.output.log_merge import Merge, Row
from kdtui.cli.output.spool import Spool
from kdtui.cli.output.streams import as_notice
from kdtui.cli.output.writer import Writer
from kdtui.model.logs.lines import STAMP

# In the spool, an item's first byte says where it goes.
_TO_STDOUT = b"1"
_TO_STDERR = b"2"
_BYTES_PER_WRITE = 2**18


class Outlet(Protocol):
    """A reader that gives way to another pod has moved past its lines, so they are kept even if it is cancelled."""

    async def run(self, command: Awaitable[int]) -> int:
        """Gives the command's exit code once all that it printed is written."""

    async def print(self, source: Hashable, lines: list[bytes], text: bytes) -> None:
        """`text` has one line for each of the stamped `lines`."""

    async def mark(self, source: Hashable, notice: str) -> None:
        """For stderr, in its place among the container's lines."""


class LiveOutlet:
    """Takes lines while the output is not read, since the kubelet loses those of a reader that lags."""

    def __init__(self, writer: Writer, spool: Spool, alert: Callable[[str], None]) -> None:
        self._writer = writer
        self._spool = spool
        self._alert = alert
        self._has_items = asyncio.Event()
        self._has_room = asyncio.Event()
        self._is_idle = asyncio.Event()
        self._turn = asyncio.Lock()  # First come, first served, so a large item is not passed over for ever.
        self._has_told = False  # That the spool is full, since it was last empty.

    async def run(self, command: Awaitable[int]) -> int:
        tasks = [asyncio.create_task(self._flushed(command)), asyncio.create_task(self._pump())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            return done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def print(self, source: Hashable, lines: list[bytes], text: bytes) -> None:
        await asyncio.shield(self._put(_TO_STDOUT + text))

    async def mark(self, source: Hashable, notice: str) -> None:
        await asyncio.shield(self._put(_TO_STDERR + as_notice(notice)))

    async def _flushed(self, command: Awaitable[int]) -> int:
        code = await command
        async with self._turn:
            await self._is_idle.wait()
        return code

    async def _put(self, item: bytes) -> None:
        async with self._turn:
            while not self._spool.put(item):
                self._tell_of_full_spool()
                self._has_room.clear()
                await self._has_room.wait()
            self._is_idle.clear()
            self._has_items.set()

    def _tell_of_full_spool(self) -> None:
        if not self._has_told:
            self._has_told = True
            self._alert(
                f"The output is not read fast enough, and the spool is full at {self._spool.size // 2**20:,} MiB. "
                "Reading waits for it, so lines that a node rotates away meanwhile are lost."
            )

    async def _pump(self) -> NoReturn:
        while True:
            items = self._take_some()
            if not items:
                self._has_told = False
                self._is_idle.set()
                self._has_items.clear()
                await self._has_items.wait()
                continue
            self._has_room.set()
            for destination, group in groupby(items, key=lambda item: item[:1]):
                stream = sys.stdout if destination == _TO_STDOUT else sys.stderr
                await self._writer.write_log(stream, b"".join([item[1:] for item in group]))

    def _take_some(self) -> list[bytes]:
        items = []
        size = 0
        while size < _BYTES_PER_WRITE and (item := self._spool.take()):
            items.append(item)
            size += len(item)
        return items


class MergedOutlet:
    """If the room for merging runs out, it writes what it has and starts on a new part."""

    def __init__(self, writer: Writer, new_merge: Callable[[], Merge] = Merge) -> None:
        self._writer = writer
        self._new_merge = new_merge
        self._merge = new_merge()
        self._turn = asyncio.Lock()  # Nothing is added while a part is being written.
        self._has_told = False

    async def run(self, command: Awaitable[int]) -> int:
        code = await command
        async with self._turn:
            await self._write_part()
        return code

    async def print(self, source: Hashable, lines: list[bytes], text: bytes) -> None:
        rows: list[Row] = [*text.split(b"\n")[:-1]]
        await asyncio.shield(self._add(source, [line[:STAMP] for line in lines], rows))

    async def mark(self, source: Hashable, notice: str) -> None:
        await asyncio.shield(self._add(source, [b""], [notice]))

    async def _add(self, source: Hashable, stamps: list[bytes], rows: list[Row]) -> None:
        async with self._turn:
            self._merge.add(source, stamps, rows)
            if not self._merge.is_full:
                return
            if not self._has_told:
                self._has_told = True
                self._writer.notice("There is no room in TMPDIR to merge it all, so the order by time holds in parts.")
            await self._write_part()

    async def _write_part(self) -> None:
        merge = self._merge
        self._merge = self._new_merge()
        gathered: list[Row] = []
        size = 0
        for rows in merge.drain():
            gathered += rows
            size += sum(map(len, rows))
            if size >= _BYTES_PER_WRITE:
                await self._write(gathered)
                gathered = []
                size = 0
        await self._write(gathered)

    async def _write(self, rows: list[Any]) -> None:
        for kind, group in groupby(rows, key=type):
            if kind is bytes:
                await self._writer.write_log(sys.stdout, b"\n".join(group) + b"\n")
            else:
                await self._writer.write_log(sys.stderr, b"".join(map(as_notice, group)))
