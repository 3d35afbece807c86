"""Repaints soon after a change, never often, and not at all while nothing changes."""

import asyncio
import time
from collections.abc import Awaitable, Callable


class Pacer:
    """Its owner runs it as a worker."""

    def __init__(self, work: Callable[[], Awaitable[None]], period: float = 0.05) -> None:
        self._work, self._period, self._due = work, period, asyncio.Event()

    def wake(self) -> None:
        self._due.set()

    async def run(self) -> None:
        while True:
            await self._due.wait()
            self._due.clear()
            start = time.monotonic()
            await self._work()
            took = time.monotonic() - start
            await asyncio.sleep(max(self._period - took, took))  # Slow work leaves as much time for the rest.
