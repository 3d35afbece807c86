"""Port-forwards: how they are written, and how they fare."""

import re
from collections.abc import Iterator
from ipaddress import ip_address
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.errors import InputError
from kdtui.model.kubernetes.objects import Place

_ADDRESS = r"(?:\[(?P<ipv6>[^]]+)\]|(?P<host>[^:\s]+)):(?=.*:)"  # Only when both ports follow.
_FORWARD = re.compile(rf"(?:{_ADDRESS})?(?:(?P<local>[0-9]{{0,9}}):)?(?P<remote>[a-z0-9-]{{0,63}})")


class Forward(Struct, frozen=True, kw_only=True):
    local: int = 0  # 0: any free port.
    remote: int | str = 0  # A number or a name. 0: the local port if a container declares it, else the first one.
    address: str = ""  # Empty: loopback.
    via: str = ""  # `Kind/name` of the one root or pod to use, in a spec that has several.

    def __post_init__(self) -> None:
        for port in (self.local, self.remote):
            if isinstance(port, int) and not 0 <= port <= 65535:
                raise InputError(f"{port} is not a port. Ports go up to 65535.")

    @classmethod
    def parse(cls, text: str) -> Self:
        """`[ADDRESS:][LOCAL]:REMOTE`, or one port for both ends."""
        found = _FORWARD.fullmatch(text)
        if not found or not (found["local"] or found["remote"]):
            raise InputError(f'"{text}" is not a forward. Write it like 8080:80, 8080:http, or :80 for any free port.')
        address = found["ipv6"] or found["host"] or ""
        local = int(found["local"] or 0)
        if found["remote"] and not found["remote"].isdecimal():
            return cls(local=local, remote=found["remote"], address=address)
        remote = int(found["remote"] or 0)
        is_one_port = found["local"] is None
        return cls(local=remote if is_one_port else local, remote=remote, address=address)

    @property
    def is_exposed(self) -> bool:
        """Other machines could connect to it."""
        return not is_loopback(self.address)

    def __str__(self) -> str:
        address = f"{bracketed(self.address)}:" if self.address else ""
        return f"{address}{self.local or ''}:{self.remote}"


def bracketed(address: str) -> str:
    """As it is written before a port."""
    return f"[{address}]" if ":" in address else address


def is_loopback(address: str) -> bool:
    try:
        return address in ("", "localhost") or ip_address(address).is_loopback
    except ValueError:
        return False


def clashing_ports(forwards: tuple[Forward, ...]) -> Iterator[int]:
    taken = [(forward.address, forward.local) for forward in forwards if forward.local]
    return (port for index, (address, port) in enumerate(taken) if (address, port) in taken[:index])


class ForwardStatus(Struct, frozen=True, kw_only=True):
    spec: str
    place: Place  # Where it was started. It never leads anywhere else.
    forward: Forward
    addresses: tuple[str, ...] = ()  # Empty until the port is bound.
    port: int = 0
    pod: str = ""  # Where the next connection would go.
    pod_port: int = 0
    connections: int = 0
    error: str = ""  # The latest; the next connection that works clears it.

    @property
    def pinned(self) -> Forward:
        """With the port that it has got, if it asked for any."""
        return replace(self.forward, local=self.port or self.forward.local)
