"""Compares the objects of a wait with their manifests. Watches keep only parts of an object, so each is read whole."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from msgspec import Struct

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound, Rejected
from kdtui.discovery.inspector import Inspector
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import group_of
from kdtui.model.kubernetes.objects import Identity, Place, Ref
from kdtui.model.operations.applied import Manifest
from kdtui.model.operations.comparison import Comparison, compare, sets_other_replicas
from kdtui.model.operations.other_writers import who_would_rescale
from kdtui.model.spec import hooks_of
from kdtui.model.tree import Entry, SpecStatus

_AT_ONCE = 8
_SECONDS_BETWEEN_READS = 2  # Of an object that differs. A watch does not show each change, such as a role's rules.
_MOST_READS_A_SECOND = 20
_NOT_YET = Comparison(obstacle="it has not been read yet")


class _Known(Struct, frozen=True):
    comparison: Comparison
    state: object  # Of the object as its watch showed it then.
    time: float


class Comparisons:
    def __init__(self, inspector: Inspector, manifests: Mapping[str, Sequence[Manifest]]) -> None:
        """`manifests` are by the name of their spec."""
        self._inspector = inspector
        self._manifests: dict[tuple[str, str, str, str], dict[str, Document]] = defaultdict(dict)  # Then by namespace.
        for spec, own in manifests.items():
            for document in (each.document for each in own if not _is_made_only_once(each.document)):
                metadata = document["metadata"]
                key = (spec, group_of(document["apiVersion"]), document["kind"], metadata["name"])
                self._manifests[key][metadata.get("namespace") or ""] = document
        self._known: dict[tuple[str, Identity], _Known] = {}
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def update(self, statuses: Sequence[SpecStatus]) -> None:
        now = asyncio.get_running_loop().time()
        unsettled = {
            key for key, known in self._known.items() if known.comparison.differences or known.comparison.obstacle
        }
        pause = max(_SECONDS_BETWEEN_READS, len(unsettled) / _MOST_READS_A_SECOND)
        reads = []
        for status in statuses:
            for entry, manifest in self._declared(status):
                key = (status.name, entry.ref.identity)
                known = self._known.get(key)
                if not known or known.state != _state_of(entry) or (key in unsettled and now - known.time >= pause):
                    reads.append(self._read(status, entry, manifest))
        await asyncio.gather(*reads)

    def of(self, status: SpecStatus) -> dict[Identity, Comparison]:
        """For each object that exists and has a manifest."""
        found = {}
        for entry, _ in self._declared(status):
            known = self._known.get((status.name, entry.ref.identity))
            found[entry.ref.identity] = known.comparison if known and known.state == _state_of(entry) else _NOT_YET
        return found

    def _declared(self, status: SpecStatus) -> Iterator[tuple[Entry, Document]]:
        for root in status.roots if self._manifests else ():
            group, kind, namespace, name = root.ref.identity
            by_namespace = self._manifests.get((status.name, group, kind, name), {})
            # The manifest of a cluster-scoped object may name any namespace.
            manifest = (
                by_namespace.get(namespace) or by_namespace.get("")
                if namespace
                else next(iter(by_namespace.values()), None)
            )
            if manifest and root.entry.object and not root.entry.deleted:
                yield root.entry, manifest

    async def _read(self, status: SpecStatus, entry: Entry, manifest: Document) -> None:
        try:
            async with self._turns:
                comparison = await self._compare(Place(status.context, entry.ref.namespace), entry.ref, manifest)
        except ClusterError as error:
            comparison = Comparison(obstacle=str(error), is_final=isinstance(error, Forbidden | NotFound | Rejected))
        now = asyncio.get_running_loop().time()
        self._known[status.name, entry.ref.identity] = _Known(comparison, _state_of(entry), now)

    async def _compare(self, place: Place, ref: Ref, manifest: Document) -> Comparison:
        kind = await self._inspector.kind(place.context, f"{ref.kind}.{ref.group}")
        kind = replace(kind, version=manifest["apiVersion"].rpartition("/")[2])
        live = next(iter(await self._inspector.documents(place, kind, ref.name)), None)
        if not live or live["metadata"].get("uid") != ref.uid:
            return _NOT_YET
        autoscalers: list[Document] = []
        if sets_other_replicas(manifest, live):
            with suppress(ClusterError):
                autoscalers = await self._inspector.documents(place, kinds.AUTOSCALER)
        return compare(kind, manifest, live, is_autoscaled=any(who_would_rescale(ref, autoscalers)))


def _is_made_only_once(manifest: Document) -> bool:
    """Such a hook stays as the install or an earlier occasion left it."""
    hooks = hooks_of(manifest)
    return bool(hooks) and not any("upgrade" in hook or "sync" in hook.lower() for hook in hooks)


def _state_of(entry: Entry) -> object:
    """It changes with what someone has asked for, and not with the status."""
    metadata = entry.metadata
    return (metadata.uid, metadata.generation) if metadata.generation else (metadata, entry.resource.spec)
