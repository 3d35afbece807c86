"""One log stream for each listed pod, whichever specs list it, and only so many open at once."""

import asyncio
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from enum import IntEnum
from itertools import chain

from kdtui.discovery.cluster_runtime import ClusterRuntime
from kdtui.discovery.logs.bookmark import Bookmark
from kdtui.discovery.logs.pod_log import PodLog
from kdtui.discovery.logs.reader import Subscription
from kdtui.model.bounds import keep_newest
from kdtui.model.events import Scope, Subject
from kdtui.model.pod import Pod
from kdtui.model.spec import LogRules
from kdtui.model.tree import Entry

_MOST_SET_ASIDE = 2000

_PodKey = tuple[str, str]  # A context and a UID.


class _Priority(IntEnum):
    """The most urgent first."""

    FAILING = 0  # And in focus.
    IN_FOCUS = 1
    ELSEWHERE = 2


class _Ranked:
    """Streams by priority, then by arrival, so that no decision takes a scan."""

    def __init__(self) -> None:
        self._tiers: list[dict[PodLog, None]] = [{} for _ in _Priority]

    def __len__(self) -> int:
        return sum(map(len, self._tiers))

    def __iter__(self) -> Iterator[PodLog]:
        return chain.from_iterable(self._tiers)

    @property
    def in_focus(self) -> int:
        return len(self) - self.count(_Priority.ELSEWHERE)

    def count(self, priority: _Priority) -> int:
        return len(self._tiers[priority])

    def most_urgent(self) -> tuple[PodLog, _Priority]:
        return next((stream, priority) for priority in _Priority for stream in self._tiers[priority])

    def less_urgent_than(self, priority: _Priority) -> Iterator[PodLog]:
        """The least urgent first."""
        return chain.from_iterable(reversed(self._tiers[priority + 1 :]))

    def add(self, stream: PodLog, priority: _Priority) -> None:
        self._tiers[priority][stream] = None

    def discard(self, stream: PodLog) -> None:
        for tier in self._tiers:
            tier.pop(stream, None)


class LogStreams:
    def __init__(self, subscription: Subscription) -> None:
        self._subscription = subscription
        self._most_open = subscription.options.most_pods
        self._streams: dict[_PodKey, PodLog] = {}
        self._set_aside: dict[_PodKey, dict[str, Bookmark]] = {}  # A pod that is listed again must not repeat itself.
        self._focus = Scope()
        self._open = _Ranked()
        self._waiting = _Ranked()
        self.idle = asyncio.Event()
        self.idle.set()

    @property
    def coverage(self) -> tuple[int, int]:
        """How many of the pods in focus are being read, and how many could be."""
        return self._open.in_focus, self._open.in_focus + self._waiting.in_focus

    def reconcile(
        self, runtime: ClusterRuntime, subject: Subject, entry: Entry, rules: Sequence[LogRules], *, failing: bool
    ) -> None:
        """`rules` are those of the specs that list the pod."""
        key = (subject.context, subject.ref.uid)
        if key not in self._streams:
            if not rules:
                return
            bookmarks = self._set_aside.pop(key, {})
            self._streams[key] = PodLog(runtime, self._subscription, subject, bookmarks, self._schedule)
        stream = self._streams[key]
        if isinstance(entry.object, Pod) and rules:
            launched = self._subscription.launched + runtime.cluster.clock_skew
            wanted = self._containers_to_read(entry.object, rules, launched)
            stream.update(subject, entry.object, wanted, gone=entry.deleted)
        else:
            stream.update(stream.subject, Pod(), {}, gone=True)
        stream.failing = failing
        self._schedule(stream)
        if stream.gone:
            del self._streams[key]  # If it is open, it still drains to its end.
            if stream.bookmarks and not entry.deleted:
                self._set_aside[key] = stream.bookmarks
                keep_newest(self._set_aside, _MOST_SET_ASIDE)

    def set_focus(self, scope: Scope) -> None:
        self._focus = scope
        streams = [*self._open, *self._waiting]
        self._open = _Ranked()
        self._waiting = _Ranked()
        for stream in streams:
            (self._open if stream.open else self._waiting).add(stream, self._priority(stream))
        self._fill()

    def _schedule(self, stream: PodLog) -> None:
        if not stream.has_more:
            self._move(stream, None)
        elif stream.gone:  # It cannot wait. If part of it was read, a reader must drain it or say that it is lost.
            gets_a_place = bool(stream.bookmarks) or len(self._open) < self._most_open
            self._move(stream, self._open if gets_a_place else None)
        else:
            self._move(stream, self._open if stream.open else self._waiting)
        self._fill()

    def _fill(self) -> None:
        while self._waiting:
            stream, priority = self._waiting.most_urgent()
            if len(self._open) >= self._most_open and not self._make_room(priority):
                break
            self._move(stream, self._open)
        if self._open:
            self.idle.clear()
        else:
            self.idle.set()

    def _make_room(self, priority: _Priority) -> bool:
        """A less urgent stream gives way, unless its pod is gone and it could not resume."""
        for stream in self._open.less_urgent_than(priority):
            if not stream.gone:
                self._move(stream, self._waiting)
                return True
        return False

    def _move(self, stream: PodLog, to: _Ranked | None) -> None:
        self._open.discard(stream)
        self._waiting.discard(stream)
        if to is not None:
            to.add(stream, self._priority(stream))
        stream.set_open(to is self._open)

    def _priority(self, stream: PodLog) -> _Priority:
        if not self._focus.covers(stream.subject):
            return _Priority.ELSEWHERE
        if not stream.failing:
            return _Priority.IN_FOCUS
        # Pods in a crash loop are silent most of the time, so they get no more than half of the places this way.
        preferred = self._open.count(_Priority.FAILING) + self._waiting.count(_Priority.FAILING)
        return _Priority.FAILING if preferred < self._most_open // 2 else _Priority.IN_FOCUS

    def _containers_to_read(
        self, pod: Pod, rules: Sequence[LogRules], launched: datetime
    ) -> dict[str, datetime | None]:
        """Each with the time to read it from: as early as any spec asks. None is its beginning."""
        options = self._subscription.options
        if not options.admits_pod(pod.metadata.name):
            return {}
        wanted = {}
        for status in pod.statuses:
            has_started = status.container_id or status.runs
            if not (has_started and options.admits(status.name)):
                continue
            starts = [_start(options.since or rule.since, launched) for rule in rules if rule.admits(status.name)]
            if starts:
                wanted[status.name] = None if None in starts else min(filter(None, starts))
        return wanted


def _start(since: timedelta | datetime | None, launched: datetime) -> datetime | None:
    return launched - since if isinstance(since, timedelta) else since
