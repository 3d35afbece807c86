"""The readers of one pod's containers."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime
from functools import partial

from msgspec import Struct

from kdtui.discovery.backoff import happens_within
from kdtui.discovery.cluster_runtime import ClusterRuntime
from kdtui.discovery.logs.reader import Bookmark, ContainerReader
from kdtui.model.events import Subject
from kdtui.model.logs import LogBatch, LogOptions, Mark
from kdtui.model.pod import Pod

_YIELD_SECONDS = 5  # Trees come first, but a backlog that never ends must not keep logs away.

Sink = Callable[[LogBatch], Awaitable[None]]
"""While it waits, the stream reads no further, so a slow reader loses nothing."""


class Subscription(Struct, frozen=True):
    """Who takes the lines, and which ones."""

    sink: Sink
    options: LogOptions
    launched: datetime


class PodLog:
    def __init__(
        self,
        runtime: ClusterRuntime,
        subscription: Subscription,
        subject: Subject,
        bookmarks: dict[str, Bookmark],
        container_done: Callable[["PodLog"], None],
    ) -> None:
        self._runtime, self._subscription, self._container_done = runtime, subscription, container_done
        self.subject, self.bookmarks = subject, bookmarks
        self._readers: dict[str, tuple[ContainerReader, asyncio.Task[None]]] = {}
        self._finished: set[str] = set()
        self._wanted: dict[str, datetime | None] = {}
        self._pod = Pod()
        self.gone = self.open = self.failing = False

    @property
    def has_more(self) -> bool:
        return not self._finished.issuperset(self._wanted)

    def update(self, subject: Subject, pod: Pod, wanted: dict[str, datetime | None], *, gone: bool) -> None:
        """`wanted` has each container to read, and from when."""
        if subject != self.subject:
            self.subject = subject
            for name in self.bookmarks:
                self._runtime.spawn(self._deliver(name, [], None))
        self._pod, self._wanted, self.gone = pod, wanted, gone
        self.align()
        for reader, _ in self._readers.values():
            reader.update(pod, gone=gone)

    def align(self) -> None:
        """Start and stop readers until the wanted ones, and only those, are running."""
        running = [name for name in self._wanted if self.open and name not in self._finished]
        for name in self._readers.keys() - running:
            self._readers.pop(name)[1].cancel()
        options, launched = self._subscription.options, self._subscription.launched
        for name in (name for name in running if name not in self._readers):
            at, deliver = self.bookmarks.setdefault(name, Bookmark(self._wanted[name])), partial(self._deliver, name)
            reader = ContainerReader(self._runtime, self._pod, name, options, launched, at, deliver)
            reader.update(self._pod, gone=self.gone)
            self._readers[name] = reader, self._runtime.spawn(self._read(name, reader))

    async def _read(self, name: str, reader: ContainerReader) -> None:
        await happens_within(self._runtime.unhurried, _YIELD_SECONDS)
        await reader.run()
        self._finished.add(name)
        del self._readers[name]
        self._container_done(self)

    async def _deliver(self, container: str, lines: list[bytes], mark: Mark | None) -> None:
        await self._subscription.sink(LogBatch(self.subject, container, lines, mark))
