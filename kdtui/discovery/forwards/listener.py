"""A forward's local port: binds it, and accepts its clients."""

import asyncio
import errno
import os
import socket
from collections.abc import Callable, Coroutine, Sequence
from contextlib import ExitStack
from typing import Any

from kdtui.model.errors import InputError

_LOOPBACK = ("127.0.0.1", "::1")
_NO_IPV6 = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)
_RETRY_SECONDS = 1


def bind(addresses: Sequence[str], port: int) -> list[socket.socket]:
    """Binds one port on all the addresses, or on none. No address means loopback, over both IPv4 and IPv6."""
    with ExitStack() as undo:
        bound: list[socket.socket] = []
        for host in _hosts(addresses):
            try:
                family, *_, where = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
                bound.append(undo.enter_context(socket.create_server(where, family=family, backlog=1024)))
            except (OSError, UnicodeError) as error:
                lacks_ipv6 = host == "::1" and isinstance(error, OSError) and error.errno in _NO_IPV6
                if not (lacks_ipv6 and bound):
                    raise InputError(_explained(error, host, port)) from None
            port = bound[0].getsockname()[1]  # Where any port would do, the others take the first one's.
        undo.pop_all()
    return bound


def _hosts(addresses: Sequence[str]) -> list[str]:
    hosts: list[str] = []
    for address in addresses or ["localhost"]:
        hosts += _LOOPBACK if address in ("", "localhost") else [address]
    return list(dict.fromkeys(hosts))


def _explained(error: Exception, host: str, port: int) -> str:
    if not isinstance(error, OSError) or isinstance(error, socket.gaierror):
        return f'"{host}" is not an address of this machine.'
    if error.errno == errno.EADDRINUSE:
        return f"Local port {port} is in use. It will be taken once it is free."
    if error.errno == errno.EACCES:
        return f"Local port {port} is privileged. Choose one above 1023."
    return f"Cannot listen on {host}: {os.strerror(error.errno or 0).lower()}."


async def serve_clients(
    listening: socket.socket, serve: Callable[[socket.socket], Coroutine[Any, Any, None]], failed: Callable[[str], None]
) -> None:
    """Accepts until cancelled, and then ends every client's task. `serve` owns its socket. `failed` gets a sentence.

    Not `asyncio.start_server`, which prints a traceback when there are no descriptors left, nor `loop.sock_accept`,
    which loses a client that arrives as it is cancelled.
    """
    unserved: set[socket.socket] = set()  # A task that is cancelled before it starts cannot close its own.

    async def start(client: socket.socket) -> None:
        unserved.remove(client)
        await serve(client)

    listening.setblocking(False)
    try:
        async with asyncio.TaskGroup() as tasks:
            while True:
                try:
                    client, _ = listening.accept()
                except (BlockingIOError, ConnectionAbortedError):
                    await _readable(listening)
                except OSError as error:
                    failed(f"Cannot accept a connection: {error.strerror}.")
                    await asyncio.sleep(_RETRY_SECONDS)
                else:
                    unserved.add(client)
                    tasks.create_task(start(client))
                    await asyncio.sleep(0)
    finally:
        for client in unserved:
            client.close()


async def _readable(listening: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    is_readable = asyncio.Event()
    loop.add_reader(listening, is_readable.set)
    try:
        await is_readable.wait()
    finally:
        loop.remove_reader(listening)
