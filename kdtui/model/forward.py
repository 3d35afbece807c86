"""Port-forwards: how they are written, and how they fare."""

import re
from collections.abc import Iterator
from ipaddress import ip_address
from typing import Self

from msgspec import Struct

from kdtui.model.errors import InputError

_FORWARD = re.compile(r"(?:(?:\[([^]]+)\]|([^:\s]+)):(?=.*:))?(?:([0-9]{0,9}):)?([a-z0-9-]{0,63})")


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
        if not (found := _FORWARD.fullmatch(text)) or not (found[3] or found[4]):
            raise InputError(f'"{text}" is not a forward. Write it like 8080:80, 8080:http, or :80 for any free port.')
        remote = int(found[4] or 0) if found[4].isdecimal() or not found[4] else found[4]
        local = int(found[3] or 0) if found[3] is not None or isinstance(remote, str) else remote
        return cls(local=local, remote=remote, address=found[1] or found[2] or "")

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
    return (place[1] for index, place in enumerate(taken) if place in taken[:index])


class ForwardStatus(Struct, frozen=True, kw_only=True):
    spec: str
    forward: Forward
    addresses: tuple[str, ...] = ()  # Empty until the port is bound.
    port: int = 0
    pod: str = ""  # Where the next connection would go.
    pod_port: int = 0
    connections: int = 0
    error: str = ""  # The latest; the next connection that works clears it.
