"""Decides how long the requests of one operation are worth repeating."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from msgspec import Struct

from kdtui.cluster.errors import ClusterError, ServerFailure, Throttled, Unauthorized, Unreachable
from kdtui.discovery.backoff import ATTEMPTS_WHEN_THROTTLED, Backoff

_T = TypeVar("_T")


class Patience(Struct, frozen=True):
    attempts: int
    seconds: float  # An attempt can take long to fail, as when a webhook hangs.


USUAL = Patience(attempts=5, seconds=20)  # The pauses add up to 7 s.
UNATTENDED = Patience(attempts=25, seconds=90)  # Nobody will try again, so it outlasts a restart of the API server.


class Attempts(Struct):
    """Those of one request."""

    deadline: float
    backoff: Backoff


class Retrying:
    def __init__(self, patience: Patience = USUAL) -> None:
        self.outage: ClusterError | None = None  # Once the cluster is out of reach, nothing more is sent.
        self._patience = patience
        self._server_keeps_failing = False

    async def first(self, request: Callable[[], Awaitable[_T]]) -> _T:
        """A cluster that has never answered is more often wrongly named than briefly away, so that is told at once."""
        try:
            return await request()
        except (Throttled, ServerFailure):
            return await self.run(request)

    async def run(self, request: Callable[[], Awaitable[_T]]) -> _T:
        """For a request that is safe to repeat."""
        attempts = self.begin()
        while not self.outage:
            try:
                return await request()
            except ClusterError as error:
                if not await self.pause_after(error, attempts):
                    raise self.give_up(error) from None
        raise self.outage

    def begin(self) -> Attempts:
        return Attempts(asyncio.get_running_loop().time() + self._patience.seconds, Backoff(0.5, 4))

    async def pause_after(self, error: ClusterError, attempts: Attempts) -> bool:
        """False if another attempt would not help."""
        made = attempts.backoff.failures + 1
        if isinstance(error, Throttled):
            may_help = made < max(ATTEMPTS_WHEN_THROTTLED, self._patience.attempts)
        else:
            is_spent = made >= self._patience.attempts or asyncio.get_running_loop().time() >= attempts.deadline
            fails_for_all = isinstance(error, ServerFailure) and self._server_keeps_failing
            may_help = isinstance(error, Unreachable) and not (is_spent or fails_for_all)
        if may_help:
            await attempts.backoff.pause(error)
        return may_help

    def give_up(self, error: ClusterError) -> ClusterError:
        """Gives the error to raise. Later requests go by it, or a hundred objects would each take as long to fail."""
        if isinstance(error, ServerFailure):
            self._server_keeps_failing = True
        elif isinstance(error, Unreachable | Unauthorized):
            self.outage = self.outage or error
            return self.outage
        return error
