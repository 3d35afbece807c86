"""Makes an in-memory cluster of saved objects, for `--local`."""

import asyncio
import dataclasses
from collections import Counter
from collections.abc import AsyncGenerator, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Protocol

import msgspec

from kdtui.cluster.errors import NotSaved
from kdtui.cluster.memory.cluster import MemoryCluster
from kdtui.cluster.protocol import LogRequest, Query
from kdtui.model.errors import InputError
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import EVENT, POD, SERVICE, WORKLOADS, Kind, group_of
from kdtui.model.kubernetes.objects import ClusterEvent, Object, Ref, Resource
from kdtui.model.kubernetes.pod import ContainerStatus, Pod
from kdtui.model.logs.lines import LATE, stamp_of
from kdtui.model.time import LONG_AGO, parse_time

_WHOLE_SECONDS = len("2006-01-02T15:04:05")
_Name = tuple[str, str, str]  # Kind, namespace and name.
_SHAPES: dict[tuple[str, str], type[Object]] = {(POD.group, POD.name): Pod, (EVENT.group, EVENT.name): ClusterEvent}
# These tell of what has happened. Others, such as deletionTimestamp or a certificate's notAfter, may lie ahead.
_PAST = frozenset(
    {
        "completionTime",
        "creationTimestamp",
        "eventTime",
        "finishedAt",
        "lastHeartbeatTime",
        "lastObservedTime",
        "lastProbeTime",
        "lastScheduleTime",
        "lastTimestamp",
        "lastTransitionTime",
        "lastUpdateTime",
        "startedAt",
        "startTime",
    }
)
_WRITTEN_BY_USERS = frozenset({"annotations", "data", "labels", "spec", "stringData"})


class Logs(Protocol):
    def lines(self, namespace: str, pod: str, container: str, tail: int | None) -> Iterator[list[tuple[int, bytes]]]:
        """Batches of lines, each with a rising position below 10⁹. Raises `InputError` if there is no such log."""


class DumpCluster(MemoryCluster):
    """A cluster that answers from saved files, and refuses what they cannot know."""

    def __init__(self, logs: Logs | None) -> None:
        super().__init__()
        self._logs = logs
        self.saved_kinds: set[Kind] = {POD, EVENT}  # Of any other, nobody can say that an object does not exist.

    async def logs(self, request: LogRequest) -> AsyncGenerator[bytes]:
        """A dump's lines have no times. These stamps only order them and tie them to their run, and are never shown."""
        pod = msgspec.json.decode(self._stored(POD, request.namespace, request.pod), type=Pod)
        status = next((each for each in pod.statuses if each.name == request.container), ContainerStatus())
        if not self._logs:
            raise NotSaved("the saved cluster has no logs")
        # During a back-off, the run that ended is both the latest and the previous one.
        if request.previous and not status.state.waiting:
            raise NotSaved("a dump has no log of a previous run")
        second = stamp_of(_time_in_latest_run(status))[:_WHOLE_SECONDS]
        try:
            for batch in self._logs.lines(request.namespace, request.pod, request.container, request.tail):
                yield b"".join([b"%s.%09dZ %s\n" % (second, position, line) for position, line in batch])
                await asyncio.sleep(0)
        except InputError as error:
            raise NotSaved(str(error)) from None

    def _admit(self, verb: str, query: Query) -> None:
        if query.kind not in self.saved_kinds:
            raise NotSaved(f"The saved cluster leaves out {query.kind.plural}.")
        super()._admit(verb, query)


def _time_in_latest_run(status: ContainerStatus) -> datetime:
    """Its start, or as soon after as a line cannot be taken for a late one of the run before."""
    if not status.runs:
        return LONG_AGO
    *earlier, latest = status.runs
    time = max([latest.started_at or LONG_AGO, *(run.ended_at + LATE for run in earlier if run.ended_at)])
    return min(time, latest.ended_at or time)


def check(document: Document) -> None:
    """Raises `InputError` if it cannot be restored."""
    _validated(_without_nulls(document))


def restore(
    documents: Sequence[Document], namespace: str, listed: Collection[tuple[str, str]] = (), logs: Logs | None = None
) -> tuple[MemoryCluster, list[Ref]]:
    """The cluster, and its top-level objects.

    `namespace` is for those that name none. `listed` has the apiVersion and kind of each typed list, even an empty one.
    """
    documents = [_without_nulls(document) for document in documents]
    cluster = DumpCluster(logs)
    _serve_kinds(cluster, documents)
    cluster.saved_kinds.update(map(cluster.kind_of, documents))
    cluster.saved_kinds.update(kind for kind in cluster.served if (kind.api_version, kind.name) in listed)
    if not listed:  # `kubectl get all` prints one plain List, in which a kind with no objects leaves no trace.
        cluster.saved_kinds.update((*WORKLOADS, SERVICE))
    unsaved_workloads = [kind for kind in WORKLOADS if kind not in cluster.saved_kinds]
    uids = _place(cluster, documents, namespace)
    owners: dict[Ref, set[str]] = {}
    for document in documents:
        kind = cluster.kind_of(document)
        ref = _validated(document).ref(kind)
        owner_uids = _link_owners(document, uids)
        cluster.put(document)
        if kind.name != EVENT.name:
            owners[ref] = owner_uids
            # A dump has no StatefulSets or Jobs, but their pods name them, and belong together.
            owners |= {owner: set() for owner in _owners_of(document) if owner.is_a(*unsaved_workloads)}
    # Pods can name two owners of one name, if it was made again. One target finds both.
    tops = {(top.api_version, top.kind, top.namespace, top.name): top for top in _top_level(owners)}
    return cluster, list(tops.values())


