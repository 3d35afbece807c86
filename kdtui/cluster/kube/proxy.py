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
    host = url.hostname or ""
    default_port = 443 if url.scheme == "https" else 80
    port = url.port or default_port
    address = _address(host)
    is_loopback = address.is_loopback if address else host == "localhost"
    if is_loopback:
        return ""
    exemptions = [entry.strip().lower() for entry in setting("no_proxy").split(",")]
    if any(_exempts(entry, host, port) for entry in exemptions):
        return ""
    proxy = setting(f"{url.scheme}_proxy")
    if proxy and "://" not in proxy:
        return f"http://{proxy}"
    return proxy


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
    if not domain:
        return False
    # "example.com" covers itself and its subdomains. ".example.com" covers only its subdomains.
    is_subdomain = host.endswith(f".{domain.removeprefix('.')}")
    return host == domain or is_subdomain


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
