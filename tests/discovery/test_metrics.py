import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest

from kdtui.cluster import errors
from kdtui.model.kubernetes.objects import Metadata, Place
from kdtui.model.kubernetes.usage import PodMetrics
from tests.support.world import START, virtual_clock

REQUEST = ("list", "pods.metrics.k8s.io")


@asynccontextmanager
async def polling(world):
    await world.watch()
    task = asyncio.create_task(world.engine.metrics.run(lambda: None))
    try:
        yield
    finally:
        task.cancel()


def look_at(world, *names):
    pods = {name: (Place("test", "shop"), Metadata(name, uid=name, creation_timestamp=START)) for name in names}
    world.engine.metrics.set_view(pods)


def measure(world, *names, at=None):
    world.cluster.samples = {("shop", name): PodMetrics(timestamp=at or virtual_clock()) for name in names}


async def test_only_pods_that_rest_in_view_are_polled_and_each_sample_counts_once(world):
    async with polling(world):
        measure(world, "a", "b", "c")
        look_at(world, "c")
        await world.settle(0.1)
        look_at(world, "a", "new")
        await world.settle(20)
        measure(world, "a", "b", "c")
        await world.settle(15)
        assert {uid: len(samples) for uid, samples in world.engine.metrics.trends.items()} == {"a": 2}
        assert world.cluster.requests[REQUEST] == 6
        look_at(world)
        await world.settle(600)
        assert world.cluster.requests[REQUEST] == 6


@pytest.mark.parametrize("error", [None, errors.forbidden("list", "pods", "shop", "test")], ids=["absent", "forbidden"])
async def test_where_there_are_none_it_asks_once_and_says_nothing(world, error):
    async with polling(world):
        world.cluster.failures[REQUEST] = error
        look_at(world, "a", "b")
        await world.settle(60)
        look_at(world, "c")
        await world.settle(500)
        assert (world.cluster.requests[REQUEST], world.session.events.notes) == (1, [])


async def test_figures_go_while_the_api_is_down_and_come_back_after(world):
    async with polling(world):
        measure(world, "a", "b")
        look_at(world, "a", "b")
        await world.settle(1)
        assert len(world.engine.metrics.trends) == 2
        world.cluster.failures[REQUEST] = errors.Unreachable("503")
        await world.settle(16)
        assert not world.engine.metrics.trends
        world.cluster.failures.clear()
        await world.settle(61)
        assert len(world.engine.metrics.trends) == 2


async def test_a_sample_of_an_earlier_pod_of_that_name_is_left_out(world):
    async with polling(world):
        measure(world, "db-0", at=START - timedelta(seconds=5))
        look_at(world, "db-0")
        await world.settle(1)
        assert (world.cluster.requests[REQUEST], world.engine.metrics.trends) == (1, {})
