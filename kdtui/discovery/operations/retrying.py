"""Repeats the requests of one operation for as long as that is worth it. They must be safe to repeat."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from kdtui.cluster.errors import ClusterError, ServerFailure, Throttled, Unauthorized, Unreachable
from kdtui.discovery.backoff import ATTEMPTS_WHEN_THROTTLED, Backoff

_T = TypeVar("_T")
_ATTEMPTS = 5  # Their pauses add up to 7 s.
_LONGEST_SECONDS = 20  # An attempt can take long to fail, as when a webhook hangs.


class Retrying:
    def __init__(self) -> None:
        self.outage: ClusterError | None = None  # Once the cluster is out of reach, nothing more is sent.
        self._server_keeps_failing = False

    async def first(self, request: Callable[[], Awaitable[_T]]) -> _T:
        """A cluster that has never answered is more often wrongly named than briefly away, so that is told at once."""
        try:
            return await request()
        except (Throttled, ServerFailure):
            return await self.run(request)

    async def run(self, request: Callable[[], Awaitable[_T]]) -> _T:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + _LONGEST_SECONDS
        backoff = Backoff(0.5, 4)
        while not self.outage:
            try:
                return await request()
            except Throttled as error:
                if backoff.failures + 1 >= ATTEMPTS_WHEN_THROTTLED:
                    raise
                await asyncio.sleep(max(error.retry_after, backoff.next()))
            except Unreachable as error:
                is_spent = backoff.failures + 1 >= _ATTEMPTS or loop.time() >= deadline
                if isinstance(error, ServerFailure) and (is_spent or self._server_keeps_failing):
                    self._server_keeps_failing = True  # Or a hundred objects behind one webhook would take minutes.
                    raise
                if is_spent:
                    self.outage = self.outage or error
                else:
                    await asyncio.sleep(backoff.next())
            except Unauthorized as error:
                self.outage = self.outage or error
        raise self.outage
