"""Accepts a bound port's clients.

Not `asyncio.start_server`, which prints a traceback when there are no descriptors left, nor `loop.sock_accept`, which
loses a client that arrives as it is cancelled.
"""

import asyncio
import socket
from collections.abc import Callable, Coroutine
from typing import Any

_RETRY_SECONDS = 1


async def serve_clients(
    listening: socket.socket, serve: Callable[[socket.socket], Coroutine[Any, Any, None]], failed: Callable[[str], None]
) -> None:
    """Until cancelled, and then ends every client's task. `serve` owns its socket. `failed` is given a sentence."""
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
