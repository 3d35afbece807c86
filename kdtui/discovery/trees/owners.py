"""Looks up owners of any kind: by a shared watch of their kind, else by one request each.

Lookups are for single objects, never for subtrees, so a cycle of owners cannot make them wait for each other.
"""

import asyncio
from collections.abc import Callable

import msgspec

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound
from kdtui.cluster.protocol import Query
from kdtui.discovery.backoff import Retry
from kdtui.discovery.cluster_runtime import ClusterRuntime
from kdtui.discovery.trees.graph import Graph
from kdtui.discovery.watches.catalog import Catalog
from kdtui.discovery.watches.informer import Informer, query_for
from kdtui.discovery.watches.informers import Informers
from kdtui.model.kinds import DEPLOYMENT, POD, REPLICA_SET, Kind
from kdtui.model.objects import Metadata, Object, OwnerRef, Ref
from kdtui.model.tree import Entry, Presence

_REREAD_SECONDS = 60  # For an owner that can be read but not watched, and for a denial.


class Owners:
    def __init__(
        self,
        runtime: ClusterRuntime,
        informers: Informers,
        catalog: Catalog,
        graph: Graph,
        found: Callable[[Entry], None],
    ) -> None:
        self._runtime, self._informers, self._catalog, self._graph, self._found = (
            runtime,
            informers,
            catalog,
            graph,
            found,
        )
        self._lookups: dict[str, asyncio.Task[None]] = {}
        self._denied: dict[Query, str] = {}
        self._one_at_a_time = asyncio.Lock()
        self._opened: set[Informer] = set()
        self.pending: set[str] = set()

    def attend(self, uid: str) -> None:
        """Start or stop the lookup that this object's entry calls for."""
        entry = self._graph.entries.get(uid)
        presence = entry.presence if entry else Presence.DELETED
        self.pending.discard(uid)
        if entry and presence is Presence.PENDING:
            self.pending.add(uid)
            if uid not in self._lookups:
                self._lookups[uid] = self._runtime.spawn(self._look_up(entry.ref))
        elif presence in (Presence.WATCHED, Presence.DELETED) and (lookup := self._lookups.pop(uid, None)):
            lookup.cancel()

    def need(self, informer: Informer) -> bool:
        """An owners' watch lasts as long as its pods' watch, or a CronJob would reopen it at every run."""
        kind, namespace = informer.query.kind, informer.query.namespace
        watched = {key[1] for key, pods in self._informers.informers.items() if key[0] == POD and pods.holders}
        if namespace in watched or (watched and not kind.namespaced):
            if informer not in self._opened and not self._graph.children.keys().isdisjoint(informer.store):
                self._opened.add(informer)
        else:
            self._opened.discard(informer)
        return informer in self._opened

    async def _look_up(self, ref: Ref) -> None:
        retry = Retry()
        while True:
            try:
                entry, watched = await self._find(ref)
            except ClusterError as error:
                guess = await self._inferred(ref) if isinstance(error, Forbidden) else None
                self._offer(Entry(ref, Presence.UNREADABLE, guess, note=str(error)))
                await retry.wait(error)
                continue
            self._offer(entry)
            if watched or entry.presence is Presence.MISSING:
                return
            await asyncio.sleep(_REREAD_SECONDS)

    async def _find(self, ref: Ref) -> tuple[Entry, bool]:
        word = f"{ref.kind}.{ref.group}"
        if not (kind := await self._catalog.resolve(word)):
            raise self._catalog.error or NotFound(self._catalog.explain(word))
        informer = await self._informer(kind, ref.namespace)
        if ref.uid in informer.store:
            return self._graph.entries.get(ref.uid) or Entry(ref, Presence.MISSING), True
        return await self._read(query_for(kind, ref.namespace, status=False), ref), informer.error is None

    async def _informer(self, kind: Kind, namespace: str) -> Informer:
        everywhere = self._informers.informers.get((POD, ""))
        informer = self._informers.open(
            query_for(kind, "" if everywhere and everywhere.listed else namespace, status=False)
        )
        self._opened.add(informer)
        await informer.settled.wait()
        return informer

    async def _inferred(self, ref: Ref) -> Object | None:
        """A Deployment's ReplicaSet is named after it and its pods' template hash, so its pods give both away."""
        pods = [self._graph.entries[uid].metadata for uid in self._graph.children.get(ref.uid, ())]
        name, _, suffix = ref.name.rpartition("-")
        if not (ref.is_a(REPLICA_SET) and pods and pods[0].labels.get("pod-template-hash") == suffix):
            return None
        informer = await self._informer(DEPLOYMENT, ref.namespace)
        known = (it.metadata for it in informer.store.values())
        named = (it.uid for it in known if (it.namespace, it.name) == (ref.namespace, name))
        if not (uid := next(named, "") if informer.listed else f"inferred:{ref.namespace}/{name}"):
            return None
        owner = OwnerRef(DEPLOYMENT.api_version, DEPLOYMENT.name, name=name, uid=uid, controller=True)
        created = min(pod.created for pod in pods)
        return Object(Metadata(ref.name, ref.namespace, ref.uid, creation_timestamp=created, owner_references=(owner,)))

    async def _read(self, query: Query, ref: Ref) -> Entry:
        async with self._one_at_a_time:  # So that one denial spares the requests for all others of the kind.
            if query in self._denied:
                raise Forbidden(self._denied[query])
            try:
                subject = msgspec.convert(await self._runtime.cluster.read(query, ref.name), query.shape)
            except NotFound:
                return Entry(ref, Presence.MISSING)
            except Forbidden as error:
                self._denied[query] = str(error)
                asyncio.get_running_loop().call_later(_REREAD_SECONDS, self._denied.pop, query)
                raise
        if subject.metadata.uid != ref.uid:
            return Entry(ref, Presence.MISSING, note="another object has its name now")
        return Entry(subject.ref(query.kind), Presence.FETCHED, subject)

    def _offer(self, entry: Entry) -> None:
        """What a watch has said in the meantime is newer."""
        known = self._graph.entries.get(entry.ref.uid)
        if known and known.presence not in (Presence.WATCHED, Presence.DELETED):
            self._found(entry)
