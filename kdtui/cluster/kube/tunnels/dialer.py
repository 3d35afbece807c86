"""The ways to a pod's `portforward`, which differ in the servers, proxies and roles that allow them.

| Way                 | Server    | A role needs                     |
|---------------------|-----------|----------------------------------|
| SPDY in a WebSocket | From 1.31 | get, and from 1.35 create too    |
| SPDY itself         | Any       | create. Many proxies refuse it.  |
| Channels            | Any       | As for any WebSocket             |
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from http import HTTPMethod

from msgspec import Struct
from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, Unreachable
from kdtui.cluster.kube import upgrade
from kdtui.cluster.kube.call import Call
from kdtui.cluster.kube.transport import Transport
from kdtui.cluster.kube.tunnels import reports, spdy
from kdtui.cluster.kube.upgrade import Socket
from kdtui.model.kubernetes.kinds import POD

PROTOCOL = "v4.channel.k8s.io"
_DATA = b"\x00"
_ERROR = b"\x01"
_Way = Callable[[Transport, Call], AbstractAsyncContextManager[Socket]]


class ChannelTunnel:
    """The older port-forward protocol, in which a WebSocket is one TCP connection. The node makes that at once.

    Each message starts with its channel, and each channel first repeats the port.
    """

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


class Destination(Struct, frozen=True):
    namespace: str
    pod: str
    port: int


class NoSpdy(Exception):
    """Both ways to SPDY were refused."""

    def __init__(self, in_websocket: ClusterError, by_itself: ClusterError) -> None:
        self.in_websocket = in_websocket
        self.by_itself = by_itself


def _in_websocket(transport: Transport, call: Call) -> AbstractAsyncContextManager[Socket]:
    return upgrade.websocket(transport, call, [f"SPDY/3.1+{spdy.PROTOCOL}"], spdy.PING)


def _by_itself(transport: Transport, call: Call) -> AbstractAsyncContextManager[Socket]:
    return upgrade.spdy(transport, call, spdy.PROTOCOL, spdy.PING)


class Dialer:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._ways: list[_Way] = [_in_websocket, _by_itself]  # The one that last worked comes first.

    @asynccontextmanager
    async def spdy(self, destination: Destination, patience: float) -> AsyncIterator[Socket]:
        """The request names no port, so not even a server that knows only channels connects to the application."""
        call = _call(destination, patience)
        refusals: dict[_Way, ClusterError] = {}
        async with AsyncExitStack() as held:
            for way in self._ways:
                try:
                    socket = await held.enter_async_context(way(self._transport, call))
                except ClusterError as error:
                    if not upgrade.is_refusal(error):
                        raise
                    refusals[way] = error
                else:
                    self._ways = [way, *(other for other in self._ways if other is not way)]
                    yield socket
                    return
        raise NoSpdy(refusals[_in_websocket], refusals[_by_itself])

    @asynccontextmanager
    async def channels(self, destination: Destination, patience: float) -> AsyncIterator[ChannelTunnel]:
        call = replace(_call(destination, patience), params={"ports": str(destination.port)})
        async with upgrade.websocket(self._transport, call, [PROTOCOL]) as socket:
            tunnel = ChannelTunnel(socket, destination.port)
            await tunnel.greeted()
            yield tunnel


def _call(destination: Destination, patience: float) -> Call:
    call = Call.to(HTTPMethod.GET, "get", POD, destination.namespace, destination.pod, "portforward")
    return replace(call, patience=patience)
