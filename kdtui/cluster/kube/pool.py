"""A context's pools of connections, with the TLS and TCP settings of each."""

import os
import socket
import ssl
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit
from weakref import WeakSet

import aiohttp
from kubernetes_asyncio.client.configuration import Configuration
from kubernetes_asyncio.client.rest import RESTClientObject

from kdtui import __version__
from kdtui.cluster.errors import Misconfigured, Unreachable
from kdtui.cluster.kube.call import BadAddress, Call, base_url
from kdtui.cluster.kube.credentials import Identity, certificate_authority, impersonation_headers
from kdtui.cluster.kube.kubeconfig import Access
from kdtui.cluster.kube.proxy import proxy_for
from kdtui.cluster.kube.shortage import raise_if_shortage

_TIMINGS = {
    "TCP_KEEPIDLE": 30,  # Seconds of silence before the first probe, as in client-go.
    "TCP_KEEPALIVE": 30,  # macOS's name for the same.
    "TCP_KEEPINTVL": 5,
    "TCP_KEEPCNT": 4,
}
CONNECT_SECONDS = 6
_SOCKS = ("socks5", "socks5h")
_READ_BUFFER = 2**17  # The library's 2 MiB, times a hundred slow log streams, is too much.


def keep_alive(connection: socket.socket | None) -> None:
    """TCP keep-alive, so that a NAT remembers a silent stream, and the kernel ends one whose path is gone.

    None is a connection that has already ended.
    """
    if connection is None:
        return
    with suppress(OSError):  # It has just ended, and its reader will say so.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _TIMINGS.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def _system_trust(certificate_file: str | None, key_file: str | None) -> ssl.SSLContext | None:
    """Trusts the system's authorities, as kubectl does if the kubeconfig names none. None if OpenSSL already does."""
    # On Linux, the system's store is most often OpenSSL's file, which truststore would read for each connection.
    if sys.platform == "linux" and ssl.get_default_verify_paths().cafile:
        return None
    import truststore  # Few need it, and it would slow every launch.

    tls = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if certificate_file:
        tls.load_cert_chain(certificate_file, key_file)
    return tls


class Pool:
    def __init__(self, access: Access, identity: Identity) -> None:
        self.certificate = identity.certificate
        self._url = base_url(access.server.server)
        self._server_name = access.server.tls_server_name or None
        self._headers = [("User-Agent", f"kdtui/{__version__}"), *impersonation_headers(access)]
        self._responses: WeakSet[aiohttp.ClientResponse] = WeakSet()
        proxy = _proxy(access, self._url)
        self._client, self._tls = _client(access, identity)
        self._session: aiohttp.ClientSession = self._client.pool_manager
        self._http_proxy = proxy or None
        if urlsplit(proxy).scheme in _SOCKS:
            from kdtui.cluster.kube.socks import through_socks  # Few need it, and it would slow every launch.

            self._session = through_socks(proxy)
            self._http_proxy = None

    async def request(self, call: Call, identity: Identity) -> aiohttp.ClientResponse:
        """The library's own call hides errors in raw responses, so this uses its session directly."""
        headers = [*self._headers, *call.headers.items()]
        if identity.authorization:
            headers.append(("Authorization", identity.authorization))
        response = await self._session.request(
            call.method.value,
            f"{self._url}{call.path}",
            params=call.params,
            headers=headers,
            data=call.body,
            timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS, sock_read=call.patience),
            allow_redirects=False,
            read_bufsize=_READ_BUFFER,
            proxy=self._http_proxy,
            ssl=self._tls,
            server_hostname=self._server_name,
        )
        self._responses.add(response)
        if response.connection and response.connection.transport:  # A short answer is already whole.
            keep_alive(response.connection.transport.get_extra_info("socket"))
        return response

    async def close(self) -> None:
        for response in list(self._responses):
            response.close()  # Closing the session alone would leave their readers waiting for ever.
        await self._session.close()
        await self._client.close()


