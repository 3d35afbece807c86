"""A cluster for a command that looks once and ends.

Each watch holds a connection, and twenty namespaces have three hundred. Most such commands end before any has news.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from kdtui.cluster.protocol import Change, Cluster, Page, Query
from kdtui.cluster.wrapper import Wrapper

_SECONDS_BEFORE_A_WATCH = 5  # It then goes on from its list, so it misses nothing.
_LISTS_AT_ONCE = 32  # The others reuse these connections.


class Glance(Wrapper):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._turns = asyncio.Semaphore(_LISTS_AT_ONCE)

    async def page(self, query: Query, token: str = "") -> Page:
        async with self._turns:
            return await super().page(query, token)

    async def watch(self, query: Query, version: str) -> AsyncGenerator[Change]:
        await asyncio.sleep(_SECONDS_BEFORE_A_WATCH)
        async with aclosing(super().watch(query, version)) as changes:
            async for change in changes:
                yield change
