"""The carriers to each forwarded port. While a forward stands by, they are kept for its next clients."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from operator import attrgetter

from kdtui.cluster.errors import ClusterError, Forbidden, Unreachable
from kdtui.cluster.kube import upgrade
from kdtui.cluster.kube.sockets import CUT
from kdtui.cluster.kube.transport import Transport
from kdtui.cluster.kube.tunnels import reports
from kdtui.cluster.kube.tunnels.carrier import Carrier
from kdtui.cluster.kube.tunnels.dialer import Destination, Dialer, NoSpdy
from kdtui.cluster.protocol import Tunnel

MOST_FREE = 8
_SURPLUS_SECONDS = 30  # After this long with no client coming or going, one free carrier is enough.
_SPARE_PATIENCE = 35  # An API server takes 30 s to say that it cannot reach a node.
_SPARE_PAUSE_SECONDS = 0.25
_LEAST_ACCEPT_SECONDS = 1


class _Carriers:
    """Those to one destination."""

    def __init__(self) -> None:
        self.all: list[Carrier] = []
        self.users = 0  # Tunnels and standbys.
        self.standbys = 0
        self.needs_channels = False
        self.has_changed = asyncio.Event()

    @property
    def free(self) -> list[Carrier]:
        """Those with no spent tunnel come first, since one may yet come back to life."""
        return sorted((carrier for carrier in self.all if carrier.is_free), key=attrgetter("has_tunnels"))

    @property
    def lacks_a_spare(self) -> bool:
        free = self.free
        return len(free) < MOST_FREE and all(carrier.has_tunnels for carrier in free)

    def changed(self) -> None:
        self.keep_free(MOST_FREE if self.standbys else 0)
        self.has_changed.set()

    def retire_those_not_to(self, address: str) -> None:
        """The kubeconfig may have given the context another server, with no request since to notice."""
        for carrier in self.all:
            if carrier.address != address:
                carrier.retire()

    def keep_free(self, most: int) -> None:
        for carrier in self.free[most:]:
            carrier.retire()


class TunnelPool:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._dialer = Dialer(transport)
        self._carriers: dict[Destination, _Carriers] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def tunnel(self, namespace: str, pod: str, port: int) -> AsyncIterator[Tunnel]:
        destination = Destination(namespace, pod, port)
        async with AsyncExitStack() as held:
            carriers = held.enter_context(self._using(destination))
            carriers.retire_those_not_to(self._transport.address)
            yield await _reuse(held, carriers, port) or await self._dial(held, carriers, destination)

    async def stand_by(self, namespace: str, pod: str, port: int, ready: Callable[[], None]) -> None:
        """Keeps a spare carrier, until it is cancelled or cannot open one."""
        destination = Destination(namespace, pod, port)
        with self._using(destination) as carriers:
            carriers.standbys += 1
            try:
                while True:
                    if carriers.lacks_a_spare:
                        await self._open_spare(carriers, destination)
                    ready()
                    await asyncio.sleep(_SPARE_PAUSE_SECONDS)  # A server may close each one as it opens.
                    await _until_a_spare_is_lacking(carriers)
            finally:
                carriers.standbys -= 1
                carriers.changed()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @contextmanager
    def _using(self, destination: Destination) -> Iterator[_Carriers]:
        carriers = self._carriers.setdefault(destination, _Carriers())
        carriers.users += 1
        try:
            yield carriers
        finally:
            carriers.users -= 1
            if not carriers.users:
                del self._carriers[destination]

    async def _dial(self, held: AsyncExitStack, carriers: _Carriers, destination: Destination) -> Tunnel:
        spdy_refusal = None
        if not carriers.needs_channels:
            try:
                carrier = await self._open(carriers, destination, upgrade.PATIENCE)
            except NoSpdy as refusals:
                spdy_refusal = refusals.by_itself
            else:
                return await _begin(held, carriers, carrier, destination.port, reports.GREETING_SECONDS)
        try:
            tunnel = await held.enter_async_context(self._dialer.channels(destination, upgrade.PATIENCE))
        except ClusterError as error:
            carriers.needs_channels = False
            # If every way is refused, the reason to give is that of the way which every server has.
            raise spdy_refusal if spdy_refusal and upgrade.is_refusal(error) else error from None
        carriers.needs_channels = True
        return tunnel

    async def _open_spare(self, carriers: _Carriers, destination: Destination) -> None:
        try:
            await self._open(carriers, destination, _SPARE_PATIENCE)
        except NoSpdy as refusals:
            # Unless WebSockets are forbidden too, a client may get through by channels, and no right is missing.
            is_forbidden = isinstance(refusals.in_websocket, Forbidden)
            raise refusals.by_itself if is_forbidden else refusals.in_websocket from None

    async def _open(self, carriers: _Carriers, destination: Destination, patience: float) -> Carrier:
        """A carrier outlives its first client, so it has a task of its own."""
        opened: asyncio.Future[Carrier] = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(self._carry(carriers, destination, patience, opened))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            carrier = await opened
        except asyncio.CancelledError:
            task.cancel()
            raise
        if carrier.is_needless.is_set():
            raise Unreachable(reports.CLOSED_AT_ONCE)
        carriers.all.append(carrier)  # Only now, so that no other client can take it first.
        return carrier

    async def _carry(
        self, carriers: _Carriers, destination: Destination, patience: float, opened: asyncio.Future[Carrier]
    ) -> None:
        loop = asyncio.get_running_loop()
        start = loop.time()
        failure: Exception = Unreachable(CUT)
        try:
            async with self._dialer.spdy(destination, patience) as socket, asyncio.TaskGroup() as tasks:
                carrier = Carrier(socket, self._transport.address, loop.time() - start, carriers.changed)
                reading = tasks.create_task(carrier.read())
                opened.set_result(carrier)
                await carrier.is_needless.wait()
                reading.cancel()
                with suppress(ValueError):  # It was cut before it could be listed.
                    carriers.all.remove(carrier)
        except Exception as error:
            failure = error
        finally:
            if not opened.done():
                opened.set_exception(failure)


async def _reuse(held: AsyncExitStack, carriers: _Carriers, port: int) -> Tunnel | None:
    """A carrier may have died unnoticed. No byte is sent until the node has answered, so then none is lost."""
    if not (free := carriers.free):
        return None
    carrier = free[0]
    # One round trip is needed, and opening it took several.
    patience = min(max(_LEAST_ACCEPT_SECONDS, carrier.seconds_to_open), reports.GREETING_SECONDS)
    try:
        return await _begin(held, carriers, carrier, port, patience)
    except Unreachable:
        for other in free:  # They have been idle on the same network.
            other.retire()
        return None


async def _begin(held: AsyncExitStack, carriers: _Carriers, carrier: Carrier, port: int, patience: float) -> Tunnel:
    tunnel = carrier.open_tunnel(port)
    carriers.changed()
    try:
        await tunnel.accepted(patience)
    except BaseException:
        carrier.leave(tunnel)
        raise
    held.callback(carrier.leave, tunnel)
    return tunnel


async def _until_a_spare_is_lacking(carriers: _Carriers) -> None:
    while not carriers.lacks_a_spare:
        carriers.has_changed.clear()
        try:
            async with asyncio.timeout(_SURPLUS_SECONDS):
                await carriers.has_changed.wait()
        except TimeoutError:
            carriers.keep_free(1)
