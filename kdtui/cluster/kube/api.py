"""The Cluster protocol over HTTP.

Responses are decoded straight into the model: the library's own classes cost a hundred times as much,
and its `Watch` hangs on a stall and spins on a 429.
"""

import asyncio
import random
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing
from datetime import timedelta
from http import HTTPMethod, HTTPStatus
from typing import TYPE_CHECKING, Generic, TypeVar

import aiohttp
import msgspec
from msgspec.json import decode
from msgspec.structs import replace

from kdtui.cluster.decoding import DECODE_ERRORS, decode_object
from kdtui.cluster.errors import Expired, Rejected
from kdtui.cluster.kube.api_kinds import served_kinds
from kdtui.cluster.kube.call import Call
from kdtui.cluster.kube.failures import ApiStatus
from kdtui.cluster.kube.streams import Streams, gathered, gathered_whole
from kdtui.cluster.kube.transport import Transport
from kdtui.cluster.protocol import Change, LogRequest, Page, Query, Right, Shell, ShellRequest, Tunnel, Written
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import POD, Kind
from kdtui.model.kubernetes.objects import MANAGER, Object, Ref, Wire
from kdtui.model.kubernetes.usage import POD_METRICS, PodMetrics
from kdtui.model.time import rfc3339

if TYPE_CHECKING:
    from kdtui.cluster.kube.tunnels.pool import TunnelPool

