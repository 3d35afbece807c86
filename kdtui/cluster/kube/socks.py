"""Connections through a SOCKS proxy, to which kubernetes-asyncio would send an HTTP CONNECT."""

from typing import Any

import aiohttp
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError

from kdtui.cluster.kube.proxy import ProxyFailure


class _Connector(ProxyConnector):
    async def connect(self, *arguments: Any, **options: Any) -> aiohttp.connector.Connection:
        try:
            return await super().connect(*arguments, **options)
        except (ProxyConnectionError, ProxyTimeoutError):
            raise ProxyFailure("its proxy does not answer") from None
        except ProxyError:
            raise ProxyFailure("its proxy refused the connection") from None


def through_socks(proxy: str) -> aiohttp.ClientSession:
    connector = _Connector.from_url(proxy.replace("socks5h:", "socks5:", 1), rdns=True, limit=0)
    return aiohttp.ClientSession(connector=connector)
