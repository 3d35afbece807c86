"""The node's end of a port-forward, in each protocol. A test plays it one move at a time."""

import asyncio
import struct
import zlib

from aiohttp import WSMsgType, web


class _Node:
    protocol = ""

    def __init__(self):
        self._connected = asyncio.Event()

    async def serve(self, request):
        """The route for a pod's `portforward`."""
        if request.headers.get("Sec-WebSocket-Protocol") != self.protocol:
            return web.Response(status=400)
        self._request = request
        self.socket = web.WebSocketResponse(protocols=[self.protocol], max_msg_size=0)
        await self.socket.prepare(request)
        self._connected.set()
        return await asyncio.Future()

    async def connected(self):
        await self._connected.wait()

    async def hears_a_close(self):
        while (message := await self.socket.receive()).type is WSMsgType.BINARY:
            pass  # The streams are reset first.
        return message.type is WSMsgType.CLOSE

    def cut(self):
        self._request.transport.abort()


class ChannelNode(_Node):
    protocol = "v4.channel.k8s.io"

    async def greet(self):
        """Gives the port that was asked for."""
        await self.connected()
        port = int(self._request.query["ports"])
        for channel in (0, 1):
            await self.socket.send_bytes(struct.pack("<BH", channel, port))
        return port

    async def read(self):
        message = await self.socket.receive_bytes()
        assert message[0] == 0
        return message[1:]

    async def write(self, data):
        await self.socket.send_bytes(b"\x00" + data)

    async def complain(self, text):
        await self.socket.send_bytes(b"\x01" + text.encode())

    async def end(self):
        await self.socket.close()


SYN_STREAM, SYN_REPLY, RESET, PING, GO_AWAY = 1, 2, 3, 6, 7


def control_frame(kind, body):
    return struct.pack(">HHI", 0x8003, kind, len(body)) + body


def data_frame(stream, body, *, last=False):
    return struct.pack(">IB", stream, last) + len(body).to_bytes(3) + body


class SpdyNode(_Node):
    protocol = "SPDY/3.1+portforward.k8s.io"

    def __init__(self):
        super().__init__()
        self.streams = {}  # Ids by `streamtype`.
        self._unread = b""
        self._inflate = zlib.decompressobj()  # One for the whole connection.

    async def greet(self):
        """Gives the port that was asked for."""
        await self.connected()
        error = await self._accept_stream()
        data = await self._accept_stream()
        assert list(self.streams) == ["error", "data"]
        assert (error["port"], error["requestid"]) == (data["port"], data["requestid"])
        return int(data["port"])

    async def read(self):
        message = await self.socket.receive_bytes()
        assert message == data_frame(self.streams["data"], message[8:])
        return message[8:]

    async def write(self, data):
        await self.socket.send_bytes(data_frame(self.streams["data"], data))

    async def complain(self, text):
        """As a runtime does, it closes the data stream first."""
        await self.socket.send_bytes(data_frame(self.streams["data"], b"", last=True))
        await self.socket.send_bytes(data_frame(self.streams["error"], text.encode()))

    async def end(self):
        """The WebSocket stays open."""
        for stream in self.streams.values():
            await self.socket.send_bytes(data_frame(stream, b"", last=True))

    async def _accept_stream(self):
        self._unread = self._unread or await self.socket.receive_bytes()
        end = 8 + int.from_bytes(self._unread[5:8])
        message, self._unread = self._unread[:end], self._unread[end:]
        assert message == control_frame(SYN_STREAM, message[8:])
        stream = int.from_bytes(message[8:12])
        assert stream % 2 == 1, "a client's streams have odd ids"
        headers = _headers(self._inflate.decompress(message[18:]))
        self.streams[headers["streamtype"]] = stream
        await self.socket.send_bytes(control_frame(PING, bytes(4)) + control_frame(SYN_REPLY, stream.to_bytes(4)))
        return headers


def _headers(block):
    words = []
    rest = block[4:]
    while rest:
        end = 4 + int.from_bytes(rest[:4])
        words.append(rest[4:end].decode())
        rest = rest[end:]
    assert int.from_bytes(block[:4]) * 2 == len(words)
    return dict(zip(words[::2], words[1::2], strict=True))
