"""One tunnel in a SPDY connection: a stream for its data, and one for the node's report."""

import asyncio
from collections.abc import Callable
from enum import Enum, auto

from kdtui.cluster.errors import ClusterError, Unreachable
from kdtui.cluster.kube.sockets import Socket
from kdtui.cluster.kube.tunnels import reports, spdy

_SMALL_REQUESTS = 2**16  # More than this may still be on its way when the pod answers, in the way of the next client.
_SPENT_SECONDS = 5  # Then its connection in the pod is closed. A debugger, for one, takes no other client until it is.


class _Turn(Enum):
    """Who is expected to speak next."""

    POD = auto()
    CLIENT = auto()  # The pod has spoken last.
    NOBODY = auto()  # The client has had its answer, and then finished. All but certainly, it has hung up.
    POD_ALONE = auto()  # The client has finished, and is still being answered or waits to be.


class StreamPair:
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
            self._take_data(frame)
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

    def _take_data(self, frame: spdy.Frame) -> None:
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

    async def _news(self) -> None:
        self._has_news.clear()
        await self._has_news.wait()