# Nothing in the API has a heartbeat. So watches are short, and one that overstays is dead. The next one takes over
# the connection, which is thus never idle for the minute after which a load balancer would close it.
_POD_WATCH_SECONDS = 10
_OTHER_WATCH_SECONDS = (30, 45)  # Chosen at random in this range, so that watches do not all end together.
_LEEWAY_SECONDS = 3
_STAGGER_SECONDS = 0.01  # Each followed log needs a TLS handshake, and a hundred at once would freeze the keys.
_REVIEW = Kind("authorization.k8s.io", "SelfSubjectAccessReview", "v1", "selfsubjectaccessreviews", namespaced=False)
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')  # RFC 7234's form.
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
        self._streams = Streams()
        self._tunnels: TunnelPool | None = None

    @property
    def clock_skew(self) -> timedelta:
        return self._transport.clock_skew

    @property
    def address(self) -> str:
        return self._transport.address

    async def kinds(self) -> Sequence[Kind]:
        return await served_kinds(self._transport)

    async def page(self, query: Query, token: str = "") -> Page:
        call = _reading("list", query, {"limit": str(query.page_size), "continue": token})
        async with self._transport.open(call) as response:
            raw = await response.read()
            position, items = _decode_list(raw, query.shape)
        return Page(items, self._version(position), position.more, raw)

    async def watch(self, query: Query, version: str) -> AsyncGenerator[Change]:
        epoch, _, resource_version = version.partition("/")
        seconds = _POD_WATCH_SECONDS if query.kind == POD else random.randint(*_OTHER_WATCH_SECONDS)
        params = {
            "watch": "true",
            "resourceVersion": resource_version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        call = replace(_reading("watch", query, params), patience=seconds + _LEEWAY_SECONDS)
        async with self._transport.open(call) as response:
            if epoch != str(self._transport.epoch):
                raise Expired("The context has changed.")
            change = Change(version)
            yield change
            try:
                async with aclosing(_lines(self._streams.chunks(response))) as lines:
                    async for line in lines:
                        change = self._change(call, query, line, change.version)
                        yield change
            except aiohttp.SocketTimeoutError:
                # An open pod watch is too short to be dropped for idling, so the network itself has changed, as after
                # sleep. Only the streams that have spoken since it was due to end are known to have survived.
                if query.kind == POD:
                    self._streams.cut_silent(_LEEWAY_SECONDS)
                raise

    async def read(self, query: Query, name: str) -> Document:
        return (await self._answer(_reading("get", query, {}, name))).document

    async def documents(self, query: Query) -> list[Document]:
        listed = await self._transport.fetch(_reading("list", query, {}), _List[Document])
        return listed.items or []

    async def metrics(self, namespace: str, pod: str) -> PodMetrics | None:
        """By a list, because a get would answer 404 both for a new pod and for a cluster with no metrics."""
        page = await self.page(Query(POD_METRICS, namespace, PodMetrics, fields=f"metadata.name={pod}"))
        return next((item for item in page.items if isinstance(item, PodMetrics) and item.metadata.name == pod), None)

    async def allows(self, right: Right) -> bool:
        attributes = {
            "verb": right.verb,
            "group": right.kind.group,
            "resource": right.kind.plural,
            "subresource": right.subresource,
            "namespace": right.namespace,
            "name": right.name,
        }
        review = {"apiVersion": _REVIEW.api_version, "kind": _REVIEW.name, "spec": {"resourceAttributes": attributes}}
        call = _sending(Call.to(HTTPMethod.POST, "create", _REVIEW, ""), "json", review, {})
        return bool((await self._answer(call)).document.get("status", {}).get("allowed"))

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
        if request.most_bytes:
            params["limitBytes"] = str(request.most_bytes)
        call = replace(Call.to(HTTPMethod.GET, "get", POD, request.namespace, request.pod, "log"), params=params)
        if request.follow:
            call = replace(call, patience=None)
            async with self._turnstile:
                await asyncio.sleep(_STAGGER_SECONDS)
        async with self._transport.open(call) as response:
            if response.status == HTTPStatus.NO_CONTENT:
                raise Rejected(f"Pod {request.pod} is not on a node yet.")
            yield b""
            async for chunk in gathered(self._streams.chunks(response)) if request.follow else gathered_whole(response):
                yield chunk

    def tunnel(self, namespace: str, pod: str, port: int) -> AbstractAsyncContextManager[Tunnel]:
        return self._tunnel_pool().tunnel(namespace, pod, port)

    async def stand_by(self, namespace: str, pod: str, port: int, ready: Callable[[], None]) -> None:
        await self._tunnel_pool().stand_by(namespace, pod, port, ready)

    def _tunnel_pool(self) -> "TunnelPool":
        from kdtui.cluster.kube.tunnels.pool import TunnelPool  # WebSockets would slow every launch.

        self._tunnels = self._tunnels or TunnelPool(self._transport)
        return self._tunnels

    async def apply(self, kind: Kind, document: Document, *, dry_run: bool, force: bool) -> Written:
        metadata = document["metadata"]
        call = Call.to(HTTPMethod.PATCH, "patch", kind, metadata.get("namespace", ""), metadata["name"])
        params = _write_options(MANAGER, dry_run=dry_run) | {"force": str(force).lower()}
        return await self._answer(_sending(call, "apply-patch+yaml", document, params))

    async def patch(
        self, kind: Kind, ref: Ref, change: Document, *, dry_run: bool, manager: str = MANAGER, subresource: str = ""
    ) -> Written:
        call = Call.to(HTTPMethod.PATCH, "patch", kind, ref.namespace, ref.name, subresource)
        return await self._answer(_sending(call, "merge-patch+json", change, _write_options(manager, dry_run=dry_run)))

    async def create(self, kind: Kind, document: Document, *, manager: str) -> Written:
        call = Call.to(HTTPMethod.POST, "create", kind, document["metadata"].get("namespace", ""))
        return await self._answer(_sending(call, "json", document, _write_options(manager, dry_run=False)))

    async def delete(self, kind: Kind, ref: Ref) -> None:
        call = Call.to(HTTPMethod.DELETE, "delete", kind, ref.namespace, ref.name)
        options = {"preconditions": {"uid": ref.uid}, "propagationPolicy": "Background"}
        await self._answer(_sending(call, "json", options, {}))

    def shell(self, request: ShellRequest) -> AbstractAsyncContextManager[Shell]:
        from kdtui.cluster.kube.shell import open_shell  # As for tunnels.

        return open_shell(self._transport, request)

    async def close(self) -> None:
        if self._tunnels:
            await self._tunnels.close()
        await self._transport.close()

    async def _answer(self, call: Call) -> Written:
        async with self._transport.open(call) as response:
            data = await response.read()
            decode(data, type=_Versioned)  # Callers rely on its metadata, so an answer with none must fail here.
            quoted = _WARNING.findall(", ".join(response.headers.getall("Warning", ())))
            return Written(decode(data, type=Document), tuple(re.sub(r"\\(.)", r"\1", text) for text in quoted))

    def _change(self, call: Call, query: Query, line: bytes, previous_version: str) -> Change:
        event = decode(line, type=_WatchEvent)
        if event.type == "ERROR":
            raise self._transport.refusal(call, decode(event.object, type=ApiStatus))
        try:
            version = self._version(decode(event.object, type=_Versioned).metadata)
        except DECODE_ERRORS:
            version = previous_version
        if event.type == "BOOKMARK":
            return Change(version)
        return Change(version, decode_object(event.object, query.shape), event.type == "DELETED", event.object)

    def _version(self, position: _Position) -> str:
        """Another cluster would meet this one's versions with silence, so they carry the epoch."""
        return f"{self._transport.epoch}/{position.resource_version}"


def _reading(verb: str, query: Query, params: dict[str, str], name: str = "") -> Call:
    """A call to get, list or watch."""
    accept = "application/json"
    if query.is_metadata_only:
        form = "PartialObjectMetadataList" if verb == "list" else "PartialObjectMetadata"
        accept += f";as={form};g=meta.k8s.io;v=v1"
    if query.fields and not name:
        params = params | {"fieldSelector": query.fields}
    if query.labels and not name:
        params = params | {"labelSelector": query.labels}
    call = Call.to(HTTPMethod.GET, verb, query.kind, query.namespace, name)
    return replace(call, params=params, headers={"Accept": accept})


def _write_options(manager: str, *, dry_run: bool) -> dict[str, str]:
    options = {"fieldManager": manager, "fieldValidation": "Strict"}
    return options | {"dryRun": "All"} if dry_run else options


def _sending(call: Call, form: str, body: Document, params: dict[str, str]) -> Call:
    return replace(
        call,
        params=params,
        headers={"Content-Type": f"application/{form}"},
        body=msgspec.json.encode(body),
        patience=60,  # Admission webhooks take their time.
    )


def _decode_list(data: bytes, shape: type[Object]) -> tuple[_Position, Sequence[Object]]:
    """In one pass if every item has the shape. Otherwise item by item, which is slower."""
    try:
        whole = decode(data, type=_List[shape])  # type: ignore[valid-type]
    except DECODE_ERRORS:
        undecoded = decode(data, type=_List[msgspec.Raw])
        return undecoded.metadata, [decode_object(item, shape) for item in undecoded.items or ()]
    return whole.metadata, whole.items or ()


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncGenerator[bytes]:
    """aiohttp's own line reader gives up on a large object."""
    unfinished = b""
    async for chunk in chunks:
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            if line:
                yield line
