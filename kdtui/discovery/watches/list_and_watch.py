"""List, then watch, for ever. Failure is an event."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from msgspec import Struct

from kdtui.cluster.errors import ClusterError, Expired, Forbidden, NotFound
from kdtui.cluster.protocol import Change, Cluster, Query
from kdtui.discovery.backoff import Retry
from kdtui.model.objects import Object

_ROUTINE_SECONDS = 1  # A watch that ends sooner is failing, however politely.


class Listed(Struct, frozen=True):
    """Replaces all earlier state."""

    objects: Sequence[Object]


class Paged(Struct, frozen=True):
    """Part of a list that is still coming. `Listed` will have these objects too."""

    objects: Sequence[Object]


class Interrupted(Struct, frozen=True):
    error: ClusterError


async def list_and_watch(cluster: Cluster, query: Query) -> AsyncGenerator[Paged | Listed | Change | Interrupted]:
    retry, version, loop = Retry(), "", asyncio.get_running_loop()
    while True:
        problem, opened = None, None
        try:
            if not version:
                objects, page = list[Object](), await cluster.page(query)
                while page.more:
                    objects += page.items
                    yield Paged(page.items)
                    page = await cluster.page(query, page.more)
                version = page.version
                yield Listed([*objects, *page.items])
            async with aclosing(cluster.watch(query, version)) as changes:
                async for change in changes:
                    version, opened = change.version, opened or loop.time()
                    yield change
        except Expired:
            version = ""  # Routine: the server keeps only recent history.
        except ClusterError as error:
            problem = error
            if isinstance(error, Forbidden | NotFound):
                version = ""  # A role that may list but not watch still gets fresh lists.
            yield Interrupted(error)
        routine = opened is not None and loop.time() - opened >= _ROUTINE_SECONDS
        if routine:
            retry.reset()
        if problem or not routine:
            await retry.wait(problem)
