"""List, then watch, for ever. Failure is an event."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from msgspec import Struct

from kdtui.cluster.errors import ClusterError, Expired, Forbidden, NotFound, Throttled, Unreachable
from kdtui.cluster.protocol import Change, Cluster, Query
from kdtui.discovery.backoff import Retry, despite_throttling
from kdtui.model.kubernetes.objects import Object

_ROUTINE_SECONDS = 1  # A watch that ends sooner is failing, however politely.


class Listed(Struct, frozen=True):
    """Replaces all earlier state."""

    objects: Sequence[Object]


class Paged(Struct, frozen=True):
    """Part of a list that is still coming. `Listed` will have these objects too."""

    objects: Sequence[Object]


class Interrupted(Struct, frozen=True):
    error: ClusterError


class Reopening(Struct, frozen=True):
    """A watch has ended, and the next is asked for. Nothing vouches for the data until that one is open."""

    error: Unreachable | Throttled | None = None  # A single failure after all was well, as when a connection is cut.


WatchEvent = Paged | Listed | Change | Reopening | Interrupted


async def list_and_watch(cluster: Cluster, query: Query) -> AsyncGenerator[WatchEvent]:
    attempts = _Attempts(cluster, query)
    retry = Retry()
    while True:
        failure = None
        try:
            async with aclosing(attempts.attempt()) as events:
                async for event in events:
                    yield event
        except Expired:
            attempts.version = ""  # Routine: the server keeps only recent history.
        except ClusterError as error:
            failure = error
            if isinstance(error, Forbidden | NotFound):
                attempts.version = ""  # A role that may list but not watch still gets fresh lists.
        lasted = attempts.seconds_open >= _ROUTINE_SECONDS
        if lasted:
            retry.reset()
            attempts.all_was_well = True
        yield attempts.ended_by(failure)
        if failure or not lasted:
            await retry.wait(failure)


class _Attempts:
    """One attempt after another, each going on from the version that the last one reached."""

    def __init__(self, cluster: Cluster, query: Query) -> None:
        self._cluster = cluster
        self._query = query
        self._opened_at: float | None = None
        self.version = ""  # Empty: list first.
        self.all_was_well = False  # Nothing has failed since a list came, or a watch lasted.

    @property
    def seconds_open(self) -> float:
        """For how long the latest attempt has had a watch."""
        return 0 if self._opened_at is None else asyncio.get_running_loop().time() - self._opened_at

    def ended_by(self, failure: ClusterError | None) -> Reopening | Interrupted:
        if failure is None:
            return Reopening()
        is_first_failure = self.all_was_well
        self.all_was_well = False
        if is_first_failure and isinstance(failure, Unreachable | Throttled):
            return Reopening(failure)
        return Interrupted(failure)

    async def attempt(self) -> AsyncGenerator[Paged | Listed | Change]:
        self._opened_at = None
        if not self.version:
            objects: list[Object] = []
            page = await despite_throttling(self._cluster.page, self._query)
            while page.more:
                objects += page.items
                yield Paged(page.items)
                page = await despite_throttling(self._cluster.page, self._query, page.more)
            self.version = page.version
            self.all_was_well = True
            yield Listed([*objects, *page.items])
        async with aclosing(self._cluster.watch(self._query, self.version)) as changes:
            async for change in changes:
                if self._opened_at is None:
                    self._opened_at = asyncio.get_running_loop().time()
                self.version = change.version
                yield change
