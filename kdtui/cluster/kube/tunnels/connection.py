"""A SPDY connection to a pod's node, which carries tunnels for one client after another.

SPDY here has no flow control, so of two clients on one connection the slower would stall the other. A connection takes
a new client only when its earlier tunnels are over or spent. Until then, nothing connects to the application.
"""

import asyncio
from collections.abc import Callable
from enum import Enum, auto
from itertools import count

from kdtui.cluster.errors import ClusterError, Unreachable
from kdtui.cluster.kube.tunnels import reports, spdy
from kdtui.cluster.kube.upgrade import CUT, Socket

_SMALL_REQUESTS = 2**16  # More than this may still be on its way when the pod answers, in the way of the next client.
_SPENT_SECONDS = 5  # Then its connection in the pod is closed. A debugger, for one, takes no other client until it is.

_READ_AHEAD = 2**18
# A spent tunnel that comes back to life should not hold up the client after it, so it gets more slack.
# Past that, it is waited for only as long as it keeps reading.
_READ_AHEAD_BESIDE_ANOTHER = 2**22
_PATIENCE_BESIDE_ANOTHER = 10
_TOO_SLOW = "A client that had finished sending read a late answer too slowly, and was cut off."
_MOST_TUNNELS = 64


class _Turn(Enum):
    """Who is expected to speak next."""

    POD = auto()
    CLIENT = auto()  # The pod has spoken last.
    NOBODY = auto()  # The client has had its answer, and then finished. All but certainly, it has hung up.
    POD_ALONE = auto()  # The client has finished, and is still being answered or waits to be.


class StreamPair:
    """One tunnel in a SPDY connection: a stream for its data, and one for the node's report."""

    def __init__(self, socket: Socket, error_stream: int, port: int, changed: Callable[[], None]) -> None:
        self.error_stream = error_stream
        self.data_stream = error_stream + 2  # A client's streams have odd ids.
        self.unread = 0  # Bytes that wait for `receive`.
        self.is_over = False
        self._socket = socket
        self._port = port
        self._changed = changed
        self._unaccepted = {self.error_stream, self.data_stream}
        self._unfinished = {self.error_stream, self.data_stream}
        self._chunks: list[bytes] = []
        self._turn = _Turn.POD
        self._sent = 0
        self._failure: ClusterError | None = None
        self._has_news = asyncio.Event()
        self._was_read = asyncio.Event()

    @property
    def is_spent(self) -> bool:
        """It stays open only in case its client has closed just one direction."""
        return self._turn is _Turn.NOBODY

    @property
    def has_ended_well(self) -> bool:
        return not self._unfinished and not self._failure

    def open(self, opener: spdy.Opener) -> None:
        """The node connects to the pod's port once it has both streams."""
        request = {"port": str(self._port), "requestid": str(self.error_stream)}
        error = opener.syn_stream(self.error_stream, {"streamtype": "error", **request})
        data = opener.syn_stream(self.data_stream, {"streamtype": "data", **request})
        self._socket.write(error + data)

    async def accepted(self, seconds: float) -> None:
        try:
            async with asyncio.timeout(seconds):
                while self._unaccepted and not self.is_over:
                    await self._news()
        except TimeoutError:
            raise Unreachable(reports.NO_GREETING) from None
        if self._unaccepted:
            raise Unreachable(reports.CLOSED_AT_ONCE)

    async def send(self, data: bytes) -> None:
        # Never with FIN: a second after one, containerd would cut off the pod's answer.
        self._turn = _Turn.POD
        self._sent += len(data)
        await self._socket.send(spdy.frame(self.data_stream, data))

    def done_sending(self) -> None:
        has_had_its_answer = self._turn is _Turn.CLIENT and not self.unread and self._sent < _SMALL_REQUESTS
        self._turn = _Turn.NOBODY if has_had_its_answer else _Turn.POD_ALONE
        if self.is_spent:
            asyncio.get_running_loop().call_later(_SPENT_SECONDS, self._end_if_spent)
        self._changed()

    async def receive(self) -> bytes:
        while not (self._chunks or self.is_over):
            await self._news()
        if not self._chunks and self._failure:
            raise self._failure
        data = b"".join(self._chunks)
        self._chunks.clear()
        self.unread = 0
        self._was_read.set()
        return data

    def take(self, frame: spdy.Frame) -> None:
        """A frame of either of its streams."""
        if self.is_over:
            return
        if frame.kind == spdy.SYN_REPLY:
            self._unaccepted.discard(frame.stream)
        elif frame.kind == spdy.RESET:
            self.end()
        elif frame.body and frame.kind == self.error_stream:
            self.end(reports.failure(frame.body, self._port))
        else:
            if frame.body:
                self._chunks.append(frame.body)
                self.unread += len(frame.body)
                self._socket.heartbeat.pod_spoke()
                has_finished = self._turn in (_Turn.NOBODY, _Turn.POD_ALONE)
                self._turn = _Turn.POD_ALONE if has_finished else _Turn.CLIENT
            if frame.is_last:
                self._unfinished.discard(frame.kind)
                if not self._unfinished:
                    self.end()
        self._has_news.set()

    async def until_read(self) -> None:
        while self.unread and not self.is_over:
            self._was_read.clear()
            await self._was_read.wait()

    def end(self, failure: ClusterError | None = None) -> None:
        """What has arrived can still be read. A failure is no news to a client that has hung up."""
        if not self.is_over:
            self.is_over = True
            self._failure = None if self.is_spent else failure
            self._has_news.set()
            self._was_read.set()

    def _end_if_spent(self) -> None:
        if self.is_spent:
            self.end()

    async def _news(self) -> None:
        self._has_news.clear()
        await self._has_news.wait()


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
        splitter = spdy.Splitter()
        try:
            while data := await self._socket.receive():
                for frame in splitter.feed(data):
                    if frame.kind == spdy.GO_AWAY:
                        return
                    if tunnel := self._by_stream.get(frame.stream):
                        tunnel.take(frame)
                        if tunnel.unread > _READ_AHEAD:
                            await self._slow_down(tunnel)
        except ClusterError as error:
            failure = error
        finally:
            for tunnel in self._tunnels:
                tunnel.end(failure)
            self.retire()
            self._changed()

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
