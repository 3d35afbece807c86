"""Authenticated requests to one context, with every failure turned into a `ClusterError`."""

import asyncio
import logging
import os
import re
import ssl
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from urllib.parse import quote

import aiohttp
import msgspec
from msgspec import Struct, field

from kdtui.cluster import errors
from kdtui.cluster.kube.credentials import Credentials, Identity
from kdtui.cluster.kube.kubeconfig import Access
from kdtui.cluster.kube.pool import Pool
from kdtui.cluster.kube.proxy import ProxyFailure
from kdtui.cluster.protocol import Console
from kdtui.model.kinds import Kind
from kdtui.model.time import Clock

_CONNECT_SECONDS = 6
log = logging.getLogger(__name__)


class Call(Struct, frozen=True):
    """A request, in the terms of a role."""

    verb: str
    path: str
    resource: str = "the API's list of kinds"
    namespace: str = ""
    params: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    patience: float | None = 30  # Seconds of silence to bear.

    @classmethod
    def to(cls, verb: str, kind: Kind, namespace: str, name: str = "", subresource: str = "") -> "Call":
        scope = ("namespaces", namespace) if namespace and kind.namespaced else ()
        parts = (*scope, kind.plural, *filter(None, (name, subresource)))
        if {".", ".."} & {*parts}:
            raise errors.Rejected(f'"{name}" in "{namespace}" cannot name an object.')
        root = f"/apis/{quote(kind.group)}" if kind.group else "/api"
        path = "/".join([root, *(quote(part, safe="") for part in (kind.version, *parts))])
        resource = kind.plural + (f".{kind.group}" if kind.group else "") + (subresource and f"/{subresource}")
        return cls(verb, path, resource, namespace if scope else "")


class ApiStatus(Struct):
    code: int = 0
    message: str = ""


