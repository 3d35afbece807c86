"""The API's port-forward protocol. One WebSocket carries one TCP connection, as messages on two channels."""

import asyncio
import re
from typing import Self

import aiohttp

from kdtui.cluster.errors import Refused, Rejected, Unreachable

PROTOCOL = "v4.channel.k8s.io"
_DATA, _ERROR = b"\x00", b"\x01"
_GREETING_SECONDS = 10

# What containerd and CRI-O say when they could not even dial the port.
_NEVER_CONNECTED = re.compile(r"failed to connect|dial tcp|network namespace .* is closed|failed to find sandbox")


class WebSocketTunnel:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse, port: int) -> None:
        self._socket, self._port = socket, port

    @classmethod
    async def opened(cls, socket: aiohttp.ClientWebSocketResponse, port: int) -> Self:
        """Each channel first repeats the port. Once both have, the kubelet is on the line."""
        try:
            async with asyncio.timeout(_GREETING_SECONDS):
                greetings = [await socket.receive() for _ in (_DATA, _ERROR)]
        except TimeoutError:
            raise Unreachable("The kubelet did not answer the port-forward.") from None
        if any(greeting.type is not aiohttp.WSMsgType.BINARY for greeting in greetings):
            raise Unreachable("The port-forward was closed as it opened.")
        return cls(socket, port)

    async def send(self, data: bytes) -> None:
        try:
            await self._socket.send_bytes(_DATA + data)
        except (aiohttp.ClientError, OSError):
            raise Unreachable("The port-forward was cut.") from None

    async def receive(self) -> bytes:
        while (message := await self._socket.receive()).type is aiohttp.WSMsgType.BINARY:
            channel, data = message.data[:1], message.data[1:]
            if channel == _ERROR and data:
                raise self._failure(data.decode(errors="replace"))
            if data:
                return bytes(data)
        return b""

    def _failure(self, text: str) -> Rejected:
        if "connection refused" in text:
            return Refused(f"Nothing listens on port {self._port} in the pod: connection refused.")
        return Refused(text) if _NEVER_CONNECTED.search(text) else Rejected(text)
