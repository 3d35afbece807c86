"""The API's two port-forward protocols. In both, one WebSocket carries one TCP connection.

Since Kubernetes 1.31 a WebSocket can carry SPDY, which a node reads twice as fast as the older channels.
"""

import asyncio
import re
import struct
import zlib
from abc import ABC, abstractmethod

import aiohttp

from kdtui.cluster.errors import Refused, Rejected, Unreachable

_GREETING_SECONDS = 10

# What containerd and CRI-O say when they could not even dial the port.
_NEVER_CONNECTED = re.compile(r"failed to connect|dial tcp|network namespace .* is closed|failed to find sandbox")


class _WebSocketTunnel(ABC):
    def __init__(self, socket: aiohttp.ClientWebSocketResponse, port: int) -> None:
        self._socket, self._port = socket, port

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
        message = await self._socket.receive()
        return message.data if message.type is aiohttp.WSMsgType.BINARY else None

    def _failure(self, report: bytes) -> Rejected:
        if "connection refused" in (text := report.decode(errors="replace")):
            return Refused(f"Nothing listens on port {self._port} in the pod: connection refused.")
        return Refused(text) if _NEVER_CONNECTED.search(text) else Rejected(text)


class _Channels(_WebSocketTunnel):
    """Each message starts with its channel. Each channel first repeats the port."""

    _DATA, _ERROR = b"\x00", b"\x01"

    async def greet(self) -> bool:
        return all([await self._read() for _ in (self._DATA, self._ERROR)])

    async def send(self, data: bytes) -> None:
        await self._write(self._DATA + data)

    async def receive(self) -> bytes:
        while (message := await self._read()) is not None:
            if message[1:] and message.startswith(self._ERROR):
                raise self._failure(message[1:])
            if message[1:]:
                return message[1:]
        return b""


class _Spdy(_WebSocketTunnel):
    """As little of SPDY/3 as two streams need. The node does no flow control, and its headers say nothing."""

    _ERROR, _DATA = 1, 3  # Stream ids.
    _SYN_STREAM, _SYN_REPLY, _RESET, _GO_AWAY = (0x8003_0000 | kind for kind in (1, 2, 3, 7))
    _FIN = 1 << 24
    _HEAD = struct.Struct(">II")  # A stream id or control type, then flags and a length.

    def __init__(self, socket: aiohttp.ClientWebSocketResponse, port: int) -> None:
        super().__init__(socket, port)
        self._buffer = b""
        self._open = {self._ERROR, self._DATA}

    async def greet(self) -> bool:
        deflate = zlib.compressobj()
        for stream, role in ((self._ERROR, b"error"), (self._DATA, b"data")):
            words = (b"streamtype", role, b"port", b"%d" % self._port, b"requestid", b"0")
            block = struct.pack(">I", len(words) // 2) + b"".join(struct.pack(">I", len(it)) + it for it in words)
            body = struct.pack(">IIH", stream, 0, 0) + deflate.compress(block) + deflate.flush(zlib.Z_SYNC_FLUSH)
            await self._write(self._HEAD.pack(self._SYN_STREAM, len(body)) + body)
            while (kind := (await self._frame())[0]) != self._SYN_REPLY:
                if kind in (self._RESET, self._GO_AWAY):
                    return False
        return True

    async def send(self, data: bytes) -> None:
        # Never with FIN: a second after one, containerd would cut off the pod's answer.
        await self._write(self._HEAD.pack(self._DATA, len(data)) + data)

    async def receive(self) -> bytes:
        while self._open:
            kind, is_last, body = await self._frame()
            if kind in (self._RESET, self._GO_AWAY):
                break
            if is_last:
                self._open.discard(kind)
            if body and kind == self._ERROR:
                raise self._failure(body)
            if body and kind == self._DATA:
                return body
        return b""

    async def _frame(self) -> tuple[int, bool, bytes]:
        while True:
            if len(self._buffer) >= self._HEAD.size:
                kind, rest = self._HEAD.unpack_from(self._buffer)
                if len(self._buffer) >= (end := self._HEAD.size + rest % self._FIN):
                    body, self._buffer = self._buffer[self._HEAD.size : end], self._buffer[end:]
                    return kind, bool(rest & self._FIN), body
            if (message := await self._read()) is None:
                return self._GO_AWAY, True, b""
            self._buffer += message


PROTOCOLS: dict[str, type[_WebSocketTunnel]] = {"SPDY/3.1+portforward.k8s.io": _Spdy, "v4.channel.k8s.io": _Channels}


async def open_tunnel(socket: aiohttp.ClientWebSocketResponse, port: int) -> _WebSocketTunnel:
    """In whichever of `PROTOCOLS` the server chose."""
    tunnel = PROTOCOLS.get(socket.protocol or "", _Channels)(socket, port)
    try:
        async with asyncio.timeout(_GREETING_SECONDS):
            if await tunnel.greet():
                return tunnel
    except TimeoutError:
        raise Unreachable("The node did not answer the port-forward.") from None
    raise Unreachable("The port-forward was closed as it opened.")
