"""The sink of `logs`. The application's lines go to stdout, and kdtui's own to stderr.

They leave through one of two outlets: as they come, or merged by time at the end.
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Hashable
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any, NoReturn, Protocol

from msgspec import Struct
from msgspec.structs import replace

from kdtui.cli.output.log_format import LogFormat
from kdtui.cli.output.log_merge import Merge, Row
from kdtui.cli.output.log_selection import Selection, Selector
from kdtui.cli.output.spool import Spool
from kdtui.cli.output.streams import as_notice
from kdtui.cli.output.writer import Writer, run_beside
from kdtui.model.bounds import keep_newest
from kdtui.model.logs.lag import Lag, next_lag
from kdtui.model.logs.lines import STAMP, LogBatch, Mark, message_of, time_of
from kdtui.model.text import printable
from kdtui.model.time import LONG_AGO, brief, system_clock

_MOST_CONTAINERS = 5000  # Those that have been silent for longest are forgotten.
_BETWEEN_LAG_NOTICES = timedelta(seconds=30)

_Source = tuple[str, str, str]  # A context, a pod's UID and a container.
_ServerClock = Callable[[str], datetime]  # Tells the time in a context.

# In the spool, an item's first byte says where it goes.
_TO_STDOUT = b"1"
_TO_STDERR = b"2"
_BYTES_PER_WRITE = 2**18


class _Container(Struct):
    selector: Selector
    lag: Lag | None = None


class LogPrinter:
    def __init__(self, layout: LogFormat, selection: Selection, *, follow: bool, quiet: bool) -> None:
        self._layout = layout
        self._selection = selection
        self._server_clock: _ServerClock = lambda context: system_clock()  # Until a session knows better.
        self._follow = follow
        self.quiet = quiet
        self.writer = Writer()
        self._alerts = Writer()  # For what must be said while `writer` is stuck on a full pipe.
        self._outlet: Outlet = (
            LiveOutlet(self.writer, Spool(), self._alerts.notice) if follow else MergedOutlet(self.writer)
        )
        self._containers: dict[_Source, _Container] = {}
        self._lag_told_at = LONG_AGO
        self.has_had_lines = False

    async def run(self, command: Awaitable[int], server_clock: _ServerClock) -> int:
        """Gives the command's exit code once its output is written."""
        self._server_clock = server_clock
        return await self.writer.run(self._outlet.run(command))

    async def print(self, batch: LogBatch) -> None:
        source = (batch.subject.context, batch.subject.ref.uid, batch.container)
        if batch.mark:
            await self._print_mark(source, batch)
        elif batch.lines:
            await self._print_lines(source, batch)

    def say(self, message: str) -> None:
        self.writer.notice(printable(message))

    async def _print_lines(self, source: _Source, batch: LogBatch) -> None:
        self.has_had_lines = True
        container = self._containers.pop(source, None) or _Container(Selector(self._selection))
        self._containers[source] = container  # Put back last, so that it is the last to be forgotten.
        keep_newest(self._containers, _MOST_CONTAINERS)
        if self._follow:
            self._measure_lag(container, batch)
        if not self._selection.takes_all:
            batch = replace(batch, lines=container.selector.select(batch.lines))
        if batch.lines:
            await self._outlet.print(source, batch.lines, self._layout.render(batch))

    async def _print_mark(self, source: _Source, batch: LogBatch) -> None:
        label = "gap: " if batch.mark is Mark.GAP else ""
        notice = printable(f"{self._layout.source_of(batch)}: {label}{message_of(batch.lines[0])}")
        if batch.mark is Mark.RESTART:  # Neither a record nor its context goes on into the next run.
            self._containers.pop(source, None)
        if batch.mark is Mark.ERROR:  # It explains a wait, so it does not wait itself.
            self.say(notice)
        elif batch.mark is Mark.GAP or not self.quiet:
            await self._outlet.mark(source, notice)

    def _measure_lag(self, container: _Container, batch: LogBatch) -> None:
        now = self._server_clock(batch.subject.context)
        lag = next_lag(container.lag, now, time_of(batch.lines[-1]))
        container.lag = lag
        if lag.is_falling_behind and now - self._lag_told_at >= _BETWEEN_LAG_NOTICES:
            self._lag_told_at = now
            reason = "it logs faster than it can be read. Narrow the target."
            self._alerts.notice(printable(f"{self._layout.source_of(batch)}: {brief(lag.age)} behind: {reason}"))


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
        return await run_beside(self._flushed(command), self._pump())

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
                if not self._has_told:
                    self._has_told = True
                    self._alert(
                        "The output is not read fast enough, and the buffer on disk is full at "
                        f"{self._spool.size // 2**20:,} MiB. "
                        "Reading waits for it, so lines that a node rotates away meanwhile are lost."
                    )
                self._has_room.clear()
                await self._has_room.wait()
            self._is_idle.clear()
            self._has_items.set()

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
                self._writer.notice(
                    "There is no room in TMPDIR to merge it all, so the output is in order of time only in parts."
                )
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
