"""One log stream for each listed pod, whichever specs list it, and only so many open at once."""

import asyncio
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from enum import IntEnum
from itertools import chain

from kdtui.discovery.cluster_runtime import ClusterRuntime
from kdtui.discovery.logs.pod_log import PodLog, Subscription
from kdtui.discovery.logs.reader import Bookmark
from kdtui.model.bounds import keep_newest
from kdtui.model.events import Scope, Subject
from kdtui.model.pod import Pod
from kdtui.model.spec import LogRules
from kdtui.model.tree import Entry

_MOST_SET_ASIDE = 2000


class _Need(IntEnum):
    """How much a stream is needed, most first."""

    FAILING = 0  # And in focus.
    IN_FOCUS = 1
    ELSEWHERE = 2


class _Ranked:
    """Streams by need, then by arrival, so that no decision takes a scan."""

    def __init__(self) -> None:
        self._tiers: list[dict[PodLog, None]] = [{} for _ in _Need]

    def __len__(self) -> int:
        return sum(map(len, self._tiers))

    def __iter__(self) -> Iterator[PodLog]:
        return chain.from_iterable(self._tiers)

    def count(self, need: _Need) -> int:
        return len(self._tiers[need])

    def first(self) -> tuple[PodLog, int] | None:
        for need, tier in enumerate(self._tiers):
            for stream in tier:
                return stream, need
        return None

    def below(self, need: int) -> Iterator[PodLog]:
        """The least needed first."""
        return chain.from_iterable(reversed(self._tiers[need + 1 :]))

    def add(self, stream: PodLog, need: _Need) -> None:
        self._tiers[need][stream] = None

    def discard(self, stream: PodLog) -> None:
        for tier in self._tiers:
            tier.pop(stream, None)


class LogStreams:
    def __init__(self, subscription: Subscription) -> None:
        self._subscription, self._most = subscription, subscription.options.most_pods
        self._streams: dict[tuple[str, str], PodLog] = {}
        self._set_aside: dict[tuple[str, str], dict[str, Bookmark]] = {}  # A pod listed again must not repeat itself.
        self._focus = Scope()
        self._open, self._waiting = _Ranked(), _Ranked()
        self.idle = asyncio.Event()
        self.idle.set()

    @property
    def coverage(self) -> tuple[int, int]:
        """How many of the pods in focus are being read, and how many could be."""
        reading, waiting = (len(each) - each.count(_Need.ELSEWHERE) for each in (self._open, self._waiting))
        return reading, reading + waiting

    def reconcile(
        self, runtime: ClusterRuntime, subject: Subject, entry: Entry, rules: Sequence[LogRules], failing: bool
    ) -> None:
        """`rules` are those of the specs that list the pod."""
        key, pod = (subject.context, subject.ref.uid), entry.object
        if not (stream := self._streams.get(key)):
            if not rules:
                return
            bookmarks = self._set_aside.pop(key, {})
            self._streams[key] = stream = PodLog(runtime, self._subscription, subject, bookmarks, self._schedule)
        if isinstance(pod, Pod) and rules:
            stream.update(subject, pod, self._wanted(pod, rules), gone=entry.deleted)
        else:
            stream.update(stream.subject, Pod(), {}, gone=True)
        stream.failing = failing
        self._schedule(stream)
        if stream.gone:  # An open stream still drains to its end.
            del self._streams[key]
        if stream.gone and stream.bookmarks and not entry.deleted:
            self._set_aside[key] = stream.bookmarks
            keep_newest(self._set_aside, _MOST_SET_ASIDE)

    def set_focus(self, scope: Scope) -> None:
        self._focus = scope
        streams, self._open, self._waiting = [*self._open, *self._waiting], _Ranked(), _Ranked()
        for stream in streams:
            (self._open if stream.open else self._waiting).add(stream, self._need(stream))
        self._fill()

    def _schedule(self, stream: PodLog) -> None:
        if not stream.has_more:
            self._move(stream, None)
        elif stream.gone:  # It cannot wait. If part of it was read, a reader must drain it or say that it is lost.
            self._move(stream, self._open if stream.bookmarks or len(self._open) < self._most else None)
        else:
            self._move(stream, self._open if stream.open else self._waiting)
        self._fill()

    def _fill(self) -> None:
        while first := self._waiting.first():
            stream, need = first
            if len(self._open) >= self._most and not self._make_room(need):
                break
            self._move(stream, self._open)
        if self._open:
            self.idle.clear()
        else:
            self.idle.set()

    def _make_room(self, need: int) -> bool:
        """One that is needed less gives way, unless its pod is gone and it could not resume."""
        if spare := next((stream for stream in self._open.below(need) if not stream.gone), None):
            self._move(spare, self._waiting)
        return spare is not None

    def _move(self, stream: PodLog, to: _Ranked | None) -> None:
        self._open.discard(stream)
        self._waiting.discard(stream)
        if to is not None:
            to.add(stream, self._need(stream))
        if stream.open != (to is self._open):
            stream.open = to is self._open
            stream.align()

    def _need(self, stream: PodLog) -> _Need:
        if not self._focus.covers(stream.subject):
            return _Need.ELSEWHERE
        if not stream.failing:
            return _Need.IN_FOCUS
        # Pods in a crash loop are silent most of the time, so they get no more than half of the places this way.
        preferred = self._open.count(_Need.FAILING) + self._waiting.count(_Need.FAILING)
        return _Need.FAILING if preferred < self._most // 2 else _Need.IN_FOCUS

    def _wanted(self, pod: Pod, rules: Sequence[LogRules]) -> dict[str, datetime | None]:
        """Each container to read, and from when: as early as any spec asks."""
        options, wanted = self._subscription.options, {}
        for status in pod.statuses:
            if (status.container_id or status.runs) and options.admits(status.name):
                starts = [self._start(options.since or each.since) for each in rules if each.admits(status.name)]
                if starts:
                    wanted[status.name] = None if None in starts else min(filter(None, starts))
        return wanted

    def _start(self, since: timedelta | datetime | None) -> datetime | None:
        return self._subscription.launched - since if isinstance(since, timedelta) else since
