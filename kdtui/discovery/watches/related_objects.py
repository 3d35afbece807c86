"""The objects that judges look up in lists, by name and by what they point at.

They come by the same informers as the trees' objects. One that only lookups need holds up no sync, and makes nothing
stale: while it is late, failing or denied, its answers are unknown.
"""

from collections.abc import Callable, Collection, Hashable, Iterable
from functools import partial
from typing import Any, Literal

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound, NotSaved
from kdtui.cluster.protocol import Query
from kdtui.discovery.runtime import ClusterRuntime
from kdtui.discovery.watches.catalog import Catalog
from kdtui.discovery.watches.informers import Informer, Informers, Need, query_for
from kdtui.model.events import Rewritten
from kdtui.model.health.edges import Key, targets_of
from kdtui.model.health.lookup import Obstacle, Unknown
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Object, Resource, Undecodable
from kdtui.model.time import Timer
from kdtui.model.timeline.writes import WRITTEN_KINDS
from kdtui.model.tree import Entry, Presence

_Scope = tuple[Kind, str]
"""A kind in a namespace. An empty name is every namespace."""
NAMESPACES = "namespaces"  # The key of the answer to `RelatedObjects.namespaces`.
_SECONDS_TO_GATHER = 0.5  # Lists that come at about the same time cause one new verdict, and not one each.


def obstacle_of(error: ClusterError) -> Obstacle:
    if isinstance(error, NotSaved):
        return Obstacle.NOT_SAVED
    return Obstacle.DENIED if isinstance(error, Forbidden) else Obstacle.FAILING


