"""Hands recorded log lines to a session's sink. No reader runs, so they arrive as they did, gaps and all."""

import asyncio
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from kdtui.cluster.recording.index import RecordingIndex, Stream
from kdtui.cluster.recording.lines import lines_of
from kdtui.cluster.recording.records import LOG_SECONDS, LogLines
from kdtui.discovery.engine import Engine
from kdtui.discovery.logs.reader import Sink
from kdtui.model.errors import KdtuiError
from kdtui.model.events import Event, PodAdded, PodRemoved, Rewound, StatusChanged, Subject
from kdtui.model.logs.lines import LogBatch, LogOptions, Mark, stamp_of

_Piece = tuple[list[bytes], Mark | None]


class _Place(NamedTuple):
    """In a stream: all before it has been delivered."""

    part: int
    line: int


class LogPlayer:
    def __init__(
        self, index: RecordingIndex, engine: Engine, options: LogOptions, sink: Sink, *, shows_all: bool
    ) -> None:
        """With `shows_all`, no target was given."""
        self._engine = engine
        self._options = options
        self._sink = sink
        streams = [stream for cluster in index.clusters.values() for stream in cluster.streams.values()]
        self._streams = [
            stream for stream in streams if options.admits(stream.container) and options.admits_pod(stream.pod.ref.name)
        ]
        # A pod that was gone when the recording began is in no tree, but its lines were still on screen.
        pods = (
            stream.pod for stream in streams if stream.pod.ref.uid not in index.clusters[stream.pod.context].sighted
        )
        self._gone = {pod.ref.uid: Subject(pod.context, pod.ref, pod.specs) for pod in pods if shows_all}
        self._subjects = dict(self._gone)
        self._unlisted = set(self._gone)  # UIDs.
        self._delivered: dict[int, _Place] = {}  # By a stream's identity.
        engine.events.subscribe(self._heard)

    async def deliver_listed(self, until: float) -> None:
        """Delivers the lines of the pods that a spec lists."""
        for stream in self._streams:
            if stream.pod.ref.uid not in self._unlisted:
                await self._deliver(stream, until)

    async def deliver_unlisted(self, until: float) -> None:
        """Delivers the lines of pods that have left. They may be thousands, so the screen and keys get turns."""
        for stream in self._streams:
            if stream.pod.ref.uid in self._unlisted:
                before = self._delivered.get(id(stream))
                await self._deliver(stream, until)
                if self._delivered.get(id(stream)) != before:
                    await asyncio.sleep(0)

    async def _deliver(self, stream: Stream, until: float) -> None:
        subject = self._subjects.get(stream.pod.ref.uid)
        if subject and self._options.previous:
            await self._deliver_previous(subject, stream.container)
        elif subject:
            for lines, mark in self._pieces(stream, until):
                await self._sink(LogBatch(subject, stream.container, lines, mark))

    def _pieces(self, stream: Stream, until: float) -> Iterator[_Piece]:
        now = self._engine.clock(stream.pod.context)
        before = self._delivered.get(id(stream))
        start, end = before or _Place(0, 0), _place_at(stream.parts, until, now)
        if end <= start:
            return
        self._delivered[id(stream)] = end
        indexes = range(start.part, end.part + 1 if end.line else end.part)
        if before or self._options.tail is None:
            pieces: Iterable[_Piece] = (_piece(stream.parts, index, start, end) for index in indexes)
        else:
            pieces = _last(self._options.tail, (_piece(stream.parts, index, start, end) for index in reversed(indexes)))
        earliest = stamp_of(now - self._options.since) if self._options.since else b""
        for lines, mark in pieces:
            if recent := [line for line in lines if line >= earliest] if earliest else lines:
                yield recent, mark

    async def _deliver_previous(self, subject: Subject, container: str) -> None:
        with suppress(KdtuiError):
            inspector = self._engine.inspector
            lines = await inspector.log(subject.context, subject.ref, container, previous=True, tail=self._options.tail)
            await self._sink(LogBatch(subject, container, lines))

    def _heard(self, event: Event) -> None:
        if isinstance(event, StatusChanged):
            self._subjects[event.subject.ref.uid] = event.subject
        elif isinstance(event, PodRemoved):
            self._unlisted.add(event.subject.ref.uid)
        elif isinstance(event, PodAdded):
            self._unlisted.discard(event.subject.ref.uid)
        elif isinstance(event, Rewound):
            self._unlisted = set(self._gone)
            self._subjects = dict(self._gone)
            self._delivered = {}


def _place_at(parts: Sequence[LogLines], seconds: float, now: datetime) -> _Place:
    """A part bears the time of its last line. Its earlier lines go by their stamps."""
    index = bisect_right(parts, seconds, key=attrgetter("time"))
    has_begun = index < len(parts) and parts[index].time - seconds <= LOG_SECONDS and not parts[index].mark
    return _Place(index, bisect_left(lines_of(parts[index])[:-1], stamp_of(now)) if has_begun else 0)


def _piece(parts: Sequence[LogLines], index: int, start: _Place, end: _Place) -> _Piece:
    part = parts[index]
    lines = lines_of(part)[start.line if index == start.part else 0 : end.line if index == end.part else None]
    return lines, Mark(part.mark) if part.mark else None


def _last(tail: int, pieces: Iterable[_Piece]) -> Iterator[_Piece]:
    """Takes them newest first, and gives them oldest first, with those that follow one another joined."""
    newest_first: list[_Piece] = []
    for lines, mark in pieces:
        if tail <= 0:
            break
        if mark:  # A line of kdtui's own does not count towards the tail.
            newest_first.append((lines, mark))
            continue
        kept = lines[-tail:]
        tail -= len(kept)
        if newest_first and not newest_first[-1][1]:
            newest_first[-1][0][:0] = kept
        else:
            newest_first.append((kept, None))
    return reversed(newest_first)
