"""Tells a log that is silent from a stream that has stalled, since logs have no heartbeat."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager

from kdtui.discovery.backoff import Backoff

_SHORTEST_SECONDS = 15
_LONGEST_SECONDS = 300
_LONGEST_NAP_SECONDS = 12  # A line may shorten the patience meanwhile, though to no less than this.
_SOON_ENOUGH_SECONDS = 0.01  # A timer may fire a little early.
_IN_FLIGHT_SECONDS = 0.5  # A line that the node has just written may still be on its way.


class Pace:
    """How long a container's silence may last before it is looked into."""

    def __init__(self) -> None:
        self._backoff = Backoff(_SHORTEST_SECONDS, _LONGEST_SECONDS)
        self._learned_until = 0.0
        self.patience = self._backoff.next()

    def stayed_silent(self) -> None:
        self.patience = self._backoff.next()

    def spoke(self, now: float, pause: float) -> None:
        """Twice the longest recent pause is no cause for doubt. A pause that does not come again is forgotten."""
        fitting = min(max(_SHORTEST_SECONDS, 2 * pause), _LONGEST_SECONDS)
        if fitting >= self._backoff.first or now > self._learned_until:
            self._backoff.first = fitting
            self._learned_until = now + fitting
        self._backoff.reset()
        self.patience = self._backoff.next()


class SilenceWatch:
    """Watches over one followed response."""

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
            patience = _SHORTEST_SECONDS if self._status_changed.is_set() else self._pace.patience
            waited = min(self.silent_for, self._loop.time() - start) if self._wait else 0
            if self._wait and patience - waited < _SOON_ENOUGH_SECONDS:
                return self._wait
            await asyncio.sleep(min(patience - waited, _LONGEST_NAP_SECONDS))
