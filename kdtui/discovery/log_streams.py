"""One log stream for each listed pod, whichever specs list it, and only so many open at once."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from datetime import datetime, timedelta
from enum import IntEnum
from functools import partial
from itertools import chain

from kdtui.discovery.link import Link
from kdtui.discovery.log_reader import ContainerReader, Place
from kdtui.model.bounds import keep_newest
from kdtui.model.events import Scope, Subject
from kdtui.model.logs import LogBatch, LogOptions, Mark
from kdtui.model.pod import Pod
from kdtui.model.spec import LogRules
from kdtui.model.tree import Entry

_MOST_SET_ASIDE = 2000

Sink = Callable[[LogBatch], Awaitable[None]]
"""While it waits, the stream reads no further, so a slow reader loses nothing."""


class PodLogStream:
    """The readers of one pod's containers."""

    def __init__(self, owner: "LogStreams", link: Link, subject: Subject, places: dict[str, Place]) -> None:
        self._owner, self._link, self.subject, self.places = owner, link, subject, places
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
            for name in self.places:
                self._link.spawn(self._deliver(name, [], None))
        self._pod, self._wanted, self.gone = pod, wanted, gone
        self.align()
        for reader, _ in self._readers.values():
            reader.update(pod, gone=gone)

    def align(self) -> None:
        """Start and stop readers until the wanted ones, and only those, are running."""
        running = [name for name in self._wanted if self.open and name not in self._finished]
        for name in self._readers.keys() - running:
            self._readers.pop(name)[1].cancel()
        for name in (name for name in running if name not in self._readers):
            place = self.places.setdefault(name, Place(self._wanted[name]))
            options, launched, deliver = self._owner.options, self._owner.launched, partial(self._deliver, name)
            reader = ContainerReader(self._link, self._pod, name, options, launched, place, deliver)
            reader.update(self._pod, gone=self.gone)
            self._readers[name] = reader, self._link.spawn(self._read(name, reader))

    async def _read(self, name: str, reader: ContainerReader) -> None:
        await self._link.unhurried.wait()  # Trees come first.
        await reader.run()
        self._finished.add(name)
        del self._readers[name]
        self._owner.schedule(self)

    async def _deliver(self, container: str, lines: list[bytes], mark: Mark | None) -> None:
        assert self._owner.sink
        await self._owner.sink(LogBatch(self.subject, container, lines, mark))


class _Need(IntEnum):
    """How much a stream is needed, most first."""

    FAILING = 0  # And in focus.
    IN_FOCUS = 1
    ELSEWHERE = 2


class _Line:
    """Streams by need, then by arrival, so that no decision needs a scan."""

    def __init__(self) -> None:
        self.by_need: list[dict[PodLogStream, None]] = [{} for _ in _Need]

    def __len__(self) -> int:
        return sum(map(len, self.by_need))

    def __iter__(self) -> Iterator[PodLogStream]:
        return chain.from_iterable(self.by_need)

    @property
    def in_focus(self) -> int:
        return len(self) - len(self.by_need[_Need.ELSEWHERE])

    def add(self, stream: PodLogStream, need: _Need) -> None:
        self.by_need[need][stream] = None

    def discard(self, stream: PodLogStream) -> None:
        for streams in self.by_need:
            streams.pop(stream, None)


class LogStreams:
    def __init__(self, sink: Sink | None, options: LogOptions, launched: datetime) -> None:
        self.sink, self.options, self.launched = sink, options, launched
        self._streams: dict[tuple[str, str], PodLogStream] = {}
        self._set_aside: dict[tuple[str, str], dict[str, Place]] = {}  # A pod listed again must not repeat itself.
        self._focus = Scope()
        self._open, self._waiting = _Line(), _Line()
        self.idle = asyncio.Event()
        self.idle.set()

    @property
    def coverage(self) -> tuple[int, int]:
        """How many of the pods in focus are being read, and how many could be."""
        return self._open.in_focus, self._open.in_focus + self._waiting.in_focus

    def reconcile(
        self, link: Link, subject: Subject, entry: Entry, rules: Sequence[LogRules], *, failing: bool
    ) -> None:
        """`rules` are those of the specs that list the pod."""
        key, pod = (subject.context, subject.ref.uid), entry.object
        if not self.sink or not (rules or key in self._streams):
            return
        if not (stream := self._streams.get(key)):
            self._streams[key] = stream = PodLogStream(self, link, subject, self._set_aside.pop(key, {}))
        if isinstance(pod, Pod) and rules:
            stream.update(subject, pod, self._wanted(pod, rules), gone=entry.deleted)
        else:
            stream.update(stream.subject, Pod(), {}, gone=True)
        stream.failing = failing
        self.schedule(stream)
        if stream.gone:  # An open stream still drains to its end.
            del self._streams[key]
        if stream.gone and stream.places and not entry.deleted:
            self._set_aside[key] = stream.places
            keep_newest(self._set_aside, _MOST_SET_ASIDE)

    def set_focus(self, scope: Scope) -> None:
        self._focus = scope
        for line in (self._open, self._waiting):
            for stream in list(line):
                line.discard(stream)
                line.add(stream, self._need(stream))
        self._fill()

    def schedule(self, stream: PodLogStream) -> None:
        self._waiting.discard(stream)
        if stream.open or not stream.has_more:
            self._set_open(stream, stream.has_more)
        elif not (stream.gone and self._is_full):
            self._waiting.add(stream, self._need(stream))
        self._fill()

    @property
    def _is_full(self) -> bool:
        return len(self._open) >= self.options.most_pods

    def _need(self, stream: PodLogStream) -> _Need:
        if not self._focus.covers(stream.subject):
            return _Need.ELSEWHERE
        return _Need.FAILING if stream.failing else _Need.IN_FOCUS

    def _fill(self) -> None:
        while (stream := next(iter(self._waiting), None)) and (not self._is_full or self._make_room(stream)):
            self._waiting.discard(stream)
            self._set_open(stream, True)
        if self._open:
            self.idle.clear()
        else:
            self.idle.set()

    def _make_room(self, wanted: PodLogStream) -> bool:
        """One that is needed less gives way, unless its pod is gone and it could not resume."""
        lesser = chain.from_iterable(reversed(self._open.by_need[self._need(wanted) + 1 :]))
        if spare := next((stream for stream in lesser if not stream.gone), None):
            self._set_open(spare, False)
            self._waiting.add(spare, self._need(spare))
        return spare is not None

    def _set_open(self, stream: PodLogStream, opened: bool) -> None:
        stream.open = opened
        self._open.discard(stream)
        if opened:
            self._open.add(stream, self._need(stream))
        stream.align()

    def _wanted(self, pod: Pod, rules: Sequence[LogRules]) -> dict[str, datetime | None]:
        wanted = {}
        for status in pod.statuses:
            if (status.container_id or status.runs) and self.options.admits(status.name):
                starts = [self._start(self.options.since or each.since) for each in rules if each.admits(status.name)]
                if starts:
                    wanted[status.name] = None if None in starts else min(filter(None, starts))
        return wanted

    def _start(self, since: timedelta | datetime | None) -> datetime | None:
        return self.launched - since if isinstance(since, timedelta) else since
