"""The API's protocol for exec and attach. Each message of the WebSocket starts with its channel."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPMethod

import msgspec
from msgspec.structs import replace

from kdtui.cluster.decoding import DECODE_ERRORS
from kdtui.cluster.errors import Rejected, Unreachable
from kdtui.cluster.kube import upgrade
from kdtui.cluster.kube.call import Call
from kdtui.cluster.kube.transport import Transport
from kdtui.cluster.kube.upgrade import Socket
from kdtui.cluster.protocol import Shell, ShellRequest
from kdtui.model.kubernetes.kinds import POD
from kdtui.model.kubernetes.objects import Wire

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
    def __init__(self, socket: Socket) -> None:
        self._socket = socket

    async def send(self, data: bytes) -> None:
        await self._socket.send(_STDIN + data)

    async def resize(self, columns: int, rows: int) -> None:
        self._socket.write(_RESIZE + msgspec.json.encode({"Width": columns, "Height": rows}))

    async def receive(self) -> bytes | int:
        while message := await self._socket.receive():
            channel, body = message[:1], message[1:]
            if body and channel in (_STDOUT, _STDERR):
                self._socket.heartbeat.pod_spoke()
                return body
            if body and channel == _STATUS:
                return _exit_code(body)
        raise Unreachable(_CUT)


@asynccontextmanager
async def open_shell(transport: Transport, request: ShellRequest) -> AsyncIterator[Shell]:
    subresource = "exec" if request.command else "attach"
    streams = [("stdin", "true"), ("stdout", "true"), ("tty", "true")]
    params = [("container", request.container), *streams, *(("command", word) for word in request.command)]
    call = Call.to(HTTPMethod.GET, "get", POD, request.namespace, request.pod, subresource)
    call = replace(call, params=params, patience=upgrade.PATIENCE)
    async with upgrade.websocket(transport, call, _PROTOCOLS) as socket:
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
