"""Asks an API server which kinds it serves."""

import asyncio
from http import HTTPMethod

from kdtui.cluster.errors import ClusterError
from kdtui.cluster.kube.call import Call
from kdtui.cluster.kube.transport import Transport
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Ref, Wire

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
    return [
        Kind(
            group=group.metadata.name,
            name=resource.response_kind.kind if resource.response_kind else resource.kind,
            version=version.version,
            plural=resource.resource or resource.name,
            short_names=resource.short_names,
            namespaced=resource.namespaced or resource.scope == "Namespaced",
        )
        for group in await _groups(transport)
        for version in group.versions
        for resource in version.resources
        if "list" in (resource.verbs or ())
    ]


async def _groups(transport: Transport) -> list[_Group]:
    core = await _index(transport, "/api")
    others = await _index(transport, "/apis")
    if core.items or others.items:
        return [*core.items, *others.items]
    # A server without aggregated discovery names only its groups, and is asked for each one's resources.
    core_group = _Group(versions=(_Version("v1"),))
    return await asyncio.gather(*(_with_resources(transport, group) for group in (core_group, *others.groups)))


async def _index(transport: Transport, path: str) -> _Index:
    return await transport.fetch(Call(HTTPMethod.GET, "get", path, headers={"Accept": _AGGREGATED}), _Index)


async def _with_resources(transport: Transport, group: _Group) -> _Group:
    versions = []
    for version in group.versions:
        path = f"/apis/{group.name}/{version.version}" if group.name else "/api/v1"
        try:
            listed = await transport.fetch(Call(HTTPMethod.GET, "get", path), _Version)
        except ClusterError:
            continue  # One broken extension, often the metrics server, must not hide the other kinds.
        versions.append(_Version(version.version, listed.resources))
    return _Group(_Named(group.name), versions=tuple(versions))
