"""The API's protocol for exec and attach. Each message of the WebSocket starts with its channel."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPMethod

import aiohttp
import msgspec
from msgspec.structs import replace

from kdtui.cluster.decoding import DECODE_ERRORS
from kdtui.cluster.errors import Rejected, Unreachable
from kdtui.cluster.kube.call import Call
from kdtui.cluster.kube.transport import Transport
from kdtui.cluster.protocol import Shell, ShellRequest
from kdtui.model.kinds import POD
from kdtui.model.objects import Wire

_PROTOCOLS = ("v5.channel.k8s.io", "v4.channel.k8s.io")
_STDIN, _STDOUT, _STDERR, _STATUS, _RESIZE = (bytes([number]) for number in range(5))
_CUT = "The connection to the container was cut."


class _Cause(Wire, frozen=True):
    reason: str = ""
    message: str = ""


class _Details(Wire, frozen=True):
    causes: tuple[_Cause, ...] = ()


class _Status(Wire, frozen=True):
    status: str = ""
    message: str = ""
    details: _Details = _Details()


class _Channels:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket

    async def send(self, data: bytes) -> None:
        await self._write(_STDIN + data)

    async def resize(self, columns: int, rows: int) -> None:
        await self._write(_RESIZE + msgspec.json.encode({"Width": columns, "Height": rows}))

    async def receive(self) -> bytes | int:
        while True:
            try:
                message = await self._socket.receive()
            except (aiohttp.ClientError, OSError):
                raise Unreachable(_CUT) from None
            if message.type is not aiohttp.WSMsgType.BINARY:
                raise Unreachable(_CUT)
            channel, body = message.data[:1], message.data[1:]
            if body and channel in (_STDOUT, _STDERR):
                return bytes(body)
            if body and channel == _STATUS:
                return _exit_code(body)

    async def _write(self, message: bytes) -> None:
        try:
            await self._socket.send_bytes(message)
        except (aiohttp.ClientError, OSError):
            raise Unreachable(_CUT) from None


@asynccontextmanager
async def open_shell(transport: Transport, request: ShellRequest) -> AsyncIterator[Shell]:
    subresource = "exec" if request.command else "attach"
    streams = [("stdin", "true"), ("stdout", "true"), ("tty", "true")]
    params = [("container", request.container), *streams, *(("command", word) for word in request.command)]
    call = replace(Call.to(HTTPMethod.GET, "get", POD, request.namespace, request.pod, subresource), params=params)
    async with transport.upgrade(call, _PROTOCOLS) as socket:
        yield _Channels(socket)


def _exit_code(body: bytes) -> int:
    try:
        status = msgspec.json.decode(body, type=_Status)
    except DECODE_ERRORS:
        raise Rejected(body.decode(errors="replace")) from None
    if status.status == "Success":
        return 0
    for cause in status.details.causes:
        if cause.reason == "ExitCode" and cause.message.isdecimal():
            return int(cause.message)
    raise Rejected(status.message)