def gaps_in(documents: Sequence[Document], listed: Mapping[tuple[str, str], int]) -> frozenset[tuple[Kind, str]]:
    """The kinds that were saved for some namespaces, each with a namespace for which it may not have been.

    An empty list does not name its namespace. So a kind is whole if it has as many lists as there are namespaces.
    """
    saved: dict[Kind, set[str]] = {POD: set()}
    lists: Counter[Kind] = Counter()
    for (api_version, name), count in listed.items():
        lists[_kind_named(api_version, name)] += count
        saved[_kind_named(api_version, name)] = set()
    for document in documents:
        if namespace := document["metadata"].get("namespace"):
            saved.setdefault(_kind_named(document["apiVersion"], document["kind"]), set()).add(namespace)
    namespaces = set[str]().union(*saved.values())
    whole = {kind for kind in saved if lists[kind] >= len(namespaces)}
    if not listed:  # As `kubectl get all` prints them.
        whole.update((POD, SERVICE, *WORKLOADS))
    return frozenset((kind, namespace) for kind in saved.keys() - whole for namespace in namespaces - saved[kind])


def _kind_named(api_version: str, name: str) -> Kind:
    return Kind(group_of(api_version), name, api_version.rpartition("/")[2], f"{name.lower()}s")


def _serve_kinds(cluster: MemoryCluster, documents: Sequence[Document]) -> None:
    """A kind that kdtui does not know is namespaced if any of its objects has a namespace."""
    # Only the first description of a kind counts, so objects with a namespace go first.
    for document in sorted(documents, key=_has_namespace, reverse=True):
        kind = _kind_named(document["apiVersion"], document["kind"])
        cluster.serve(dataclasses.replace(kind, namespaced=_has_namespace(document)))


def _has_namespace(document: Document) -> bool:
    return "namespace" in document["metadata"]


def _place(cluster: MemoryCluster, documents: Sequence[Document], namespace: str) -> dict[_Name, str]:
    """Gives each document a namespace and a UID if it lacks them, and returns the UIDs."""
    uids = {}
    for document in documents:
        metadata = document["metadata"]
        metadata["namespace"] = cluster.kind_of(document).scope(metadata.get("namespace") or namespace)
        name = (document["kind"], metadata["namespace"], metadata["name"])
        metadata["uid"] = metadata.get("uid") or "/".join(name)
        uids[name] = metadata["uid"]
    return uids


def _link_owners(document: Document, uids: dict[_Name, str]) -> set[str]:
    """Points each owner reference at the saved object of its name, if there is one. Returns the owners' UIDs."""
    metadata = document["metadata"]
    references = metadata.get("ownerReferences", [])
    for owner in references:
        name = (owner.get("kind", ""), metadata["namespace"], owner.get("name", ""))
        owner["uid"] = uids.get(name) or owner.get("uid") or "/".join(name)
    return {owner["uid"] for owner in references}


def _owners_of(document: Document) -> list[Ref]:
    metadata = document["metadata"]
    return [
        Ref(owner.get("apiVersion", ""), owner.get("kind", ""), metadata["namespace"], owner["name"], owner["uid"])
        for owner in metadata.get("ownerReferences", [])
        if owner.get("name")
    ]


def _validated(document: Document) -> Object:
    shape = _SHAPES.get((group_of(document["apiVersion"]), document["kind"]), Resource)
    try:
        return msgspec.json.decode(msgspec.json.encode(document), type=shape)
    except msgspec.ValidationError as error:
        raise InputError(f"{document['kind']}/{document['metadata']['name']} is malformed: {error}.") from None


def _top_level(owners: dict[Ref, set[str]]) -> list[Ref]:
    """Those whose owners were not saved, and one of each cycle, so that no object is left out."""
    children: dict[str, list[str]] = {}
    for ref, uids in owners.items():
        for uid in uids:
            children.setdefault(uid, []).append(ref.uid)
    saved = {ref.uid for ref in owners}

    def has_saved_owner(ref: Ref) -> bool:
        return not saved.isdisjoint(owners[ref])

    tops = []
    reached: set[str] = set()
    # Objects with no saved owner go first. Whatever they do not reach hangs from a cycle.
    for ref in sorted(owners, key=has_saved_owner):
        if ref.uid not in reached:
            tops.append(ref)
            _reach(ref.uid, children, reached)
    return tops


def _reach(top: str, children: dict[str, list[str]], reached: set[str]) -> None:
    """Adds the object and all below it to `reached`."""
    pending = [top]
    while pending:
        uid = pending.pop()
        if uid not in reached:
            reached.add(uid)
            pending += children.get(uid, ())


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return value


def latest_time(documents: Iterable[Document]) -> datetime | None:
    """Tells when objects were saved, from the objects alone, since a file's own time changes when it is copied.

    They were saved then or later. None for plain manifests, which have no times.
    """
    return max((time for document in documents for time in _times(document)), default=None)


def _times(value: object) -> Iterator[datetime]:
    if isinstance(value, list):
        for item in value:
            yield from _times(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _PAST and (time := parse_time(item)):
                yield time
            elif key not in _WRITTEN_BY_USERS and isinstance(item, list | dict):
                yield from _times(item)
