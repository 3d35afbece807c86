"""The readers of one pod's containers."""

import asyncio
from collections.abc import Callable, Container
from datetime import datetime
from functools import partial

from msgspec import Struct

from kdtui.discovery.backoff import happens_within
from kdtui.discovery.logs.bookmark import Bookmark
from kdtui.discovery.logs.reader import ContainerReader, Subscription
from kdtui.discovery.runtime import ClusterRuntime, InternalError, contained
from kdtui.model.events import LOGS, Subject
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.logs.lines import LogBatch, Mark

_YIELD_SECONDS = 5  # Trees come first, but a backlog that never ends must not keep logs away.


class _Reading(Struct, frozen=True):
    reader: ContainerReader
    task: asyncio.Task[None]


class PodLog:
    def __init__(
        self,
        runtime: ClusterRuntime,
        subscription: Subscription,
        subject: Subject,
        bookmarks: dict[str, Bookmark],
        container_done: Callable[["PodLog"], None],
    ) -> None:
        self._runtime = runtime
        self._subscription = subscription
        self._container_done = container_done
        self._readings: dict[str, _Reading] = {}
        self._finished: set[str] = set()
        self._wanted: dict[str, datetime | None] = {}
        self._pod = Pod()
        self.subject = subject
        self.bookmarks = bookmarks
        self.node = ""
        self.containers_to_follow = 0
        self.gone = False  # The pod is deleted, or no spec lists it.
        self.failing = False
        self.open = False  # It has one of the limited places, so its readers run.

    @property
    def has_more(self) -> bool:
        return not self._finished.issuperset(self._wanted)

    def update(self, subject: Subject, pod: Pod, wanted: dict[str, datetime | None], *, gone: bool) -> None:
        """`wanted` has each container to read, and from when."""
        if subject != self.subject:
            self.subject = subject
            for name in self.bookmarks:  # An empty batch tells the sink of the new subject.
                self._runtime.tasks.spawn(self._deliver(name, [], None), "delivering a log")
        self._pod = pod
        self.node = pod.spec.node_name or self.node
        self._wanted = wanted
        self.gone = gone
        self.containers_to_follow = 0 if gone else _count_live(pod, wanted)
        self._align()
        for reading in self._readings.values():
            reading.reader.update(pod, gone=gone)

    def set_open(self, is_open: bool) -> None:
        if is_open != self.open:
            self.open = is_open
            self._align()

    def _align(self) -> None:
        """Starts and stops readers until the wanted ones, and only those, are running."""
        to_read = [name for name in self._wanted if self.open and name not in self._finished]
        for name in self._readings.keys() - to_read:
            self._readings.pop(name).task.cancel()
        for name in to_read:
            if name not in self._readings:
                self._readings[name] = self._start(name)

    def _start(self, name: str) -> _Reading:
        bookmark = self.bookmarks.setdefault(name, Bookmark(since=self._wanted[name]))
        deliver = partial(self._deliver, name)
        reader = ContainerReader(self._runtime, self._subscription, self._pod, name, bookmark, deliver)
        reader.update(self._pod, gone=self.gone)
        return _Reading(reader, self._runtime.tasks.spawn(self._read(name, reader), "reading a log"))

    async def _read(self, name: str, reader: ContainerReader) -> None:
        await happens_within(self._runtime.caught_up, _YIELD_SECONDS)
        try:
            with contained(f"reading the log of {self.subject.ref.name}/{name}"):
                await reader.run()
        except InternalError as error:
            self._runtime.note(LOGS, str(error), effect="one has stopped")
        self._finished.add(name)
        del self._readings[name]
        self._container_done(self)

    async def _deliver(self, container: str, lines: list[bytes], mark: Mark | None) -> None:
        await self._subscription.sink(LogBatch(self.subject, container, lines, mark))


def _count_live(pod: Pod, names: Container[str]) -> int:
    """Counts containers that run, or may run again. An ended log is read in one go, which costs its node nothing."""
    if pod.finished:
        return 0
    endings = (status.state.terminated for status in pod.statuses if status.name in names)
    return sum(ending is None or ending.exit_code != 0 for ending in endings)
