"""Runs a repaint soon after a change, never often, and not at all while nothing changes. Keys come first.

All of kdtui shares one event loop, so a key waits for whatever is running. Three rules keep that wait short:

- Repaints are at least a period apart, and take at most a quarter of the time.
- Long work stops every few milliseconds, to let a waiting key through.
- After a key, work pauses until that key's frame has gone out.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

_FRAME_SECONDS = 0.03
_LONGEST_STRETCH_SECONDS = 0.003
_SHORTEST_PAUSE_SECONDS = 0.001  # A real timer, so that the loop also reads its input.
_REST_PER_WORK = 3


class Throttle:
    """Its owner runs it as a worker."""

    def __init__(
        self, work: Callable[[], Awaitable[None]], period: float = 0.05, may_work: asyncio.Event | None = None
    ) -> None:
        """Waiting for `may_work` is no work, so it earns no rest."""
        self._work = work
        self._may_work = may_work
        self._period = period
        self._is_due = asyncio.Event()
        self._is_urgent = asyncio.Event()
        self._is_working = False
        self._paused_until = 0.0
        self._stretch_began = 0.0
        self._seconds_paused = 0.0  # Within the current piece of work.

    @property
    def is_idle(self) -> bool:
        """All that it was woken for has been done."""
        return not (self._is_due.is_set() or self._is_working)

    def wake(self) -> None:
        self._is_due.set()

    def wake_at_once(self) -> None:
        """With no rest first. It is for a rare change that the user is waiting for."""
        self._is_urgent.set()
        self.wake()

    def wake_after_frame(self) -> None:
        self._paused_until = time.monotonic() + _FRAME_SECONDS
        self.wake()

    async def let_keys_through(self) -> None:
        """Long work calls this between its steps."""
        now = time.monotonic()
        if now < self._paused_until or now - self._stretch_began > _LONGEST_STRETCH_SECONDS:
            await asyncio.sleep(max(_SHORTEST_PAUSE_SECONDS, self._paused_until - now))
            self._stretch_began = time.monotonic()
            self._seconds_paused += self._stretch_began - now

    async def run(self) -> None:
        while True:
            await self._is_due.wait()
            await self.let_keys_through()
            if self._may_work:
                await self._may_work.wait()
            self._is_due.clear()
            self._is_urgent.clear()
            self._seconds_paused = 0
            start = time.monotonic()
            self._is_working = True
            await self._work()
            self._is_working = False
            seconds_worked = time.monotonic() - start - self._seconds_paused
            with suppress(TimeoutError):
                async with asyncio.timeout(max(self._period - seconds_worked, _REST_PER_WORK * seconds_worked)):
                    await self._is_urgent.wait()
