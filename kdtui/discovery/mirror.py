"""One cluster's shared watches: one for each kind and namespace, however many specs need it."""

import asyncio
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Protocol

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound, Unreachable
from kdtui.cluster.protocol import Change, Query
from kdtui.discovery.link import Link
from kdtui.discovery.watch import Interrupted, Listed, list_and_watch
from kdtui.model import kinds
from kdtui.model.events import Connection
from kdtui.model.kinds import Kind
from kdtui.model.objects import ClusterEvent, Object, Resource
from kdtui.model.pod import Pod

_CATCH_UP_SECONDS = 0.3  # A resumed watch first replays what it missed, and nothing marks the end of that.
_FIXED_SHAPES: dict[Kind, type[Object]] = {
    kinds.POD: Pod,
    kinds.EVENT: ClusterEvent,
    kinds.SECRET: Object,  # Its values are never even received.
    **dict.fromkeys(kinds.WORKLOADS, Resource),
}


def query_for(kind: Kind, namespace: str, *, status: bool = True) -> Query:
    shape = _FIXED_SHAPES.get(kind, Resource if status else Object)
    return Query(kind, namespace if kind.namespaced else "", shape, warnings_only=kind == kinds.EVENT)


@dataclass(slots=True, eq=False)
class Feed:
    """One watch, and what it has seen."""

    query: Query
    store: dict[str, Object] = field(default_factory=dict)
    holders: set[Hashable] = field(default_factory=set)
    listed: bool = False
    error: ClusterError | None = None
    settled: asyncio.Event = field(default_factory=asyncio.Event)  # It has listed, or failed to.
    task: asyncio.Task[None] | None = None

    @property
    def stale(self) -> bool:
        """Its data is on show but no longer follows the cluster. Other failures only turn a feature off."""
        broken = self.listed and not isinstance(self.error, Forbidden | NotFound)
        return self.error is not None and (broken or self.query.kind == kinds.POD)


class Observer(Protocol):
    def seen(self, kind: Kind, subject: Object, *, deleted: bool) -> None: ...

    def unwatched(self, kind: Kind, subject: Object) -> None:
        """No watch shows it any more. It may well still exist."""

    def feed_changed(self, feed: Feed) -> None: ...


