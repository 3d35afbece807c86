"""A node that serves any number of SPDY port-forwards by itself, to a pod that echoes."""

import asyncio
from contextlib import suppress

from aiohttp import web

from tests.cluster.kube.fake_node import PING, RESET, SYN_REPLY, SYN_STREAM, SpdyNode, control_frame, data_frame


class Connection:
    def __init__(self, request, write):
        self.transport = request.transport
        self.write = write
        self.tunnels = []  # The id of each one's data stream. For each, the pod's port was connected to.
        self.received = []
        self.resets = []
        self.pings = 0
        self.is_frozen = False  # As when a NAT has forgotten it.
        self.echoes = True
        self._streams = 0
        self._buffer = b""

    @property
    def is_open(self):
        return not self.transport.is_closing()

    async def say(self, tunnel, data):
        for start in range(0, len(data), 2**15):
            await self.write(data_frame(self.tunnels[tunnel], data[start : start + 2**15]))

    async def end(self, tunnel):
        for stream in (self.tunnels[tunnel], self.tunnels[tunnel] - 2):
            await self.write(data_frame(stream, b"", last=True))

    async def take(self, data):
        self._buffer += data
        while len(self._buffer) >= 8 and len(self._buffer) >= (end := 8 + int.from_bytes(self._buffer[5:8])):
            frame, self._buffer = self._buffer[:end], self._buffer[end:]
            await self._answer(frame)

    async def _answer(self, frame):
        kind = int.from_bytes(frame[2:4]) if frame[0] & 0x80 else None
        if kind is None:
            self.received.append(frame[8:])
        elif kind == PING:
            self.pings += 1
        if self.is_frozen:
            return
        if kind == SYN_STREAM:
            self._streams += 1
            if self._streams % 2 == 0:
                self.tunnels.append(int.from_bytes(frame[8:12]))
            await self.write(control_frame(SYN_REPLY, frame[8:12]))
        elif kind == RESET:
            self.resets.append(int.from_bytes(frame[8:12]))
        elif kind == PING or self.echoes:
            await self.write(frame)


class EchoNode:
    def __init__(self):
        self.connections = []
        self.refusals = {}  # A response for `websocket` or `SPDY/3.1`.

    @property
    def open(self):
        return [connection for connection in self.connections if connection.is_open]

    async def serve(self, request):
        """The route for a pod's `portforward`."""
        way = request.headers["Upgrade"]
        if way in self.refusals:
            return self.refusals[way]()
        with suppress(ConnectionError):
            await (self._in_websocket if way == "websocket" else self._by_itself)(request)
        return web.Response()

    async def _in_websocket(self, request):
        socket = web.WebSocketResponse(protocols=[SpdyNode.protocol], max_msg_size=0)
        await socket.prepare(request)
        self.connections.append(connection := Connection(request, socket.send_bytes))
        async for message in socket:
            await connection.take(message.data)

    async def _by_itself(self, request):
        assert (request.method, request.headers["X-Stream-Protocol-Version"]) == ("POST", "portforward.k8s.io")
        transport, http = request.transport, request.transport.get_protocol()
        reader = asyncio.StreamReader()
        transport.set_protocol(protocol := asyncio.StreamReaderProtocol(reader))
        writer = asyncio.StreamWriter(transport, protocol, reader, asyncio.get_running_loop())

        async def write(data):
            writer.write(data)
            await writer.drain()

        self.connections.append(connection := Connection(request, write))
        await write(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\r\n")
        try:
            while data := await reader.read(2**16):
                await connection.take(data)
        finally:
            transport.abort()
            http.connection_lost(None)