class RelatedObjects:
    """An answer's key is `(kind, namespace)` for whether it is known, and else the kind with what was asked."""

    def __init__(
        self,
        runtime: ClusterRuntime,
        informers: Informers,
        catalog: Catalog,
        changed: Callable[[Iterable[Hashable]], None],
        seen: Callable[[Kind, Entry], None],
    ) -> None:
        """`changed` is given the keys whose answers no longer hold, and `seen` each object that has changed."""
        self._runtime = runtime
        self._informers = informers
        self._catalog = catalog
        self._changed = changed
        self._object_seen = seen
        self._covered: Collection[str] = ()
        self._wanted: set[_Scope] = set()
        self._wanted_everywhere: Collection[Kind] = ()
        self._held: dict[_Scope, Informer] = {}
        self._obstacles: dict[_Scope, Obstacle | None] = {}  # Of the wanted ones, as askers were last told.
        self._gathering: Timer | None = None
        self._by_name: dict[_Scope, dict[str, Entry]] = {}
        self._pointing: dict[tuple[Kind, Key], dict[str, Entry]] = {}  # Then by UID.

    @property
    def namespaces(self) -> set[str]:
        return {namespace for _, namespace in self._by_name}

    def unknown(self, kind: Kind, namespace: str) -> Unknown | None:
        """None if the list is known."""
        if (kind, namespace) in self._runtime.context.not_saved:
            return Unknown(kind.plural, Obstacle.NOT_SAVED)
        obstacle = self._obstacles.get(self.scope_of(kind, namespace), Obstacle.LATE)
        return Unknown(kind.plural, obstacle) if obstacle else None

    def scope_of(self, kind: Kind, namespace: str) -> _Scope:
        return kind, "" if "" in self._covered else namespace

    def get(self, kind: Kind, namespace: str, name: str) -> Entry | None:
        return self._by_name.get((kind, namespace), {}).get(name)

    def all(self, kind: Kind, namespace: str) -> list[Entry]:
        return list(self._by_name.get((kind, namespace), {}).values())

    def pointing_at(self, kind: Kind, key: Key) -> Iterable[Entry]:
        return self._pointing.get((kind, key), {}).values()

    def cover(self, namespaces: Collection[str]) -> None:
        """Those whose pods are watched. A list that has once been wanted is kept for as long as they are."""
        if namespaces != self._covered:
            self._covered = namespaces
            self._wanted = {self.scope_of(*scope) for scope in self._wanted if self.covers(scope[1])}
            self._wanted |= {self.scope_of(kind, each) for kind in self._wanted_everywhere for each in namespaces}
            self.refresh()

    def covers(self, namespace: str) -> bool:
        return "" in self._covered or namespace in self._covered

    def want_everywhere(self, wanted: Collection[Kind]) -> None:
        if wanted != self._wanted_everywhere:
            self._wanted_everywhere = wanted
            self.want((kind, namespace) for kind in wanted for namespace in self._covered)

    def want(self, scopes: Iterable[_Scope]) -> None:
        wanted = {self.scope_of(*scope) for scope in scopes if self.covers(scope[1])}
        if not wanted <= self._wanted:
            self._wanted |= wanted
            self.refresh()

    def refresh(self) -> None:
        """Holds the informers that are wanted, as far as their kinds are known to be served."""
        queries = {scope: query for scope in self._wanted if (query := self._query_for(*scope))}
        informers = self._informers.hold(self, dict.fromkeys(queries.values(), Need.LOOKUP))
        before, self._held = self._held, {scope: informers[query] for scope, query in queries.items()}
        for scope in before.keys() - self._held.keys():
            before[scope].listener = None
            for subject in before[scope].store.values():
                self._seen(scope[0], subject, deleted=True)
        for scope in self._held.keys() - before.keys():
            self._held[scope].listener = partial(self._heard, self._held[scope])
            for subject in self._held[scope].store.values():
                self._seen(scope[0], subject, deleted=False)
        self.informers_changed()

    def informers_changed(self) -> None:
        if any(not informer.settled.is_set() for informer in self._held.values()):
            self._gathering = self._gathering or self._runtime.timers.call_later(_SECONDS_TO_GATHER, self._tell)
        else:
            self._tell()

    def _tell(self) -> None:
        if self._gathering:
            self._gathering.cancel()
            self._gathering = None
        before, self._obstacles = self._obstacles, {scope: self._obstacle_to(scope) for scope in self._wanted}
        changed = {scope for scope, _ in before.items() ^ self._obstacles.items()}
        self._changed(changed)
        if self._wanted_everywhere and Obstacle.LATE not in self._obstacles.values():
            self._tell_of_denials()

    def _tell_of_denials(self) -> None:
        """In one note for all of them."""
        denied = {kind for (kind, _), obstacle in self._obstacles.items() if obstacle is Obstacle.DENIED}
        if plurals := ", ".join(sorted(kind.plural for kind in denied.intersection(self._wanted_everywhere))):
            message = f"These are not checked, since your role may not list and watch them: {plurals}."
            self._runtime.note("related objects", message)

    def _obstacle_to(self, scope: _Scope) -> Obstacle | None:
        informer = self._held.get(scope)
        if not informer:  # The cluster does not serve the kind, or has not said yet.
            if not self._catalog.asked:
                return Obstacle.LATE
            return obstacle_of(self._catalog.error) if self._catalog.error else None
        if not informer.error:
            return None if informer.listed else Obstacle.LATE
        if isinstance(informer.error, NotFound):  # The kind is gone, and its objects with it.
            return None
        # In an outage the whole screen says that it is stale, and goes on showing what it had.
        connection = self._informers.liveness.connection
        is_outage = connection is not None and connection.problem is not None
        return None if informer.listed and is_outage else obstacle_of(informer.error)

    def _query_for(self, kind: Kind, namespace: str) -> Query | None:
        served = kind if kind.version else self._catalog.as_served(kind)
        return query_for(served, namespace) if served else None

    def _heard(self, informer: Informer, subject: Object, *, deleted: bool) -> None:
        """A write is told while the trees are still as before it. What comes with a first list is no write."""
        kind, namespace = informer.query.kind, subject.metadata.namespace
        before = self.get(kind, namespace, subject.metadata.name)
        is_news = deleted or not before or (isinstance(subject, Resource) and subject.spec != before.resource.spec)
        if kind in WRITTEN_KINDS and is_news and not self.unknown(kind, namespace):
            words: Literal["created", "written", "deleted"] = (
                "deleted" if deleted else "written" if before else "created"
            )
            runtime = self._runtime
            runtime.events.publish(Rewritten(runtime.clock(), runtime.context.name, kind, subject.ref(kind), words))
        self._seen(kind, subject, deleted=deleted)

    def _seen(self, kind: Kind, subject: Object, *, deleted: bool) -> None:
        metadata = subject.metadata
        scope = (kind, metadata.namespace)
        before = self.get(*scope, metadata.name)
        served = self._held[self.scope_of(*scope)].query.kind if not deleted else kind
        known = Object(metadata) if isinstance(subject, Undecodable) else subject
        after = None if deleted else Entry(subject.ref(served), Presence.WATCHED, known)
        has_been_replaced = deleted and before is not None and before.ref.uid != metadata.uid
        if after == before or has_been_replaced:
            return
        changed: list[Hashable] = [(kind, Key(kind.name, metadata.namespace, name)) for name in (metadata.name, "*")]
        if scope not in self._by_name:
            changed.append(NAMESPACES)
        if before:
            _drop(self._by_name, scope, metadata.name)
            for target in targets_of(before):
                _drop(self._pointing, (kind, target), before.ref.uid)
                changed.append((kind, target))
        if after:
            self._by_name.setdefault(scope, {})[metadata.name] = after
            for target in targets_of(after):
                self._pointing.setdefault((kind, target), {})[metadata.uid] = after
                changed.append((kind, target))
        self._object_seen(kind, after or Entry(subject.ref(kind), Presence.DELETED))
        self._changed(changed)


def _drop(index: dict[Any, dict[str, Entry]], key: Hashable, name: str) -> None:
    index.get(key, {}).pop(name, None)
    if not index.get(key):
        index.pop(key, None)
