"""Requests that turn their connection into a two-way stream, which is kept alive until it is left.

They are ordinary requests of the transport, and so get its logins and the server's own reason for a refusal.
aiohttp's WebSocket client drops that reason, and kubernetes-asyncio's ignores the proxy and the server name too.
"""

import asyncio
import base64
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from http import HTTPMethod, HTTPStatus

from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, Forbidden, OddAnswer, Rejected, Unreachable
from kdtui.cluster.kube.call import Call
from kdtui.cluster.kube.failures import ApiStatus
from kdtui.cluster.kube.sockets import CUT, Socket, WebSocket
from kdtui.cluster.kube.transport import Transport

PATIENCE = 6  # Seconds for which someone who is waiting bears no answer.


def is_refusal(error: ClusterError) -> bool:
    """A server, a role or a proxy has turned this kind of upgrade down, so another kind may work."""
    return isinstance(error, Forbidden | Rejected | OddAnswer)


def websocket(
    transport: Transport, call: Call, protocols: Sequence[str], ping: bytes = b""
) -> AbstractAsyncContextManager[Socket]:
    """`ping` is for a protocol that has one of its own, which goes all the way to the node."""
    headers = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": base64.b64encode(os.urandom(16)).decode(),
        "Sec-WebSocket-Protocol": ", ".join(protocols),
    }
    return _upgraded(transport, replace(call, method=HTTPMethod.GET, verb="get", headers=headers), WebSocket, ping)


def spdy(transport: Transport, call: Call, protocol: str, ping: bytes) -> AbstractAsyncContextManager[Socket]:
    headers = {"Connection": "Upgrade", "Upgrade": "SPDY/3.1", "X-Stream-Protocol-Version": protocol}
    return _upgraded(transport, replace(call, method=HTTPMethod.POST, verb="create", headers=headers), Socket, ping)


@asynccontextmanager
async def _upgraded(transport: Transport, call: Call, kind: type[Socket], ping: bytes) -> AsyncIterator[Socket]:
    request = AsyncExitStack()
    response = await request.enter_async_context(transport.open(call))
    try:
        if response.status != HTTPStatus.SWITCHING_PROTOCOLS:
            raise transport.refusal(call, ApiStatus(response.status))
        connection = response.connection and response.connection.protocol
        if connection is None or connection.transport is None:
            raise Unreachable(CUT)
        socket = kind(connection, connection.transport)
        request.callback(socket.close)
        request.callback(asyncio.create_task(socket.keep_alive(ping)).cancel)
        yield socket
    finally:
        await request.aclose()  # Not by `async with`, or what the caller raises would pass for the request's failure.
