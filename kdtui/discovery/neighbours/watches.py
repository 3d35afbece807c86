"""One watch for each kind of neighbour, in each namespace whose pods are watched."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from contextlib import aclosing

from msgspec import Struct, field

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound, NotSaved
from kdtui.cluster.protocol import Change, Query
from kdtui.discovery.backoff import Retry, despite_throttling
from kdtui.discovery.runtime import ClusterRuntime
from kdtui.discovery.watches.informers import note_lasting_failure
from kdtui.discovery.watches.list_and_watch import Interrupted, Listed, list_and_watch
from kdtui.model.health.edges import BUILT_IN_KINDS, CUSTOM_KINDS
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind, find_kind
from kdtui.model.kubernetes.objects import Object, Resource, Undecodable
from kdtui.model.tree import Entry, Presence

NEIGHBOURS = "neighbours"

_ASK_AGAIN_SECONDS = 600  # For a kind that is forbidden or not served.


class _Watch(Struct, eq=False):
    query: Query
    store: dict[str, Object] = field(default_factory=dict)
    is_whole: bool = False  # The store has all that there is.
    is_settled: bool = False
    is_forbidden: bool = False
    failures: int = 0  # In a row.
    task: asyncio.Task[None] | None = None


class NeighbourWatches:
    def __init__(self, runtime: ClusterRuntime, seen: Callable[[Entry], None], settled: Callable[[], None]) -> None:
        """`settled` is called when a watch has listed, or has failed."""
        self._runtime = runtime
        self._seen = seen
        self._settled = settled
        self._kinds: Sequence[Kind] = BUILT_IN_KINDS
        self._namespaces: set[str] = set()
        self._watches: dict[tuple[str, str], _Watch] = {}  # By the name of a kind, and a namespace.
        self._asking: asyncio.Task[None] | None = None
        self._knows_kinds = False

    @property
    def is_settled(self) -> bool:
        return not self._watches or (self._knows_kinds and all(watch.is_settled for watch in self._watches.values()))

    def knows_all(self, kind: str, namespace: str) -> bool:
        watch = self._watches.get((kind, "")) or self._watches.get((kind, namespace))
        return watch is not None and watch.is_whole

    def cover(self, namespaces: Collection[str]) -> None:
        """An empty name is every namespace."""
        covered = {""} if "" in namespaces else set(namespaces)
        if covered != self._namespaces:
            self._namespaces = covered
            self._open_and_close()

    def _open_and_close(self) -> None:
        wanted = {(kind.name, namespace): kind for kind in self._kinds for namespace in self._namespaces}
        for key in self._watches.keys() - wanted.keys():
            watch = self._watches.pop(key)
            assert watch.task
            watch.task.cancel()
            self._replace_all(watch, ())
        for key in wanted.keys() - self._watches.keys():
            kind = wanted[key]
            watch = self._watches[key] = _Watch(Query(kind, key[1], Object if kind == kinds.CONFIG_MAP else Resource))
            watch.task = self._runtime.tasks.spawn(self._follow(watch), f"watching {kind.plural}")
        if wanted and not self._asking:
            self._asking = self._runtime.tasks.spawn(self._learn_kinds(), "asking for the cluster's kinds")

    async def _learn_kinds(self) -> None:
        retry = Retry()
        while True:
            try:
                served = await despite_throttling(self._runtime.cluster.kinds)
            except ClusterError as error:
                self._knows_kinds = True
                self._settled()
                await retry.wait(error)
            else:
                self._kinds = [*BUILT_IN_KINDS, *filter(None, (find_kind(word, served) for word in CUSTOM_KINDS))]
                self._knows_kinds = True
                self._open_and_close()
                self._settled()
                return

    async def _follow(self, watch: _Watch) -> None:
        while True:
            async with aclosing(list_and_watch(self._runtime.cluster, watch.query)) as events:
                async for event in events:
                    match event:
                        case Change(object=Object() as subject):
                            self._store(watch, subject, deleted=event.deleted)
                        case Listed(objects):
                            self._replace_all(watch, objects)
                            self._settle(watch, is_whole=True)
                        case Interrupted(Forbidden() | NotFound() as error):
                            watch.is_forbidden = isinstance(error, Forbidden) and not isinstance(error, NotSaved)
                            break
                        case Interrupted(error):
                            self._failed(watch, error)
                        case Change():  # A bookmark: the watch is open.
                            watch.failures = 0
            # What is no longer followed must not go on speaking.
            self._replace_all(watch, ())
            self._settle(watch, is_whole=False)
            await asyncio.sleep(_ASK_AGAIN_SECONDS)

    def _failed(self, watch: _Watch, error: ClusterError) -> None:
        if not watch.is_settled:
            self._settle(watch, is_whole=False)
        watch.failures += 1
        note_lasting_failure(self._runtime, watch.query.kind, error, watch.failures)

    def _replace_all(self, watch: _Watch, objects: Sequence[Object]) -> None:
        present = {subject.metadata.uid for subject in objects}
        for vanished in [subject for uid, subject in watch.store.items() if uid not in present]:
            self._store(watch, vanished, deleted=True)
        for subject in objects:
            self._store(watch, subject, deleted=False)

    def _store(self, watch: _Watch, subject: Object, *, deleted: bool) -> None:
        if deleted:
            watch.store.pop(subject.metadata.uid, None)
        else:
            watch.store[subject.metadata.uid] = subject
        known = Object(subject.metadata) if isinstance(subject, Undecodable) else subject
        self._seen(Entry(subject.ref(watch.query.kind), Presence.DELETED if deleted else Presence.WATCHED, known))

    def _settle(self, watch: _Watch, *, is_whole: bool) -> None:
        watch.is_whole = is_whole
        watch.is_settled = True
        self._settled()

    def tell_of_denials(self) -> None:
        """In one note for all of them."""
        plurals = sorted({watch.query.kind.plural for watch in self._watches.values() if watch.is_forbidden})
        if plurals and self.is_settled:
            message = (
                f"Faults in these are not found, since your role may not list and watch them: {', '.join(plurals)}."
            )
            self._runtime.note(NEIGHBOURS, message)