class Mirror:
    def __init__(self, link: Link, observer: Observer) -> None:
        self._link, self._observer = link, observer
        self.feeds: dict[tuple[Kind, str], Feed] = {}
        self._held: dict[Hashable, list[Feed]] = {}
        self._told: set[str] = set()  # The UIDs that the observer takes to exist.
        self._connection: Connection | None = None
        self._catching_up: asyncio.TimerHandle | None = None

    def open(self, query: Query) -> Feed:
        feed = self.feeds.setdefault((query.kind, query.namespace), Feed(query))
        if feed.task and feed.query.shape is Object and query.shape is not Object:
            feed.task.cancel()  # Metadata no longer suffices. The next list swaps in whole objects.
            feed.query, feed.task = query, None
            feed.settled.clear()
        feed.task = feed.task or self._link.spawn(self._follow(feed))
        return feed

    def hold(self, holder: Hashable, queries: Iterable[Query]) -> list[Feed]:
        """Replace what `holder` needs. Nothing closes before `sweep`, so an edit reopens nothing."""
        for feed in self._held.pop(holder, ()):
            feed.holders.discard(holder)
        feeds = list(dict.fromkeys(map(self.open, queries)))
        for feed in feeds:
            feed.holders.add(holder)
        if feeds:
            self._held[holder] = feeds
        return feeds

    def sweep(self, still_needed: Callable[[Feed], bool]) -> None:
        for key, feed in list(self.feeds.items()):
            if not feed.holders and not still_needed(feed):
                assert feed.task
                feed.task.cancel()
                feed.settled.set()
                del self.feeds[key]
                self._hand_over(feed)
                self._report_connection()

    async def _follow(self, feed: Feed) -> None:
        async with aclosing(list_and_watch(self._link.cluster, feed.query)) as events:
            async for event in events:
                match event:
                    case Change(object=None):
                        self._set_error(feed, None)
                    case Change(object=Object() as subject):
                        self._apply(feed, subject, deleted=event.deleted)
                    case Listed(objects):
                        self._swap(feed, objects)
                    case Interrupted(error):
                        if isinstance(error, NotFound):  # The kind is gone, and its objects with it.
                            self._swap(feed, ())
                        self._set_error(feed, error)

    def _swap(self, feed: Feed, objects: Sequence[Object]) -> None:
        feed.listed = True
        present = {subject.metadata.uid for subject in objects}
        for vanished in [subject for uid, subject in feed.store.items() if uid not in present]:
            self._apply(feed, vanished, deleted=True)
        for subject in objects:
            self._apply(feed, subject, deleted=False)
        self._settle(feed)

    def _apply(self, feed: Feed, subject: Object, *, deleted: bool) -> None:
        if deleted:
            feed.store.pop(subject.metadata.uid, None)
        else:
            feed.store[subject.metadata.uid] = subject
        # Two watches of one object would deliver its changes out of order, so only one of them speaks.
        # But a watch that listed after the deletion will never mention it.
        speaker, uid = self._speaker(feed.query.kind, subject), subject.metadata.uid
        if speaker is feed or (deleted and speaker and uid not in speaker.store):
            self._tell(feed.query.kind, subject, deleted=deleted)

    def _tell(self, kind: Kind, subject: Object, *, deleted: bool) -> None:
        uid = subject.metadata.uid
        if uid in self._told or not deleted:
            if deleted:
                self._told.discard(uid)
            else:
                self._told.add(uid)
            self._observer.seen(kind, subject, deleted=deleted)

    def _speaker(self, kind: Kind, subject: Object) -> Feed | None:
        """The cluster-wide watch if it works, else the namespace's."""
        candidates = (self.feeds.get((kind, namespace)) for namespace in ("", subject.metadata.namespace))
        return next((feed for feed in candidates if feed and feed.listed), None)

    def _hand_over(self, closed: Feed) -> None:
        kind = closed.query.kind
        heirs = [feed for feed in self.feeds.values() if feed.query.kind == kind]
        for subject in closed.store.values():
            if not any(subject.metadata.uid in heir.store for heir in heirs):
                self._told.discard(subject.metadata.uid)
                self._observer.unwatched(kind, subject)
        for heir in heirs if not closed.query.namespace else ():
            for subject in heir.store.values():
                self._tell(kind, subject, deleted=False)

    def _set_error(self, feed: Feed, error: ClusterError | None) -> None:
        changed, feed.error = str(error) != str(feed.error), error
        if isinstance(error, Forbidden) and not feed.stale:
            self._link.note(feed.query.kind.plural, str(error))
        if changed:
            self._settle(feed)

    def _settle(self, feed: Feed) -> None:
        feed.settled.set()
        self._report_connection()
        self._observer.feed_changed(feed)

    def _set_live(self, live: bool) -> None:
        if not live:
            self._link.live.clear()
            if self._catching_up:
                self._catching_up.cancel()
                self._catching_up = None
        elif not self._catching_up:
            seconds = _CATCH_UP_SECONDS if self._connection else 0
            self._catching_up = asyncio.get_running_loop().call_later(seconds, self._link.live.set)

    def _report_connection(self) -> None:
        stale = [feed for feed in self.feeds.values() if feed.stale]
        error = max(stale, key=lambda feed: feed.query.kind == kinds.POD).error if stale else None
        # Log streams depend on pods alone, and one forbidden namespace must not hold up the others'.
        self._set_live(all(isinstance(feed.error, Forbidden) for feed in stale if feed.query.kind == kinds.POD))
        before, problem = self._connection, str(error) if error else None
        if before and before.problem == problem:
            return
        has_data = any(feed.listed for feed in self.feeds.values())
        if not (problem or has_data):
            return
        since = self._link.clock() - timedelta(seconds=error.silent_for if isinstance(error, Unreachable) else 0)
        if before and before.problem and problem:
            since = before.time
        self._connection = Connection(since, self._link.context.name, problem, has_data)
        self._link.emit(self._connection)
