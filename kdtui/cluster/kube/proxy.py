"""Chooses a server's proxy by Go's rules. aiohttp's own ignore CIDRs and would proxy loopback."""

from collections.abc import Mapping
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

import aiohttp


class ProxyFailure(aiohttp.ClientError):
    """Its text names no address or password. It is no `OSError`, which aiohttp would replace with its own."""


def proxy_for(server: str, environment: Mapping[str, str]) -> str:
    """The proxy's URL, or nothing for a direct connection."""

    def setting(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name, "")

    url = urlsplit(server)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    address = _address(host)
    if host == "localhost" or (address and address.is_loopback):
        return ""
    if any(_exempts(entry.strip().lower(), host, port) for entry in setting("no_proxy").split(",")):
        return ""
    proxy = setting(f"{url.scheme}_proxy")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _exempts(entry: str, host: str, port: int) -> bool:
    entry = entry.removesuffix(f":{port}").strip("[]")
    if entry == "*":
        return True
    if address := _address(host):
        try:
            return address in ip_network(entry, strict=False)
        except ValueError:
            return False
    domain = entry.removeprefix("*")
    return bool(domain) and (host == domain or host.endswith(f".{domain.removeprefix('.')}"))


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
