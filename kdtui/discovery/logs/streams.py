"""One log stream for each listed pod, whichever specs list it, and only so many open at once."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta
from operator import attrgetter

from kdtui.discovery.logs.bookmark import Bookmark
from kdtui.discovery.logs.pod_log import PodLog
from kdtui.discovery.logs.reader import ContainerKey, Subscription
from kdtui.discovery.logs.stream_slots import Standing, StreamSlots
from kdtui.discovery.runtime import ClusterRuntime
from kdtui.model.bounds import keep_newest
from kdtui.model.events import Scope, Subject
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.spec import LogRules
from kdtui.model.tree import Entry

_MOST_SET_ASIDE = 2000

_PodKey = tuple[str, str]  # A context and a UID.
_NodeKey = tuple[str, str]  # A context and a node's name.


class LogStreams:
    """A pod needs slots on its node, and then one of the session's."""

    def __init__(self, subscription: Subscription) -> None:
        self._subscription = subscription
        options = subscription.options
        self._most_on_a_node = options.most_on_a_node if options.follow else None
        self._streams: dict[_PodKey, PodLog] = {}
        self._set_aside: dict[_PodKey, dict[str, Bookmark]] = {}  # A pod that is listed again must not repeat itself.
        self._focus = Scope()
        self._slots = StreamSlots(options.most_pods, lambda _: 1, self._is_in_focus, self._moved)
        self._nodes: dict[_NodeKey, StreamSlots] = {}
        self._crowded: dict[_NodeKey, int] = {}  # How many pods in focus wait for each node, where any do.
        self.idle = asyncio.Event()
        self.idle.set()

    @property
    def coverage(self) -> tuple[int, int]:
        """How many of the pods in focus are being read, and how many could be."""
        read = self._slots.streaming.in_focus
        return read, read + self._slots.waiting.in_focus + sum(self._crowded.values())

    @property
    def crowded_nodes(self) -> list[str]:
        """The nodes whose limit keeps a pod in focus from being read."""
        return [node for _, node in self._crowded]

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

    def is_following(self, key: ContainerKey) -> bool:
        """And its lines are kept."""
        context, uid, container = key
        stream = self._streams.get((context, uid))
        return bool(self._subscription.kept_lines and stream and stream.open and container in stream.bookmarks)

    def kept_lines(self, key: ContainerKey, after: bytes, most: int) -> list[bytes]:
        kept_lines = self._subscription.kept_lines
        return kept_lines(key, after, most) if kept_lines else []

    def set_focus(self, scope: Scope) -> None:
        self._focus = scope
        self._slots.rank_again()
        for key, node in list(self._nodes.items()):
            node.focus_changed()
            self._take_stock(key)

    def _is_in_focus(self, stream: PodLog) -> bool:
        return self._focus.covers(stream.subject)

    def _schedule(self, stream: PodLog) -> None:
        key = (stream.subject.context, stream.node)
        slots = self._slots_on(key) if stream.node else self._slots
        if stream.has_more:
            slots.ask(stream)
        if not stream.has_more or (stream.gone and not stream.open):
            slots.leave(stream)
        self._take_stock(key)

    def _slots_on(self, key: _NodeKey) -> StreamSlots:
        if self._most_on_a_node is None:
            return self._slots
        if key not in self._nodes:
            size_of = attrgetter("containers_to_follow")
            self._nodes[key] = StreamSlots(self._most_on_a_node, size_of, self._is_in_focus, self._moved_on_node)
        return self._nodes[key]

    def _take_stock(self, key: _NodeKey) -> None:
        if self._slots.streaming:
            self.idle.clear()
        else:
            self.idle.set()
        if (node := self._nodes.get(key)) is not None:
            self._crowded.pop(key, None)
            if node.waiting.in_focus:
                self._crowded[key] = node.waiting.in_focus
            if not (node.streaming or node.waiting):
                del self._nodes[key]

    def _moved_on_node(self, stream: PodLog, standing: Standing) -> None:
        if standing is Standing.STREAMING:
            self._slots.ask(stream)
        else:
            self._slots.leave(stream)

    def _moved(self, stream: PodLog, standing: Standing) -> None:
        stream.set_open(standing is Standing.STREAMING)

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
