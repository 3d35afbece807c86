"""One set of connections to an API server, made by kubernetes-asyncio from a context's settings."""

import os
import ssl
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote, urlsplit
from weakref import WeakSet

import aiohttp
from kubernetes_asyncio.client.api_client import ApiClient
from kubernetes_asyncio.client.configuration import Configuration

from kdtui import __version__
from kdtui.cluster.errors import Misconfigured
from kdtui.cluster.kube.credentials import Identity, certificate_authority
from kdtui.cluster.kube.kubeconfig import Access, User
from kdtui.cluster.kube.proxy import proxy_for

_SOCKS = ("socks5", "socks5h")
_READ_BUFFER = 2**17  # The library's 2 MiB, times a hundred slow log streams, is too much.


class Pool:
    def __init__(self, access: Access, identity: Identity) -> None:
        self.certificate = identity.certificate
        self._access = access
        self._client = _client(access, identity)
        self._session: aiohttp.ClientSession = self._client.rest_client.pool_manager
        self._proxy: str | None = self._client.configuration.proxy
        if self._proxy and urlsplit(self._proxy).scheme in _SOCKS:
            from kdtui.cluster.kube.socks import through_socks  # Few need it, and it would slow every launch.

            self._session, self._proxy = through_socks(self._proxy, self._session), None
        self._responses: WeakSet[aiohttp.ClientResponse] = WeakSet()

    async def request(
        self, method: str, path: str, identity: Identity, headers: dict[str, str], **options: Any
    ) -> aiohttp.ClientResponse:
        """The library's own call hides errors in raw responses, so this uses its session directly."""
        response = await self._session.request(
            method, allow_redirects=False, read_bufsize=_READ_BUFFER, **self._route(path, identity, headers), **options
        )
        self._responses.add(response)
        return response

    async def upgrade(
        self, path: str, identity: Identity, protocols: Sequence[str], params: Mapping[str, str]
    ) -> aiohttp.ClientWebSocketResponse:
        """The library's WebSocket client ignores the proxy and the server name."""
        socket: aiohttp.ClientWebSocketResponse = await self._session.ws_connect(
            **self._route(path, identity, {}),
            params=params,
            protocols=protocols,
            max_msg_size=0,
            timeout=aiohttp.ClientWSTimeout(ws_close=2),
        )
        return socket

    async def close(self) -> None:
        for response in list(self._responses):
            response.close()  # Closing the session alone would leave their readers waiting for ever.
        await self._session.close()
        await self._client.close()

    def _route(self, path: str, identity: Identity, headers: dict[str, str]) -> dict[str, Any]:
        settings = self._client.configuration
        pairs = [("User-Agent", f"kdtui/{__version__}"), *headers.items(), *_impersonation(self._access.user)]
        if identity.authorization:
            pairs.append(("Authorization", identity.authorization))
        return {
            "url": f"{settings.host}{path}",
            "headers": pairs,
            "proxy": self._proxy,
            "server_hostname": settings.tls_server_name,
        }


def _client(access: Access, identity: Identity) -> ApiClient:
    server, name = access.server, access.context.name
    authority = certificate_authority(access)
    if authority and server.insecure_skip_tls_verify:
        raise Misconfigured(f"Context {name} sets both a certificate authority and insecure-skip-tls-verify.")
    if b"ENCRYPTED" in identity.key:
        raise Misconfigured(f"The client key of context {name} has a passphrase, which is not supported.")
    host = server.server.rstrip("/")
    host = host if "://" in host else f"http://{host}"
    settings = Configuration(host=host)
    settings.verify_ssl = not server.insecure_skip_tls_verify
    settings.disable_strict_ssl_verification = True  # Python 3.13 asks more of a certificate than Go.
    settings.tls_server_name = server.tls_server_name or None
    settings.connection_pool_maxsize = 0  # Every stream holds a connection; the 101st must not wait.
    settings.trust_env = False  # Or ~/.netrc would clash with the token.
    settings.proxy = server.proxy_url or proxy_for(host, os.environ) or None
    scheme = urlsplit(settings.proxy).scheme if settings.proxy else "http"
    if scheme not in ("http", "https", *_SOCKS):
        raise Misconfigured(f'Context {name} uses a "{scheme}" proxy. Only http, https and socks5 are supported.')
    if scheme in _SOCKS and server.tls_server_name:
        raise Misconfigured(f"Context {name} sets tls-server-name behind a SOCKS proxy, which is not supported.")
    # Python's TLS reads only files. These exist until the client has loaded them.
    with TemporaryDirectory(prefix="kdtui-") as folder:
        settings.ssl_ca_cert = _saved(Path(folder, "authority"), authority)
        settings.cert_file = _saved(Path(folder, "certificate"), identity.certificate)
        settings.key_file = _saved(Path(folder, "key"), identity.key)
        try:
            return ApiClient(settings)
        except ssl.SSLError as error:
            problem = error.reason or "not PEM"
            raise Misconfigured(f"The certificates of context {name} cannot be used ({problem}).") from None


def _saved(path: Path, content: bytes) -> str | None:
    if not content:
        return None
    path.write_bytes(content)
    return str(path)


def _impersonation(user: User) -> list[tuple[str, str]]:
    """The library ignores these settings, and would act with the base user's rights."""
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return [(name, value) for name, value in headers if value]
