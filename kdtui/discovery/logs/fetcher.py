"""Gets the lines of a run that lie beyond the cursor, and as few others as it can.

A request by time replays the last seconds before the cursor, which for a silent container may be all of its start-up.
So a silent stream is left open while the node is asked for the last line alone, and one that was cut while silent is
resumed from its last few lines.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager, nullcontext, suppress

from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, Forbidden, Rejected, Throttled, Unauthorized
from kdtui.cluster.protocol import Cluster, LogRequest
from kdtui.discovery.backoff import Backoff
from kdtui.discovery.logs.bookmark import Bookmark, RunProgress
from kdtui.discovery.logs.whole_log import read_log
from kdtui.discovery.runtime import contained
from kdtui.model.logs.lines import Splitter

_SHORTEST_PATIENCE = 15  # Seconds of silence, like the next.
_LONGEST_PATIENCE = 300
_LONGEST_NAP_SECONDS = 12  # A line may shorten the patience meanwhile, though to no less than this.
_SOON_ENOUGH_SECONDS = 0.01  # A timer may fire a little early.
_IN_FLIGHT_SECONDS = 0.5  # A line that the node has just written may still be on its way.

_RESUME_LINES = 10
_CHECK_SECONDS = 3
_QUIET_SECONDS = 5


class Pace:
    """How long a container's silence may last before it is looked into."""

    def __init__(self) -> None:
        self._backoff = Backoff(_SHORTEST_PATIENCE, _LONGEST_PATIENCE)
        self._learned_until = 0.0
        self.patience = self._backoff.next()

    def stayed_silent(self) -> None:
        self.patience = self._backoff.next()

    def spoke(self, now: float, pause: float) -> None:
        """Twice the longest recent pause is no cause for doubt. A pause that does not come again is forgotten."""
        fitting = min(max(_SHORTEST_PATIENCE, 2 * pause), _LONGEST_PATIENCE)
        if fitting >= self._backoff.first or now > self._learned_until:
            self._backoff.first = fitting
            self._learned_until = now + fitting
        self._backoff.reset()
        self.patience = self._backoff.next()


class SilenceWatch:
    """Tells a log that is silent from a followed response that has stalled, since logs have no heartbeat."""

    def __init__(self, pace: Pace, is_complete: Callable[[], Awaitable[bool]], status_changed: asyncio.Event) -> None:
        """`is_complete` tells whether the node has no line that is not delivered."""
        self._pace = pace
        self._is_complete = is_complete
        self._status_changed = status_changed
        self._loop = asyncio.get_running_loop()
        self._wait: asyncio.Timeout | None = None  # For the next chunk. None while one is being delivered.
        self._silent_since = self._loop.time()

    @property
    def silent_for(self) -> float:
        """How long the latest wait for a chunk has lasted."""
        return self._loop.time() - self._silent_since

    @contextmanager
    def running(self) -> Iterator[None]:
        watching = asyncio.create_task(self._watch())
        try:
            yield
        finally:
            watching.cancel()

    async def next_chunk(self, chunks: AsyncIterator[bytes]) -> bytes | None:
        """None at the end. Raises `TimeoutError` if the stream has stalled."""
        self._silent_since = self._loop.time()
        try:
            async with asyncio.timeout(None) as self._wait:
                return await anext(chunks, None)
        finally:
            self._wait = None

    def brought_lines(self) -> None:
        """The last chunk had new ones."""
        self._pace.spoke(self._loop.time(), self.silent_for)

    async def _watch(self) -> None:
        while True:
            wait = await self._too_long_a_wait()
            self._pace.stayed_silent()
            # Once the run is over, its stream should have ended by itself.
            if self._status_changed.is_set() or not await self._is_complete():
                await asyncio.sleep(_IN_FLIGHT_SECONDS)
                if wait is self._wait:
                    wait.reschedule(self._loop.time())
                    return

    async def _too_long_a_wait(self) -> asyncio.Timeout:
        start = self._loop.time()
        while True:
            patience = _SHORTEST_PATIENCE if self._status_changed.is_set() else self._pace.patience
            waited = min(self.silent_for, self._loop.time() - start) if self._wait else 0
            if self._wait and patience - waited < _SOON_ENOUGH_SECONDS:
                return self._wait
            await asyncio.sleep(min(patience - waited, _LONGEST_NAP_SECONDS))


