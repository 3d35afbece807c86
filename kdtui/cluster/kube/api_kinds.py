"""Asks an API server which kinds it serves."""

import asyncio

import msgspec

from kdtui.cluster.errors import ClusterError
from kdtui.cluster.kube.transport import Call, Transport
from kdtui.model.kinds import Kind
from kdtui.model.objects import Ref, Wire

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"


class _Named(Wire, frozen=True):
    name: str = ""


class _Resource(Wire, frozen=True):
    """Aggregated discovery and the older, per-group form name the same things differently."""

    resource: str = ""
    name: str = ""
    response_kind: Ref | None = None
    kind: str = ""
    scope: str = ""
    namespaced: bool = False
    short_names: tuple[str, ...] = ()
    verbs: tuple[str, ...] | None = None


class _Version(Wire, frozen=True):
    version: str = ""
    resources: tuple[_Resource, ...] = ()


class _Group(Wire, frozen=True):
    metadata: _Named = _Named()
    name: str = ""
    versions: tuple[_Version, ...] = ()  # The preferred one first.


class _Index(Wire, frozen=True):
    items: tuple[_Group, ...] = ()
    groups: tuple[_Group, ...] = ()  # Before Kubernetes 1.30, with no resources.


async def served_kinds(transport: Transport) -> list[Kind]:
    core, others = [await _index(transport, path) for path in ("/api", "/apis")]
    groups = [*core.items, *others.items]
    if not groups:
        listed = [_Group(versions=(_Version("v1"),)), *others.groups]
        groups = await asyncio.gather(*(_filled(transport, group) for group in listed))
    return [
        Kind(
            group.metadata.name,
            it.response_kind.kind if it.response_kind else it.kind,
            version.version,
            it.resource or it.name,
            it.short_names,
            namespaced=it.namespaced or it.scope == "Namespaced",
        )
        for group in groups
        for version in group.versions
        for it in version.resources
        if "list" in (it.verbs or ())
    ]


async def _index(transport: Transport, path: str) -> _Index:
    call = Call("get", path, headers={"Accept": _AGGREGATED})
    with transport.translated(call):
        return msgspec.json.decode(await transport.fetch(call), type=_Index)


async def _filled(transport: Transport, group: _Group) -> _Group:
    versions = []
    for version in group.versions:
        call = Call("get", f"/apis/{group.name}/{version.version}" if group.name else "/api/v1")
        try:
            listed = msgspec.json.decode(await transport.fetch(call), type=_Version)
        except (ClusterError, msgspec.DecodeError):
            continue  # One broken extension, often the metrics server, must not hide the other kinds.
        versions.append(_Version(version.version, listed.resources))
    return _Group(_Named(group.name), versions=tuple(versions))
