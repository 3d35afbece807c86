"""Makes an in-memory cluster of saved objects, for `--local`."""

from collections.abc import Sequence
from typing import Any

import msgspec

from kdtui.cluster.memory.cluster import MemoryCluster
from kdtui.model.errors import InputError
from kdtui.model.kinds import EVENT, POD, Kind, group_of
from kdtui.model.objects import ClusterEvent, Document, Object, Ref, Resource
from kdtui.model.pod import Pod

_Name = tuple[str, str, str]
_SHAPES: dict[Kind, type[Object]] = {POD: Pod, EVENT: ClusterEvent}


def restore(documents: Sequence[Document], namespace: str) -> tuple[MemoryCluster, list[Ref]]:
    """The cluster, and its top-level objects. `namespace` is for those that name none."""
    cluster, documents = MemoryCluster(), [_without_nulls(document) for document in documents]
    # A kind that kdtui does not know is namespaced if any of its objects says so.
    for document in sorted(documents, key=lambda it: "namespace" not in it["metadata"]):
        group, name = group_of(document["apiVersion"]), document["kind"]
        version = document["apiVersion"].rpartition("/")[2]
        kind = Kind(group, name, version, f"{name.lower()}s", namespaced="namespace" in document["metadata"])
        cluster.serve(kind)
    uids: dict[_Name, str] = {}
    for document in documents:
        metadata = document["metadata"]
        metadata["namespace"] = cluster.kind_of(document).scope(metadata.get("namespace") or namespace)
        name = (document["kind"], metadata["namespace"], metadata["name"])
        uids[name] = metadata["uid"] = metadata.get("uid") or "/".join(name)
    owners = {}
    for document in documents:
        kind = cluster.kind_of(document)
        subject = _validated(document, kind)
        listed = document["metadata"].get("ownerReferences", [])
        for owner in listed:
            name = (owner.get("kind", ""), subject.metadata.namespace, owner.get("name", ""))
            owner["uid"] = uids.get(name) or owner.get("uid") or "/".join(name)
        cluster.put(document)
        if kind.name != EVENT.name:
            owners[subject.ref(kind)] = {owner["uid"] for owner in listed}
    return cluster, _top_level(owners)


def _validated(document: Document, kind: Kind) -> Object:
    try:
        return msgspec.json.decode(msgspec.json.encode(document), type=_SHAPES.get(kind, Resource))
    except msgspec.ValidationError as error:
        raise InputError(f"{kind.name}/{document['metadata']['name']} is malformed: {error}.") from None


def _top_level(owners: dict[Ref, set[str]]) -> list[Ref]:
    """Those whose owners were not saved, and one of each cycle, so that no object is left out."""
    children: dict[str, list[str]] = {}
    for ref, uids in owners.items():
        for uid in uids:
            children.setdefault(uid, []).append(ref.uid)
    saved, reached, tops = {ref.uid for ref in owners}, set[str](), []
    for ref in sorted(owners, key=lambda ref: not saved.isdisjoint(owners[ref])):
        if ref.uid not in reached:
            tops.append(ref)
        stack = [ref.uid]
        while stack:
            if (uid := stack.pop()) not in reached:
                reached.add(uid)
                stack += children.get(uid, ())
    return tops


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
