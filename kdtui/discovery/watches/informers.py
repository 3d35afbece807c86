"""One cluster's shared watches: one for each kind and namespace, however many specs need it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import aclosing
from typing import Protocol

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound
from kdtui.cluster.protocol import Change, Query
from kdtui.discovery.cluster_runtime import Link
from kdtui.discovery.watches.informer import Feed
from kdtui.discovery.watches.list_and_watch import Interrupted, Listed, Paged, list_and_watch
from kdtui.discovery.watches.liveness import Pulse
from kdtui.model.kinds import Kind
from kdtui.model.objects import Object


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
        self._pulse = Pulse(link)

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
                self._pulse.take(self.feeds.values())

    async def _follow(self, feed: Feed) -> None:
        async with aclosing(list_and_watch(self._link.cluster, feed.query)) as events:
            async for event in events:
                match event:
                    case Change(object=None):
                        self._set_error(feed, None)
                    case Change(object=Object() as subject):
                        self._apply(feed, subject, deleted=event.deleted)
                    case Paged(objects):
                        self._get_ahead(feed, objects)
                    case Listed(objects):
                        self._swap(feed, objects)
                    case Interrupted(error):
                        if isinstance(error, NotFound):  # The kind is gone, and its objects with it.
                            self._swap(feed, ())
                        self._set_error(feed, error)

    def _get_ahead(self, feed: Feed, objects: Sequence[Object]) -> None:
        """Work on a first list starts while the server is making its next page. Nothing shows until it is whole."""
        kind = feed.query.kind
        if not feed.listed and not any(other.listed for other in self.feeds.values() if other.query.kind == kind):
            for subject in objects:
                feed.store[subject.metadata.uid] = subject
                self._tell(kind, subject, deleted=False)

    def _swap(self, feed: Feed, objects: Sequence[Object]) -> None:
        feed.listed = True
        present = {subject.metadata.uid for subject in objects}
        for vanished in [subject for uid, subject in feed.store.items() if uid not in present]:
            self._apply(feed, vanished, deleted=True)
        for subject in objects:
            if feed.store.get(subject.metadata.uid) is not subject:  # Else it came ahead.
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
        if not deleted:
            self._told.add(uid)
        elif uid in self._told:
            self._told.remove(uid)
        else:
            return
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
        if not closed.query.namespace:  # It spoke for them all.
            for subject in (subject for heir in heirs for subject in heir.store.values()):
                self._tell(kind, subject, deleted=False)

    def _set_error(self, feed: Feed, error: ClusterError | None) -> None:
        changed, feed.error = str(error) != str(feed.error), error
        if isinstance(error, Forbidden) and not feed.stale:
            self._link.note(feed.query.kind.plural, str(error))
        if changed:
            self._settle(feed)

    def _settle(self, feed: Feed) -> None:
        feed.settled.set()
        self._pulse.take(self.feeds.values())
        self._observer.feed_changed(feed)
