"""The API's two port-forward protocols. In both, one WebSocket carries one TCP connection.

Since Kubernetes 1.31 a WebSocket can carry SPDY, which a node reads twice as fast as the older channels.
"""

import asyncio
import re
import struct
import zlib
from abc import ABC, abstractmethod

import aiohttp
from msgspec import Struct

from kdtui.cluster.errors import Refused, Rejected, Unreachable

_GREETING_SECONDS = 10

# A node reports a failure only as text. These are containerd's and CRI-O's words for a port that was never reached.
_NOTHING_LISTENS = re.compile(r"connection refused")
_NEVER_CONNECTED = re.compile(r"failed to connect|dial tcp|network namespace .* is closed|failed to find sandbox")


class _WebSocketTunnel(ABC):
    def __init__(self, socket: aiohttp.ClientWebSocketResponse, port: int) -> None:
        self._socket = socket
        self._port = port

    @abstractmethod
    async def greet(self) -> bool:
        """Whether the node is on the line."""

    @abstractmethod
    async def send(self, data: bytes) -> None: ...

    @abstractmethod
    async def receive(self) -> bytes: ...

    async def _write(self, message: bytes) -> None:
        try:
            await self._socket.send_bytes(message)
        except (aiohttp.ClientError, OSError):
            raise Unreachable("The port-forward was cut.") from None

    async def _read(self) -> bytes | None:
        """None once the socket has been closed or cut."""
        try:
            message = await self._socket.receive()
        except (aiohttp.ClientError, OSError):  # Receiving also answers pings, which fails after a cut.
            return None
        return message.data if message.type is aiohttp.WSMsgType.BINARY else None

    def _failure(self, report: bytes) -> Rejected:
        text = report.decode(errors="replace")
        if _NOTHING_LISTENS.search(text):
            return Refused(f"Nothing listens on port {self._port} in the pod: connection refused.")
        if _NEVER_CONNECTED.search(text):
            return Refused(text)
        return Rejected(text)


class _Channels(_WebSocketTunnel):
    """Each message starts with its channel. Each channel first repeats the port."""

    _DATA = b"\x00"
    _ERROR = b"\x01"

    async def greet(self) -> bool:
        data_greeting = await self._read()
        error_greeting = await self._read()
        return bool(data_greeting and error_greeting)

    async def send(self, data: bytes) -> None:
        await self._write(self._DATA + data)

    async def receive(self) -> bytes:
        while (message := await self._read()) is not None:
            body = message[1:]
            if not body:
                continue
            if message.startswith(self._ERROR):
                raise self._failure(body)
            return body
        return b""


class _Frame(Struct, frozen=True):
    kind: int  # A data frame's stream id, or a control frame's type.
    body: bytes = b""
    is_last: bool = False


class _Spdy(_WebSocketTunnel):
    """As little of SPDY/3 as two streams need. The node does no flow control, and its headers say nothing."""

    _ERROR_STREAM = 1
    _DATA_STREAM = 3
    _CONTROL = 0x8003_0000  # The control bit, and version 3.
    _SYN_STREAM = _CONTROL | 1
    _SYN_REPLY = _CONTROL | 2
    _RESET = _CONTROL | 3
    _GO_AWAY = _CONTROL | 7
    _HEAD = struct.Struct(">II")  # The kind, then a byte of flags and three of length.
    _FIN_FLAG = 0x0100_0000
    _LENGTH_MASK = 0x00FF_FFFF

    def __init__(self, socket: aiohttp.ClientWebSocketResponse, port: int) -> None:
        super().__init__(socket, port)
        self._buffer = b""
        self._open_streams = {self._ERROR_STREAM, self._DATA_STREAM}

    async def greet(self) -> bool:
        deflate = zlib.compressobj()  # All of a connection's headers are one compressed stream.
        for stream, role in ((self._ERROR_STREAM, "error"), (self._DATA_STREAM, "data")):
            headers = _header_block({"streamtype": role, "port": str(self._port), "requestid": "0"})
            compressed = deflate.compress(headers) + deflate.flush(zlib.Z_SYNC_FLUSH)
            opening = struct.pack(">IIH", stream, 0, 0)  # It has no parent stream and no priority.
            await self._write_frame(self._SYN_STREAM, opening + compressed)
            if not await self._is_accepted():
                return False
        return True

    async def send(self, data: bytes) -> None:
        # Never with FIN: a second after one, containerd would cut off the pod's answer.
        await self._write_frame(self._DATA_STREAM, data)

    async def receive(self) -> bytes:
        while self._open_streams:
            frame = await self._read_frame()
            if frame is None:
                break
            if frame.is_last:
                self._open_streams.discard(frame.kind)
            if frame.body and frame.kind == self._ERROR_STREAM:
                raise self._failure(frame.body)
            if frame.body and frame.kind == self._DATA_STREAM:
                return frame.body
        return b""

    async def _is_accepted(self) -> bool:
        while frame := await self._read_frame():
            if frame.kind == self._SYN_REPLY:
                return True
        return False

    async def _write_frame(self, kind: int, body: bytes) -> None:
        await self._write(self._HEAD.pack(kind, len(body)) + body)

    async def _read_frame(self) -> _Frame | None:
        """None once the node has reset a stream, gone away or been cut off."""
        while (frame := self._take_frame()) is None:
            message = await self._read()
            if message is None:
                return None
            self._buffer += message
        if frame.kind in (self._RESET, self._GO_AWAY):
            return None
        return frame

    def _take_frame(self) -> _Frame | None:
        """The first frame in the buffer, if it is whole. A WebSocket message may end anywhere in one."""
        if len(self._buffer) < self._HEAD.size:
            return None
        kind, flags_and_length = self._HEAD.unpack_from(self._buffer)
        end = self._HEAD.size + (flags_and_length & self._LENGTH_MASK)
        if len(self._buffer) < end:
            return None
        body = self._buffer[self._HEAD.size : end]
        self._buffer = self._buffer[end:]
        return _Frame(kind, body, is_last=bool(flags_and_length & self._FIN_FLAG))


def _header_block(headers: dict[str, str]) -> bytes:
    """A count of pairs, then each name and value after its length."""
    block = struct.pack(">I", len(headers))
    for name, value in headers.items():
        for text in (name, value):
            block += struct.pack(">I", len(text)) + text.encode()
    return block


PROTOCOLS: dict[str, type[_WebSocketTunnel]] = {"SPDY/3.1+portforward.k8s.io": _Spdy, "v4.channel.k8s.io": _Channels}


async def open_tunnel(socket: aiohttp.ClientWebSocketResponse, port: int) -> _WebSocketTunnel:
    """In whichever of `PROTOCOLS` the server chose."""
    protocol = PROTOCOLS.get(socket.protocol or "", _Channels)
    tunnel = protocol(socket, port)
    try:
        async with asyncio.timeout(_GREETING_SECONDS):
            is_on_the_line = await tunnel.greet()
    except TimeoutError:
        raise Unreachable("The node did not answer the port-forward.") from None
    if not is_on_the_line:
        raise Unreachable("The port-forward was closed as it opened.")
    return tunnel
