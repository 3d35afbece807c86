"""Pauses between retries."""

import asyncio
import random
from contextlib import suppress

from msgspec import Struct

from kdtui.cluster.errors import Forbidden, NotFound, Rejected, Throttled


class Backoff(Struct):
    """Doubles from `first` to `longest` seconds, with jitter so that many streams spread out."""

    first: float
    longest: float
    failures: int = 0

    def next(self) -> float:
        pause = min(self.first * 2.0 ** min(self.failures, 16), self.longest)
        self.failures += 1
        return pause * random.uniform(0.8, 1)


class Retry:
    """A broken network is tried often, to catch up soon after its return. A refusal is tried seldom."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._often, self._seldom = Backoff(0.25, 3), Backoff(2, 60)

    async def wait(self, error: Exception | None = None) -> None:
        pause = (self._seldom if isinstance(error, Forbidden | NotFound | Rejected) else self._often).next()
        await asyncio.sleep(max(pause, error.retry_after) if isinstance(error, Throttled) else pause)


async def happens_within(event: asyncio.Event, seconds: float) -> bool:
    """Not `asyncio.wait_for`, which in Python 3.11 swallows a cancellation that comes with the event."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
