"""Repaints soon after a change, never often, and not at all while nothing changes."""

import asyncio
import time
from collections.abc import Awaitable, Callable

_FRAME_SECONDS = 0.03
_BREATH_SECONDS = 0.003  # Of work between two turns for the keyboard.


class Throttle:
    """Its owner runs it as a worker."""

    def __init__(self, work: Callable[[], Awaitable[None]], period: float = 0.05) -> None:
        self._work, self._period, self._due = work, period, asyncio.Event()
        self._resume_at = self._breathed_at = self._waited = 0.0

    def wake(self) -> None:
        self._due.set()

    def give_way(self) -> None:
        """Let the frame for a key go out before any more work."""
        self._resume_at = time.monotonic() + _FRAME_SECONDS

    async def let_keys_through(self) -> None:
        """Long work calls this between its steps."""
        now = time.monotonic()
        if now < self._resume_at or now - self._breathed_at > _BREATH_SECONDS:
            await asyncio.sleep(max(0.001, self._resume_at - now))
            self._breathed_at = time.monotonic()
            self._waited += self._breathed_at - now

    async def run(self) -> None:
        while True:
            await self._due.wait()
            await self.let_keys_through()
            self._due.clear()
            start, self._waited = time.monotonic(), 0
            await self._work()
            worked = time.monotonic() - start - self._waited
            await asyncio.sleep(max(self._period - worked, 3 * worked))  # Slow work leaves most time to the rest.
