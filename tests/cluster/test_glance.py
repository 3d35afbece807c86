import asyncio
from contextlib import aclosing

import pytest

from kdtui.cluster.glance import Glance
from kdtui.cluster.protocol import Query
from kdtui.model.kubernetes.kinds import POD
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.time import system_clock
from tests.support.world import FlakyCluster, Shop


@pytest.mark.looptime
async def test_a_watch_opens_only_after_a_while_and_misses_nothing():
    cluster, query = FlakyCluster(), Query(POD, "shop", Pod)
    shop, glance = Shop(cluster, system_clock), Glance(cluster)
    shop.pod("listed")
    version = (await glance.page(query)).version

    async def first_name():
        async with aclosing(glance.watch(query, version)) as changes:
            return await anext(change.object.metadata.name async for change in changes if change.object)

    watching = asyncio.create_task(first_name())
    shop.pod("meanwhile")
    await asyncio.sleep(4)
    assert cluster.requests["watch", "pods"] == 0
    assert await watching == "meanwhile"
