"""The Cluster protocol over HTTP.

Responses are decoded straight into the model: the library's own classes cost a hundred times as much,
and its `Watch` hangs on a stall and spins on a 429.
"""

import asyncio
import random
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import Generic, TypeVar

import aiohttp
import msgspec
from msgspec.json import decode
from msgspec.structs import replace

from kdtui.cluster.errors import Expired, Rejected, Unreachable
from kdtui.cluster.kube.api_kinds import served_kinds
from kdtui.cluster.kube.transport import ApiStatus, Call, Transport
from kdtui.cluster.kube.tunnel import PROTOCOLS, open_tunnel
from kdtui.cluster.protocol import PAGE_SIZE, Change, LogRequest, Page, Query, Tunnel
from kdtui.model.kinds import POD, Kind
from kdtui.model.objects import Document, Object, Wire
from kdtui.model.time import rfc3339

# Nothing in the API has a heartbeat. So pod watches are short, and one that overstays reveals a stall.
_POD_WATCH_SECONDS = 10
_LEEWAY_SECONDS = 3
_LARGE_CHUNK = 2**16
_GATHER_SECONDS = 0.03
_STAGGER_SECONDS = 0.01  # Each followed log needs a TLS handshake, and a hundred at once would freeze the keys.
_T = TypeVar("_T")


class _Position(Wire, frozen=True):
    resource_version: str = ""
    more: str = msgspec.field(default="", name="continue")


class _Versioned(Wire, frozen=True):
    metadata: _Position


class _List(_Versioned, Generic[_T], frozen=True):
    items: list[_T] | None = None


class _WatchEvent(Wire, frozen=True):
    type: str
    object: msgspec.Raw


class ApiCluster:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._turnstile = asyncio.Lock()

    async def kinds(self) -> Sequence[Kind]:
        return await served_kinds(self._transport)

    async def page(self, query: Query, token: str = "") -> Page:
        call = _call("list", query, "PartialObjectMetadataList", {"limit": str(PAGE_SIZE), "continue": token})
        async with self._transport.open(call) as response:
            found = decode(await response.read(), type=_List[query.shape])  # type: ignore[name-defined]
        return Page(found.items or (), self._version(found.metadata), found.metadata.more)

    async def watch(self, query: Query, version: str) -> AsyncGenerator[Change]:
        epoch, _, position = version.partition("/")
        seconds = _POD_WATCH_SECONDS if query.kind == POD else random.randint(300, 600)
        params = {"watch": "true", "resourceVersion": position, "allowWatchBookmarks": "true"}
        call = _call("watch", query, "PartialObjectMetadata", {**params, "timeoutSeconds": str(seconds)})
        try:
            async with self._transport.open(replace(call, patience=seconds + _LEEWAY_SECONDS)) as response:
                if epoch != str(self._transport.epoch):
                    raise Expired("The context has changed.")
                yield Change(version)
                async with aclosing(_lines(response)) as lines:
                    async for line in lines:
                        yield self._change(call, query, line)
        except Unreachable as error:
            if error.silent_for:  # What stalled this connection has stalled the others.
                await self._transport.drop_connections()
            raise

    async def read(self, query: Query, name: str) -> Document:
        async with self._transport.open(_call("get", query, "PartialObjectMetadata", {}, name)) as response:
            return decode(await response.read(), type=Document)

    async def logs(self, request: LogRequest) -> AsyncGenerator[bytes]:
        params = {
            "container": request.container,
            "timestamps": "true",
            "follow": str(request.follow).lower(),
            "previous": str(request.previous).lower(),
        }
        if request.since:
            params["sinceTime"] = rfc3339(request.since.replace(microsecond=0))
        if request.tail is not None:
            params["tailLines"] = str(request.tail)
        call = replace(Call.to("get", POD, request.namespace, request.pod, "log"), params=params)
        if request.follow:
            call = replace(call, patience=None)
            async with self._turnstile:
                await asyncio.sleep(_STAGGER_SECONDS)
        async with self._transport.open(call) as response:
            if response.status == 204:
                raise Rejected(f"Pod {request.pod} is not on a node yet.")
            yield b""
            async for chunk in response.content.iter_any():
                yield chunk
                if len(chunk) < _LARGE_CHUNK:  # The kubelet flushes every line, and a batch costs as much as a hundred.
                    await asyncio.sleep(_GATHER_SECONDS)

    @asynccontextmanager
    async def tunnel(self, namespace: str, pod: str, port: int) -> AsyncIterator[Tunnel]:
        call = replace(Call.to("get", POD, namespace, pod, "portforward"), params={"ports": str(port)})
        async with self._transport.upgrade(call, list(PROTOCOLS)) as socket:
            yield await open_tunnel(socket, port)

    async def apply(self, kind: Kind, document: Document, *, dry_run: bool, force: bool) -> Document:
        metadata = document["metadata"]
        params = {"fieldManager": "kdtui", "fieldValidation": "Strict", "force": str(force).lower()}
        call = replace(
            Call.to("patch", kind, metadata.get("namespace", ""), metadata["name"]),
            params=params | ({"dryRun": "All"} if dry_run else {}),
            headers={"Content-Type": "application/apply-patch+yaml"},
            body=msgspec.json.encode(document),
            patience=60,  # Admission webhooks take their time.
        )
        async with self._transport.open(call) as response:
            return decode(await response.read(), type=Document)

    async def close(self) -> None:
        await self._transport.drop_connections()

    def _change(self, call: Call, query: Query, line: bytes) -> Change:
        event = decode(line, type=_WatchEvent)
        if event.type == "ERROR":
            raise self._transport.failure(call, decode(event.object, type=ApiStatus))
        version = self._version(decode(event.object, type=_Versioned).metadata)
        if event.type == "BOOKMARK":
            return Change(version)
        return Change(version, decode(event.object, type=query.shape), deleted=event.type == "DELETED")

    def _version(self, position: _Position) -> str:
        """Another cluster would meet this one's versions with silence, so they carry the epoch."""
        return f"{self._transport.epoch}/{position.resource_version}"


def _call(verb: str, query: Query, metadata_form: str, params: dict[str, str], name: str = "") -> Call:
    accept = f"application/json;as={metadata_form};g=meta.k8s.io;v=v1" if query.shape is Object else "application/json"
    if query.warnings_only:
        params["fieldSelector"] = "type=Warning"
    return replace(Call.to(verb, query.kind, query.namespace, name), params=params, headers={"Accept": accept})


async def _lines(response: aiohttp.ClientResponse) -> AsyncGenerator[bytes]:
    """aiohttp's own line reader gives up on a large object."""
    rest = b""
    async for chunk in response.content.iter_any():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in filter(None, lines):
            yield line
