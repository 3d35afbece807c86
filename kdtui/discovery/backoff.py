"""Pauses between retries."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

from msgspec import Struct

from kdtui.cluster.errors import Forbidden, NotFound, Rejected, Throttled

ATTEMPTS_WHEN_THROTTLED = 10  # As in client-go.
_P = ParamSpec("_P")
_T = TypeVar("_T")


class Backoff(Struct):
    """Doubles from `first` to `longest` seconds, with jitter so that many streams spread out."""

    first: float
    longest: float
    failures: int = 0

    def next(self) -> float:
        pause = min(self.first * 2.0 ** min(self.failures, 16), self.longest)
        self.failures += 1
        return pause * random.uniform(0.8, 1)

    async def pause(self, error: Exception | None = None) -> None:
        """A 429 says for how long at least."""
        await asyncio.sleep(max(self.next(), error.retry_after if isinstance(error, Throttled) else 0))

    def reset(self) -> None:
        self.failures = 0


class Retry:
    """A broken network is tried often, to catch up soon after its return. A refusal is tried seldom."""

    def __init__(self) -> None:
        self._often = Backoff(0.25, 3)
        self._seldom = Backoff(2, 60)

    def reset(self) -> None:
        self._often.reset()
        self._seldom.reset()

    async def wait(self, error: Exception | None = None) -> None:
        is_refusal = isinstance(error, Forbidden | NotFound | Rejected)
        await (self._seldom if is_refusal else self._often).pause(error)


async def despite_throttling(request: Callable[_P, Awaitable[_T]], *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """A 429 only asks for a pause. It is a failure once it has been the answer ten times."""
    backoff = Backoff(0.25, 3)
    for _ in range(ATTEMPTS_WHEN_THROTTLED - 1):
        try:
            return await request(*args, **kwargs)
        except Throttled as error:
            await backoff.pause(error)
    return await request(*args, **kwargs)


async def happens_within(event: asyncio.Event, seconds: float | None) -> bool:
    """Not `asyncio.wait_for`, which in Python 3.11 swallows a cancellation that comes with the event."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
