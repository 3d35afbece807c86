"""The older port-forward protocol, in which a WebSocket is one TCP connection. The node makes that at once.

Each message starts with its channel, and each channel first repeats the port.
"""

import asyncio

from kdtui.cluster.errors import Unreachable
from kdtui.cluster.kube.sockets import Socket
from kdtui.cluster.kube.tunnels import reports

PROTOCOL = "v4.channel.k8s.io"
_DATA = b"\x00"
_ERROR = b"\x01"


class ChannelTunnel:
    def __init__(self, socket: Socket, port: int) -> None:
        self._socket = socket
        self._port = port

    async def greeted(self) -> None:
        try:
            async with asyncio.timeout(reports.GREETING_SECONDS):
                data_greeting = await self._socket.receive()
                error_greeting = await self._socket.receive()
        except TimeoutError:
            raise Unreachable(reports.NO_GREETING) from None
        if not (data_greeting and error_greeting):
            raise Unreachable(reports.CLOSED_AT_ONCE)

    async def send(self, data: bytes) -> None:
        await self._socket.send(_DATA + data)

    def done_sending(self) -> None:
        pass

    async def receive(self) -> bytes:
        """A cut looks like the end, since the node may itself cut the socket after the last byte."""
        while message := await self._socket.receive():
            body = message[1:]
            if not body:
                continue
            if message.startswith(_ERROR):
                raise reports.failure(body, self._port)
            self._socket.heartbeat.pod_spoke()
            return body
        return b""
