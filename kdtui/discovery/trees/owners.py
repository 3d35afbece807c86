"""Looks up owners of any kind: by a shared informer of their kind, else by one request each.

Lookups are for single objects, never for subtrees, so a cycle of owners cannot make them wait for each other.
"""

import asyncio
from collections.abc import Callable

import msgspec

from kdtui.cluster.errors import ClusterError, Forbidden, NotSaved
from kdtui.cluster.protocol import Query
from kdtui.discovery.backoff import Retry, happens_within
from kdtui.discovery.runtime import ClusterRuntime, contained
from kdtui.discovery.trees.graph import Graph
from kdtui.discovery.watches.catalog import Catalog
from kdtui.discovery.watches.informers import OPTIONAL_WAIT_SECONDS, Informer, Informers, Need, query_for
from kdtui.discovery.watches.reads import OnDemandReads
from kdtui.model.kubernetes.kinds import DEPLOYMENT, POD, REPLICA_SET, Kind
from kdtui.model.kubernetes.objects import Metadata, Object, OwnerRef, Ref
from kdtui.model.time import sleep
from kdtui.model.tree import Entry, Presence

_REREAD_SECONDS = 60  # For an owner that can be read but not watched.


class Owners:
    def __init__(
        self,
        runtime: ClusterRuntime,
        informers: Informers,
        catalog: Catalog,
        graph: Graph,
        reads: OnDemandReads,
        found: Callable[[Entry], None],
    ) -> None:
        self._runtime = runtime
        self._informers = informers
        self._catalog = catalog
        self._graph = graph
        self._reads = reads
        self._found = found
        self._lookups: dict[str, asyncio.Task[None]] = {}
        self._in_use: set[Informer] = set()
        self.pending: set[str] = set()  # The UIDs of owners about which nothing is known yet.

    def reconcile(self, uid: str) -> None:
        """Starts or stops the lookup that this object's entry calls for."""
        entry = self._graph.entries.get(uid)
        if entry and entry.presence is Presence.PENDING:
            self.pending.add(uid)
            if uid not in self._lookups:
                self._lookups[uid] = self._runtime.tasks.require(self._look_up(entry.ref))
            return
        self.pending.discard(uid)
        needs_no_lookup = entry is None or entry.presence in (Presence.WATCHED, Presence.DELETED)
        if needs_no_lookup and uid in self._lookups:
            self._lookups.pop(uid).cancel()

    def needs(self, informer: Informer) -> bool:
        """An informer of owners lasts as long as that of their pods, or a CronJob would reopen it at every run."""
        if not informer.feeds_trees:
            return False
        query = informer.query
        pod_namespaces = {pods.query.namespace for pods in self._informers if pods.is_of_pods and pods.holders}
        pods_are_watched = query.namespace in pod_namespaces if query.kind.namespaced else bool(pod_namespaces)
        if not pods_are_watched:
            self._in_use.discard(informer)
        elif informer not in self._in_use and not self._graph.children.keys().isdisjoint(informer.store):
            self._in_use.add(informer)  # A spec opened it and has let go, but it shows owners.
        return informer in self._in_use

    async def _look_up(self, ref: Ref) -> None:
        retry = Retry()
        while True:
            try:
                with contained(f"looking up {ref}"):
                    is_final = await self._find(ref)
            except ClusterError as error:
                guess = await self._inferred(ref) if isinstance(error, Forbidden) else None
                self._offer(
                    Entry(ref, Presence.UNREADABLE, guess, note=str(error), is_unsaved=isinstance(error, NotSaved))
                )
                await retry.wait(error)
                continue
            if is_final:
                return
            await sleep(self._runtime.timers, _REREAD_SECONDS)

    async def _find(self, ref: Ref) -> bool:
        """Offers what it finds. True if there is no need to ask again: the owner is watched, or gone."""
        kind = await self._catalog.resolve(f"{ref.kind}.{ref.group}")
        informer = await self._informer_of(kind, ref.namespace)
        if ref.uid in informer.store:
            self._offer(self._graph.entries.get(ref.uid) or Entry(ref, Presence.MISSING))
            return True
        entry = await self._read(query_for(kind, ref.namespace, status=False), ref)
        self._offer(entry)
        is_watched = informer.listed and informer.error is None
        return is_watched or entry.presence is Presence.MISSING

    async def _informer_of(self, kind: Kind, namespace: str) -> Informer:
        all_pods = self._informers.get(POD, "")
        query = query_for(kind, "" if all_pods and all_pods.listed else namespace, status=False)
        # An owner with only metadata has no status on screen that could go stale.
        need = Need.OPTIONAL if query.is_metadata_only else Need.REQUIRED
        informer = self._informers.open(query, need)
        self._in_use.add(informer)
        await happens_within(informer.settled, OPTIONAL_WAIT_SECONDS if need is Need.OPTIONAL else None)
        return informer

    async def _inferred(self, ref: Ref) -> Object | None:
        """A Deployment's ReplicaSet is named after it and its pods' template hash, so its pods give both away."""
        pods = [self._graph.entries[uid].metadata for uid in self._graph.children.get(ref.uid, ())]
        name, _, suffix = ref.name.rpartition("-")
        if not (ref.is_a(REPLICA_SET) and pods and pods[0].labels.get("pod-template-hash") == suffix):
            return None
        uid = await self._deployment_uid(ref.namespace, name)
        if not uid:
            return None
        owner = OwnerRef(DEPLOYMENT.api_version, DEPLOYMENT.name, name=name, uid=uid, controller=True)
        created = min(pod.created for pod in pods)
        return Object(Metadata(ref.name, ref.namespace, ref.uid, creation_timestamp=created, owner_references=(owner,)))

    async def _deployment_uid(self, namespace: str, name: str) -> str:
        """A made-up one if Deployments cannot be listed either. Empty if there is no such Deployment."""
        informer = await self._informer_of(DEPLOYMENT, namespace)
        if not informer.listed:
            return f"inferred:{namespace}/{name}"
        known = (deployment.metadata for deployment in informer.store.values())
        return next((found.uid for found in known if (found.namespace, found.name) == (namespace, name)), "")

    async def _read(self, query: Query, ref: Ref) -> Entry:
        document = await self._reads.read(query, ref.name)
        if document is None:
            return Entry(ref, Presence.MISSING)
        subject = msgspec.convert(document, query.shape)
        if subject.metadata.uid != ref.uid:
            return Entry(ref, Presence.MISSING, note="another object has its name now")
        return Entry(subject.ref(query.kind), Presence.FETCHED, subject)

    def _offer(self, entry: Entry) -> None:
        """What an informer has said in the meantime is newer."""
        known = self._graph.entries.get(entry.ref.uid)
        if known and known.presence not in (Presence.WATCHED, Presence.DELETED):
            self._found(entry)
