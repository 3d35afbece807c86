"""Hands recorded log lines to a session's sink. No reader runs, so they arrive as they did, gaps and all."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import attrgetter

from kdtui.cluster.recording.lines import lines_of
from kdtui.cluster.recording.records import LogLines
from kdtui.cluster.recording.tape import Stream, Tape
from kdtui.discovery.engine import Engine
from kdtui.discovery.logs.reader import Sink
from kdtui.model.errors import KdtuiError
from kdtui.model.events import Event, Rewound, StatusChanged, Subject
from kdtui.model.logs import LogBatch, LogOptions, Mark, stamp_of

_Piece = tuple[list[bytes], Mark | None]


class LogPlayer:
    def __init__(self, tape: Tape, engine: Engine, options: LogOptions, sink: Sink, *, shows_all: bool) -> None:
        """With `shows_all`, no target was given."""
        self._engine = engine
        self._options = options
        self._sink = sink
        streams = [stream for cluster in tape.clusters.values() for stream in cluster.streams.values()]
        self._streams = [
            each for each in streams if options.admits(each.container) and options.admits_pod(each.pod.ref.name)
        ]
        # A pod that was gone when the recording began is in no tree, but its lines were still on screen.
        pods = (each.pod for each in streams if each.pod.ref.uid not in tape.clusters[each.pod.context].sighted)
        self._gone = {pod.ref.uid: Subject(pod.context, pod.ref, pod.specs) for pod in pods if shows_all}
        self._subjects = dict(self._gone)
        self._delivered: dict[int, int] = {}  # How many parts, by a stream's identity.
        engine.events.subscribe(self._heard)

    async def deliver(self, until: float) -> None:
        """For the pods that a spec lists, or has listed."""
        for stream in self._streams:
            subject = self._subjects.get(stream.pod.ref.uid)
            if subject and self._options.previous:
                await self._deliver_previous(subject, stream.container)
            elif subject:
                for lines, mark in self._pieces(stream, until):
                    await self._sink(LogBatch(subject, stream.container, lines, mark))

    def _pieces(self, stream: Stream, until: float) -> Iterator[_Piece]:
        start = self._delivered.get(id(stream))
        end = bisect_right(stream.parts, until, key=attrgetter("time"))
        if end == (start or 0):
            return
        self._delivered[id(stream)] = end
        since = self._options.since
        earliest = stamp_of(self._engine.clock(stream.pod.context) - since) if since else b""
        for lines, mark in _last(stream.parts[start:end], self._options.tail if start is None else None):
            if recent := [line for line in lines if line >= earliest] if since else lines:
                yield recent, mark

    async def _deliver_previous(self, subject: Subject, container: str) -> None:
        with suppress(KdtuiError):
            inspector = self._engine.inspector
            lines = await inspector.log(subject.context, subject.ref, container, previous=True, tail=self._options.tail)
            await self._sink(LogBatch(subject, container, lines))

    def _heard(self, event: Event) -> None:
        if isinstance(event, StatusChanged):
            self._subjects[event.subject.ref.uid] = event.subject
        elif isinstance(event, Rewound):
            self._subjects = dict(self._gone)
            self._delivered = {}


def _last(parts: Sequence[LogLines], tail: int | None) -> Iterator[_Piece]:
    if tail is None:
        return ((lines_of(part), Mark(part.mark) if part.mark else None) for part in parts)
    newest_first: list[_Piece] = []
    for part in reversed(parts):
        if tail <= 0:
            break
        lines = lines_of(part)
        if part.mark:
            newest_first.append((lines, Mark(part.mark)))
            continue
        lines = lines[max(0, len(lines) - tail) :]
        tail -= len(lines)
        if newest_first and not newest_first[-1][1]:
            newest_first[-1][0][:0] = lines
        else:
            newest_first.append((lines, None))
    return reversed(newest_first)