class Transport:
    def __init__(self, access: Callable[[], Access], console: Console, clock: Clock) -> None:
        self._latest_access, self._console, self._clock = access, console, clock
        self._access = access()
        self._credentials = Credentials(self._access, console, clock)
        self._pools: list[Pool] = []
        self.epoch = 0  # Rises when the context's entry changes: it may now be another cluster.

    @asynccontextmanager
    async def open(self, call: Call) -> AsyncIterator[aiohttp.ClientResponse]:
        """A successful response. Failures while reading it are translated too."""
        with self.translated(call):
            identity = await self._identify()
            response = await self._send(call, identity)
            if response.status == 401 and (fresh := await self._credentials.current(identity)) is not identity:
                response.close()
                response = await self._send(call, fresh)
            async with response:
                if response.status >= 300:
                    raise await self._refusal(call, response)
                yield response

    @asynccontextmanager
    async def upgrade(self, call: Call, protocols: Sequence[str]) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        with self.translated(call):
            identity = await self._identify()
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    socket = await self._pool_for(identity).upgrade(call.path, identity, protocols, call.params)
            except aiohttp.WSServerHandshakeError as error:
                await self.fetch(call)  # aiohttp drops the reason. A plain request gets it, and renews a token.
                raise self.failure(call, ApiStatus(error.status)) from None
        try:
            yield socket
        finally:
            await socket.close()

    async def fetch(self, call: Call) -> bytes:
        async with self.open(call) as response:
            return await response.read()

    async def drop_connections(self) -> None:
        """Every open stream fails, and its retry gets a new connection."""
        pools, self._pools = self._pools, []
        for pool in pools:
            await pool.close()

    def failure(self, call: Call, status: ApiStatus, retry_after: str = "") -> errors.ClusterError:
        context = self._access.context.name
        match status.code:
            case 401:
                return errors.Unauthorized(
                    f"Authentication failed for context {context}: the server refused its credentials. Log in again."
                )
            case 403 if not status.message or f'cannot {call.verb} resource "' in status.message:
                return errors.forbidden(call.verb, call.resource, call.namespace, context)
            case 403:
                return errors.Forbidden(f"Context {context} is forbidden: {status.message}")
            case 404:
                return errors.NotFound(status.message or f"The server of context {context} has no {call.resource}.")
            case 410:
                return errors.Expired(status.message)
            case 429:
                seconds = min(int(retry_after), 60) if re.fullmatch(r"[0-9]{1,9}", retry_after) else 1
                return errors.Throttled(f"The server of context {context} is overloaded.", retry_after=seconds)
            case 409:
                return errors.Conflict(status.message)
            # A manifest that breaks its schema gets a 500.
            case code if (400 <= code < 500 and status.message) or "typed patch object" in status.message:
                return errors.Rejected(status.message)
        return errors.Unreachable(f"The server of context {context} answered {status.code}. {status.message}".strip())

    @contextmanager
    def translated(self, call: Call) -> Iterator[None]:
        try:
            yield
        except aiohttp.SocketTimeoutError:
            raise self._unreachable("it stopped answering", call.patience or 0) from None
        except (aiohttp.ClientError, OSError, EOFError) as error:
            raise self._unreachable(_cause(error)) from None
        except msgspec.DecodeError:
            raise self._unreachable("its answer is not that of a Kubernetes API server") from None

    async def _identify(self) -> Identity:
        if (access := self._latest_access()) != self._access:
            self._access, self._credentials = access, Credentials(access, self._console, self._clock)
            self.epoch += 1
            await self.drop_connections()
        return await self._credentials.current()

    def _pool_for(self, identity: Identity) -> Pool:
        """A renewed certificate needs new connections. Streams that are open go on over the old ones."""
        if not self._pools or self._pools[-1].certificate != identity.certificate:
            try:
                self._pools.append(Pool(self._access, identity))
            except ValueError:
                raise self._unreachable("its address, or its proxy's, is not a URL") from None
        return self._pools[-1]

    async def _send(self, call: Call, identity: Identity) -> aiohttp.ClientResponse:
        timeout = aiohttp.ClientTimeout(total=None, connect=_CONNECT_SECONDS, sock_read=call.patience)
        method = "PATCH" if call.body else "GET"
        response = await self._pool_for(identity).request(
            method, call.path, identity, dict(call.headers), params=call.params, data=call.body, timeout=timeout
        )
        log.debug("%s %s %s: %d", self._access.context.name, call.verb, call.path, response.status)
        return response

    async def _refusal(self, call: Call, response: aiohttp.ClientResponse) -> errors.ClusterError:
        try:
            message = msgspec.json.decode(await response.read(), type=ApiStatus).message
        except msgspec.DecodeError:
            message = ""  # A proxy's page, or a 429 in plain text.
        return self.failure(call, ApiStatus(response.status, message), response.headers.get("Retry-After", ""))

    def _unreachable(self, cause: str, silent_for: float = 0) -> errors.Unreachable:
        address = re.sub(r"//.*@", "//", self._access.server.server)
        is_setting = any(word in cause for word in ("certificate", "TLS", "URL", "Kubernetes"))
        advice = "its entry in the kubeconfig" if is_setting else "the network or VPN, or pick another with --context"
        return errors.Unreachable(
            f"Context {self._access.context.name} is unreachable at {address}: {cause}. Check {advice}.",
            silent_for=silent_for,
        )


def _cause(error: Exception) -> str:
    """In few words. Never the error's own text, which can quote a URL with a password in it."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            detail = getattr(error.certificate_error, "verify_message", "").rstrip(".")
            return f"its certificate is not trusted ({detail})"
        case aiohttp.ClientSSLError():
            return "the TLS handshake failed"
        case aiohttp.ClientConnectorDNSError():
            return f"the name {error.host} does not resolve"
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered {error.status}"
        case aiohttp.ClientProxyConnectionError():
            return "its proxy does not answer"
        case ProxyFailure():
            return str(error)
        case ssl.SSLCertVerificationError():
            return f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
        case aiohttp.InvalidURL():
            return "the address is not a URL"
        case TimeoutError():
            return "the connection timed out"
        case aiohttp.ClientConnectorError() if error.errno:
            return os.strerror(error.errno).lower()
    return "the connection was cut"
