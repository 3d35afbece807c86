"""A SPDY connection to a pod's node, which carries tunnels for one client after another.

SPDY here has no flow control, so of two clients on one connection the slower would stall the other. A connection takes
a new client only when its earlier tunnels are over or spent. Until then, nothing connects to the application.
"""

import asyncio
from collections.abc import Callable
from itertools import count

from kdtui.cluster.errors import ClusterError, Unreachable
from kdtui.cluster.kube.sockets import CUT, Socket
from kdtui.cluster.kube.tunnels import spdy
from kdtui.cluster.kube.tunnels.stream_pair import StreamPair

_READ_AHEAD = 2**18
# A spent tunnel that comes back to life should not hold up the client after it, so it gets more slack.
# Past that, it is waited for only as long as it keeps reading.
_READ_AHEAD_BESIDE_ANOTHER = 2**22
_PATIENCE_BESIDE_ANOTHER = 10
_TOO_SLOW = "A client that had finished sending read a late answer too slowly, and was cut off."
_MOST_TUNNELS = 64


class SpdyConnection:
    def __init__(self, socket: Socket, address: str, seconds_to_open: float, changed: Callable[[], None]) -> None:
        self.address = address
        self.seconds_to_open = seconds_to_open
        self._socket = socket
        self._changed = changed
        self._opener = spdy.Opener()
        self._error_streams = count(1, step=4)
        self._tunnels: list[StreamPair] = []  # The oldest first.
        self._by_stream: dict[int, StreamPair] = {}
        self._is_retired = False
        self.is_needless = asyncio.Event()  # It is retired, and its last tunnel has been left.

    @property
    def is_free(self) -> bool:
        has_room = not self._is_retired and len(self._tunnels) < _MOST_TUNNELS
        return has_room and all(tunnel.is_spent for tunnel in self._tunnels)

    @property
    def has_tunnels(self) -> bool:
        return bool(self._tunnels)

    def open_tunnel(self, port: int) -> StreamPair:
        tunnel = StreamPair(self._socket, next(self._error_streams), port, self._changed)
        self._tunnels.append(tunnel)
        self._by_stream[tunnel.error_stream] = tunnel
        self._by_stream[tunnel.data_stream] = tunnel
        tunnel.open(self._opener)
        return tunnel

    def leave(self, tunnel: StreamPair) -> None:
        self._tunnels.remove(tunnel)
        del self._by_stream[tunnel.error_stream]
        del self._by_stream[tunnel.data_stream]
        self._socket.write(spdy.reset(tunnel.data_stream) + spdy.reset(tunnel.error_stream))
        # After any other end, bytes may be stuck on their way, or the pod's sandbox may be gone.
        if self._is_retired or not (tunnel.is_spent or tunnel.has_ended_well):
            self.retire()
        tunnel.end()
        self._changed()

    def retire(self) -> None:
        """It takes no more clients."""
        self._is_retired = True
        if not self._tunnels:
            self.is_needless.set()

    async def read(self) -> None:
        """Hands each frame to its tunnel until the connection ends, and then ends them all."""
        failure: ClusterError = Unreachable(CUT)
        try:
            await self._hand_out_frames()
        except ClusterError as error:
            failure = error
        finally:
            for tunnel in self._tunnels:
                tunnel.end(failure)
            self.retire()
            self._changed()

    async def _hand_out_frames(self) -> None:
        splitter = spdy.Splitter()
        while data := await self._socket.receive():
            for frame in splitter.feed(data):
                if frame.kind == spdy.GO_AWAY:
                    return
                if tunnel := self._by_stream.get(frame.stream):
                    tunnel.take(frame)
                    if tunnel.unread > _READ_AHEAD:
                        await self._slow_down(tunnel)

    async def _slow_down(self, tunnel: StreamPair) -> None:
        later = self._tunnels[self._tunnels.index(tunnel) + 1 :]
        if all(other.is_spent for other in later):
            await tunnel.until_read()
        elif tunnel.unread > _READ_AHEAD_BESIDE_ANOTHER:
            try:
                async with asyncio.timeout(_PATIENCE_BESIDE_ANOTHER):
                    await tunnel.until_read()
            except TimeoutError:
                tunnel.end(Unreachable(_TOO_SLOW))
