"""TCP keep-alive, so that a NAT remembers a silent stream, and the kernel ends one whose path is gone."""

import socket
from contextlib import suppress

_TIMINGS = {
    "TCP_KEEPIDLE": 30,  # Seconds of silence before the first probe, as in client-go.
    "TCP_KEEPALIVE": 30,  # macOS's name for the same.
    "TCP_KEEPINTVL": 5,
    "TCP_KEEPCNT": 4,
}


def keep_alive(connection: socket.socket | None) -> None:
    """None is a connection that has already ended."""
    if connection is None:
        return
    with suppress(OSError):  # It has just ended, and its reader will say so.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _TIMINGS.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