class _TailTooShort(Exception):
    """More has been logged since the cursor than the response goes back."""


class Fetcher:
    def __init__(self, cluster: Cluster, bookmark: Bookmark, status_changed: asyncio.Event) -> None:
        self._cluster = cluster
        self._bookmark = bookmark
        self._cursor = bookmark.cursor
        self._status_changed = status_changed
        self._pace = Pace()
        self._is_quiet = False  # The last response that opened was silent at its end, so little has been missed.
        self.ended_quietly = False  # That was the very last request, as when a load balancer cuts an idle stream.

    async def new_lines(self, log: LogRequest, progress: RunProgress) -> AsyncGenerator[list[bytes]]:
        """Until a response ends. `log` names no time and no tail. Raises `TimeoutError` if the stream has stalled."""
        may_go_by_tail = self._is_quiet and log.follow and self._cursor.has_earlier_lines
        self.ended_quietly = False
        if progress.tail == 0:  # Even with no history wanted, a cut needs a place to resume from.
            self._cursor.advance(await read_log(self._cluster, replace(log, follow=False, tail=_RESUME_LINES)))
            progress.tail = None
        if may_go_by_tail:
            with suppress(_TailTooShort):
                async with aclosing(self._response(log, progress, by_tail=True)) as batches:
                    async for lines in batches:
                        yield lines
                return
        async with aclosing(self._response(log, progress, by_tail=False)) as batches:
            async for lines in batches:
                yield lines

    async def _response(self, log: LogRequest, progress: RunProgress, *, by_tail: bool) -> AsyncGenerator[list[bytes]]:
        since = self._cursor.rewind() or self._bookmark.since
        if by_tail:
            request = replace(log, tail=self._cursor.span + _RESUME_LINES)
        else:
            request = replace(log, since=since, tail=progress.tail)
        splitter = Splitter(is_since_a_time=request.since is not None)
        silence = SilenceWatch(self._pace, lambda: self._is_complete(log), self._status_changed)
        is_open = False
        is_placed = not by_tail
        lines: list[bytes] = []
        async with aclosing(self._cluster.logs(request)) as chunks:
            try:
                with silence.running() if log.follow else nullcontext():
                    while (chunk := await silence.next_chunk(chunks)) is not None:
                        is_open = True
                        progress.tail = None
                        lines += splitter.feed(chunk)
                        is_placed = is_placed or self._finds_place(lines)
                        if is_placed:
                            if unseen := self._cursor.unseen(lines):
                                silence.brought_lines()
                                yield unseen
                            lines = []
            finally:
                self.ended_quietly = is_open and silence.silent_for >= _QUIET_SECONDS
                if is_open:
                    self._is_quiet = self.ended_quietly
        unterminated = splitter.finish()
        if splitter.complaint:
            self.ended_quietly = False
            raise Rejected(splitter.complaint)
        if not is_placed:
            raise _TailTooShort
        progress.unterminated = self._cursor.unseen(unterminated)

    def _finds_place(self, lines: list[bytes]) -> bool:
        is_found = self._cursor.is_found_in(lines)
        if is_found is False:
            raise _TailTooShort
        return bool(is_found)

    async def _is_complete(self, log: LogRequest) -> bool:
        """Whether the node's last whole line is delivered. If the node does not say, it may not be."""
        request = replace(log, follow=False, since=self._bookmark.since, tail=self._cursor.span + 1)
        try:
            async with asyncio.timeout(_CHECK_SECONDS):
                with contained("checking a silent log"):
                    tail = await read_log(self._cluster, request, whole_lines=True)
        except (Throttled, Unauthorized, Forbidden):
            return True  # A new stream would be turned away too, so this one is kept.
        except (ClusterError, TimeoutError):
            return False
        return self._cursor.is_at_the_end_of(tail)
