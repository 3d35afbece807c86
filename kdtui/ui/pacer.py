"""Repaints soon after a change, never often, and not at all while nothing changes."""

import asyncio
import time
from collections.abc import Awaitable, Callable

_FRAME_SECONDS = 0.03


class Pacer:
    """Its owner runs it as a worker."""

    def __init__(self, work: Callable[[], Awaitable[None]], period: float = 0.05) -> None:
        self._work, self._period, self._due = work, period, asyncio.Event()
        self._resume_at = 0.0

    def wake(self) -> None:
        self._due.set()

    def give_way(self) -> None:
        """Let the frame for a key go out before any more work."""
        self._resume_at = time.monotonic() + _FRAME_SECONDS

    async def breathe(self) -> None:
        """Long work calls this between its steps."""
        await asyncio.sleep(max(0.001, self._resume_at - time.monotonic()))

    async def run(self) -> None:
        while True:
            await self._due.wait()
            await self.breathe()
            self._due.clear()
            start = time.monotonic()
            await self._work()
            took = time.monotonic() - start
            await asyncio.sleep(max(self._period - took, took))  # Slow work leaves as much time for the rest.