def _proxy(access: Access, server_url: str) -> str:
    """The proxy's URL, or nothing for a direct connection."""
    name = access.context.name
    proxy = access.server.proxy_url or proxy_for(server_url, os.environ)
    if not proxy:
        return ""
    try:
        url = urlsplit(proxy)
        port = url.port
    except ValueError:
        raise BadAddress from None
    if url.scheme not in ("http", "https", *_SOCKS):
        raise Misconfigured(f'Context {name} uses a "{url.scheme}" proxy. Only http, https and socks5 are supported.')
    is_socks = url.scheme in _SOCKS
    if is_socks and access.server.tls_server_name:
        raise Misconfigured(f"Context {name} sets tls-server-name behind a SOCKS proxy, which is not supported.")
    if is_socks and not (url.hostname and port):
        raise BadAddress
    return proxy


def _client(access: Access, identity: Identity) -> tuple[RESTClientObject, ssl.SSLContext]:
    name = access.context.name
    skips_verification = access.server.insecure_skip_tls_verify
    authority = certificate_authority(access)
    if authority and skips_verification:
        raise Misconfigured(f"Context {name} sets both a certificate authority and insecure-skip-tls-verify.")
    if b"ENCRYPTED" in identity.key:  # OpenSSL would ask for the passphrase on the terminal.
        raise Misconfigured(f"The client key of context {name} has a passphrase, which is not supported.")
    settings = Configuration()
    settings.verify_ssl = not skips_verification
    settings.disable_strict_ssl_verification = True  # Python 3.13 asks more of a certificate than Go.
    settings.connection_pool_maxsize = 0  # Every stream holds a connection; the 101st must not wait.
    settings.trust_env = False  # Or ~/.netrc would clash with the token.
    # The library reads certificates only from files. These exist until it has loaded them.
    with ExitStack() as files:
        settings.ssl_ca_cert = files.enter_context(_as_file(authority))
        settings.cert_file = files.enter_context(_as_file(identity.certificate))
        settings.key_file = files.enter_context(_as_file(identity.key))
        try:
            system_tls = (
                None if authority or skips_verification else _system_trust(settings.cert_file, settings.key_file)
            )
            client = RESTClientObject(settings)
        except ssl.SSLError as error:
            problem = error.reason or "not PEM"
            raise Misconfigured(f"The certificates of context {name} cannot be used ({problem}).") from None
    tls = system_tls or client.pool_manager.connector._ssl  # type: ignore[union-attr]  # Only here.
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # As in Go, an intermediate authority needs no root above it.
    return client, tls


@contextmanager
def _as_file(content: bytes) -> Iterator[str | None]:
    """The path of a private file with this content, if there is any. Removing the file needs no descriptor."""
    if not content:
        yield None
        return
    with ExitStack() as cleanup:
        try:
            descriptor, path = tempfile.mkstemp(prefix="kdtui-")
            cleanup.callback(Path(path).unlink, missing_ok=True)
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
        except OSError as error:
            raise_if_shortage(error)
            raise Unreachable(
                f"Cannot write a certificate to this machine's temporary folder ({error.strerror}). "
                "Make room there, or set TMPDIR to another folder."
            ) from None
        yield path


class Pools:
    """A renewed certificate, or a timeout, needs new connections. Open streams go on over the old ones."""

    def __init__(self) -> None:
        self._current: Pool | None = None
        self._leases: dict[Pool, int] = {}  # Every open pool, with how many requests and tunnels are using it.

    @asynccontextmanager
    async def lease(self, access: Access, identity: Identity) -> AsyncIterator[Pool]:
        if self._current is None or self._current.certificate != identity.certificate:
            self._current = Pool(access, identity)
            self._leases[self._current] = 0
        pool = self._current
        self._leases[pool] += 1
        try:
            yield pool
        except TimeoutError:
            # The pool's idle connections may be dead too, and the retry must not get one. What is in use goes on.
            if pool is self._current:
                self._current = None
            raise
        finally:
            if pool in self._leases:  # It is not, if `close` came first.
                self._leases[pool] -= 1
            unused = [other for other, leases in self._leases.items() if not leases and other is not self._current]
            await self._close(unused)

    async def close(self) -> None:
        """Whatever is using a pool fails. The next lease opens a new one."""
        self._current = None
        await self._close(list(self._leases))

    async def _close(self, pools: list[Pool]) -> None:
        for pool in pools:
            if pool in self._leases:  # Another task may have closed it while this one waited.
                del self._leases[pool]
                await pool.close()
