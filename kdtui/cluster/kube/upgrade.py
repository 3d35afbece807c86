"""Requests that turn their connection into a two-way stream of bytes or messages, kept alive until it is left.

They are ordinary requests of the transport, and so get its logins and the server's own reason for a refusal.
aiohttp's WebSocket client drops that reason, and kubernetes-asyncio's ignores the proxy and the server name too.
"""

import asyncio
import base64
import os
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from http import HTTPMethod, HTTPStatus

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import StreamWriter
from msgspec.structs import replace
from websockets.frames import DATA_OPCODES, CloseCode, Frame
from websockets.protocol import Protocol, Side, State

from kdtui.cluster.errors import ClusterError, Forbidden, OddAnswer, Rejected, Unreachable
from kdtui.cluster.kube.call import Call
from kdtui.cluster.kube.failures import ApiStatus
from kdtui.cluster.kube.transport import Transport

PING_SECONDS = 5
_MOST_UNANSWERED = 3
# A ping waits behind an upload that the pod is slow to read, as under a debugger. Less than this fills no buffer.
_BACKLOG_BYTES = 2**16
_MOST_UNANSWERED_BEHIND_BACKLOG = 120
CUT = "The connection to the pod was cut."
_DEAD = "The connection to the pod stopped answering."
_READ_SIZE = 2**18
_LARGEST_MESSAGE = 2**26

PATIENCE = 6  # Seconds for which someone who is waiting bears no answer.


class Heartbeat:
    """Pings an upgraded connection, so that no load balancer finds it idle, and tells when it is dead.

    It counts pings and not seconds, so neither a laptop's sleep nor a busy loop passes for silence.
    """

    def __init__(self) -> None:
        self.is_listening = False  # While nobody reads, no answer can be heard, so none is missed.
        self._unanswered = 0
        self._backlog = 0

    def heard(self) -> None:
        self._unanswered = 0

    def sent(self, size: int) -> None:
        self._backlog += size

    def pod_spoke(self) -> None:
        """The application itself has sent something, so it is taken to be reading."""
        self._backlog = 0

    async def until_dead(self, ping: Callable[[], None]) -> None:
        while True:
            await asyncio.sleep(PING_SECONDS)
            has_backlog = self._backlog >= _BACKLOG_BYTES
            if self._unanswered >= (_MOST_UNANSWERED_BEHIND_BACKLOG if has_backlog else _MOST_UNANSWERED):
                return
            ping()
            if self.is_listening:
                self._unanswered += 1


class _Inflow:
    """Takes the place of aiohttp's parser, which hands it all that has come since the response's head."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader = reader

    def feed_data(self, data: bytes) -> tuple[bool, bytes]:
        self._reader.feed_data(data)
        return False, b""  # It is not done, and has left nothing over.

    def feed_eof(self) -> None:
        self._reader.feed_eof()


class Socket:
    """Any number of tasks may `write`. One at a time may `send`, and one `receive`."""

    def __init__(self, connection: ResponseHandler, transport: asyncio.Transport) -> None:
        self.heartbeat = Heartbeat()
        self._transport = transport
        self._outflow = StreamWriter(connection, asyncio.get_running_loop())
        self._reader = asyncio.StreamReader(_READ_SIZE)
        self._reader.set_transport(transport)
        self._is_dead = False
        connection.read_timeout = None
        connection.set_parser(_Inflow(self._reader), aiohttp.EMPTY_PAYLOAD)

    def write(self, message: bytes) -> None:
        """For small messages. It never waits, and does nothing once the connection is over."""
        self._write_bytes(message)

    async def send(self, message: bytes) -> None:
        """Waits while the other end is slow to read."""
        if self._transport.is_closing():
            raise Unreachable(CUT)
        self.write(message)
        self.heartbeat.sent(len(message))
        try:
            await self._outflow.drain()
        except OSError:
            raise Unreachable(CUT) from None

    async def receive(self) -> bytes:
        """Empty once the connection is closed or cut. Raises `Unreachable` if it has stopped answering."""
        self.heartbeat.is_listening = True
        try:
            data = await self._reader.read(_READ_SIZE)
        finally:
            self.heartbeat.is_listening = False
        if self._is_dead:
            raise Unreachable(_DEAD)
        self.heartbeat.heard()
        return data

    async def keep_alive(self, ping: bytes) -> None:
        """`ping` is a message that the other end answers."""
        await self.heartbeat.until_dead(lambda: self._ping(ping))
        self._is_dead = True
        self._transport.abort()

    def close(self) -> None:
        self._transport.abort()  # TLS would wait for a farewell, which a dead connection never brings.

    def _ping(self, message: bytes) -> None:
        self.write(message)

    def _write_bytes(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)


class WebSocket(Socket):
    """`receive` gives one whole message. With no message to ping with, it uses the WebSocket's own ping."""

    def __init__(self, connection: ResponseHandler, transport: asyncio.Transport) -> None:
        super().__init__(connection, transport)
        self._framing = Protocol(Side.CLIENT, max_size=_LARGEST_MESSAGE)
        self._messages: deque[bytes] = deque()
        self._fragments: list[bytes] = []

    @property
    def _is_open(self) -> bool:
        return self._framing.state is State.OPEN

    def write(self, message: bytes) -> None:
        if self._is_open:
            self._framing.send_binary(message)
            self._flush()

    async def receive(self) -> bytes:
        while not self._messages:
            data = await super().receive() if self._is_open else b""
            if not data:
                return b""
            self._framing.receive_data(data)
            self._flush()  # It answers pings and a close.
            for frame in self._framing.events_received():
                if isinstance(frame, Frame) and frame.opcode in DATA_OPCODES:
                    self._gather(frame)
        return self._messages.popleft()

    def close(self) -> None:
        if self._is_open:
            self._framing.send_close(CloseCode.NORMAL_CLOSURE)
            self._flush()
        super().close()

    def _gather(self, frame: Frame) -> None:
        self._fragments.append(bytes(frame.data))
        if frame.fin:
            if message := b"".join(self._fragments):
                self._messages.append(message)
            self._fragments.clear()

    def _ping(self, message: bytes) -> None:
        if message:
            self.write(message)
        elif self._is_open:
            self._framing.send_ping(b"")
            self._flush()

    def _flush(self) -> None:
        for data in self._framing.data_to_send():
            self._write_bytes(data)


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
