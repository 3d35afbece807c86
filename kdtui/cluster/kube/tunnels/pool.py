"""The connections to each forwarded port. While a forward stands by, they are kept for its next clients."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from operator import attrgetter

from kdtui.cluster.errors import ClusterError, Forbidden, Unreachable
from kdtui.cluster.kube import upgrade
from kdtui.cluster.kube.transport import Transport
from kdtui.cluster.kube.tunnels import reports
from kdtui.cluster.kube.tunnels.connection import SpdyConnection
from kdtui.cluster.kube.tunnels.dialer import Destination, Dialer, NoSpdy
from kdtui.cluster.kube.upgrade import CUT
from kdtui.cluster.protocol import Tunnel

MOST_FREE = 8
_SURPLUS_SECONDS = 30  # After this long with no client coming or going, one free connection is enough.
_SPARE_PATIENCE = 35  # An API server takes 30 s to say that it cannot reach a node.
_SPARE_PAUSE_SECONDS = 0.25
_LEAST_ACCEPT_SECONDS = 1


class _PodConnections:
    """The connections to one destination."""

    def __init__(self) -> None:
        self.all: list[SpdyConnection] = []
        self.users = 0  # Tunnels and standbys.
        self.standbys = 0
        self.needs_channels = False
        self.has_changed = asyncio.Event()

    @property
    def free(self) -> list[SpdyConnection]:
        """Connections with no spent tunnel come first, since a spent tunnel may yet come back to life."""
        return sorted((connection for connection in self.all if connection.is_free), key=attrgetter("has_tunnels"))

    @property
    def lacks_a_spare(self) -> bool:
        free = self.free
        return len(free) < MOST_FREE and all(connection.has_tunnels for connection in free)

    def changed(self) -> None:
        self.keep_free(MOST_FREE if self.standbys else 0)
        self.has_changed.set()

    async def until_a_spare_is_lacking(self) -> None:
        while not self.lacks_a_spare:
            self.has_changed.clear()
            try:
                async with asyncio.timeout(_SURPLUS_SECONDS):
                    await self.has_changed.wait()
            except TimeoutError:
                self.keep_free(1)

    def retire_those_not_to(self, address: str) -> None:
        """The kubeconfig may have given the context another server, with no request since to notice."""
        for connection in self.all:
            if connection.address != address:
                connection.retire()

    def keep_free(self, most: int) -> None:
        for connection in self.free[most:]:
            connection.retire()


class TunnelPool:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._dialer = Dialer(transport)
        self._connections: dict[Destination, _PodConnections] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def tunnel(self, namespace: str, pod: str, port: int) -> AsyncIterator[Tunnel]:
        destination = Destination(namespace, pod, port)
        async with AsyncExitStack() as held:
            connections = held.enter_context(self._using(destination))
            connections.retire_those_not_to(self._transport.address)
            yield await _reuse(held, connections, port) or await self._dial(held, connections, destination)

    async def stand_by(self, namespace: str, pod: str, port: int, ready: Callable[[], None]) -> None:
        """Keeps a spare connection, until it is cancelled or cannot open one."""
        destination = Destination(namespace, pod, port)
        with self._using(destination) as connections:
            connections.standbys += 1
            try:
                while True:
                    if connections.lacks_a_spare:
                        await self._open_spare(connections, destination)
                    ready()
                    await asyncio.sleep(_SPARE_PAUSE_SECONDS)  # A server may close each one as it opens.
                    await connections.until_a_spare_is_lacking()
            finally:
                connections.standbys -= 1
                connections.changed()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @contextmanager
    def _using(self, destination: Destination) -> Iterator[_PodConnections]:
        connections = self._connections.setdefault(destination, _PodConnections())
        connections.users += 1
        try:
            yield connections
        finally:
            connections.users -= 1
            if not connections.users:
                del self._connections[destination]

    async def _dial(self, held: AsyncExitStack, connections: _PodConnections, destination: Destination) -> Tunnel:
        spdy_refusal = None
        if not connections.needs_channels:
            try:
                connection = await self._open(connections, destination, upgrade.PATIENCE)
            except NoSpdy as refusals:
                spdy_refusal = refusals.by_itself
            else:
                return await _begin(held, connections, connection, destination.port, reports.GREETING_SECONDS)
        try:
            tunnel = await held.enter_async_context(self._dialer.channels(destination, upgrade.PATIENCE))
        except ClusterError as error:
            connections.needs_channels = False
            # If every way is refused, the reason to give is that of the way which every server has.
            raise spdy_refusal if spdy_refusal and upgrade.is_refusal(error) else error from None
        connections.needs_channels = True
        return tunnel

    async def _open_spare(self, connections: _PodConnections, destination: Destination) -> None:
        try:
            await self._open(connections, destination, _SPARE_PATIENCE)
        except NoSpdy as refusals:
            # Unless WebSockets are forbidden too, a client may get through by channels, and no right is missing.
            is_forbidden = isinstance(refusals.in_websocket, Forbidden)
            raise refusals.by_itself if is_forbidden else refusals.in_websocket from None

    async def _open(self, connections: _PodConnections, destination: Destination, patience: float) -> SpdyConnection:
        """A connection outlives its first client, so it has a task of its own."""
        loop = asyncio.get_running_loop()
        opened: asyncio.Future[SpdyConnection] = loop.create_future()

        async def keep_open() -> None:
            start = loop.time()
            failure: Exception = Unreachable(CUT)
            try:
                async with self._dialer.spdy(destination, patience) as socket, asyncio.TaskGroup() as tasks:
                    seconds_to_open = loop.time() - start
                    connection = SpdyConnection(socket, self._transport.address, seconds_to_open, connections.changed)
                    reading = tasks.create_task(connection.read())
                    opened.set_result(connection)
                    await connection.is_needless.wait()
                    reading.cancel()
                    with suppress(ValueError):  # It was cut before it could be listed.
                        connections.all.remove(connection)
            except Exception as error:
                failure = error
            finally:
                if not opened.done():
                    opened.set_exception(failure)

        task = asyncio.create_task(keep_open())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            connection = await opened
        except asyncio.CancelledError:
            task.cancel()
            raise
        if connection.is_needless.is_set():
            raise Unreachable(reports.CLOSED_AT_ONCE)
        connections.all.append(connection)  # Only now, so that no other client can take it first.
        return connection


async def _reuse(held: AsyncExitStack, connections: _PodConnections, port: int) -> Tunnel | None:
    """A connection may have died unnoticed. No byte is sent until the node has answered, so then none is lost."""
    if not (free := connections.free):
        return None
    connection = free[0]
    # One round trip is needed, and opening it took several.
    patience = min(max(_LEAST_ACCEPT_SECONDS, connection.seconds_to_open), reports.GREETING_SECONDS)
    try:
        return await _begin(held, connections, connection, port, patience)
    except Unreachable:
        for other in free:  # They have been idle on the same network.
            other.retire()
        return None


async def _begin(
    held: AsyncExitStack, connections: _PodConnections, connection: SpdyConnection, port: int, patience: float
) -> Tunnel:
    tunnel = connection.open_tunnel(port)
    connections.changed()
    try:
        await tunnel.accepted(patience)
    except BaseException:
        connection.leave(tunnel)
        raise
    held.callback(connection.leave, tunnel)
    return tunnel
