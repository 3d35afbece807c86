"""A wait on hundreds of objects rests while nothing happens, and still ends on time."""

import asyncio

import pytest

from kdtui.discovery.waiter import Terms, Waiter
from tests.support.world import spec

NAMES = [f"app{number}" for number in range(200)]


@pytest.fixture
async def last_pod(deploy):
    """All the others are ready."""
    return [deploy(name, started=name != NAMES[-1]) for name in NAMES][-1]


@pytest.fixture
def everything():
    return spec(*(f"deploy/{name}" for name in NAMES))


async def test_it_seldom_looks_while_nothing_happens(world, last_pod, everything):
    looks = []
    waiting = asyncio.create_task(Waiter(world.engine, Terms(timeout=20), looks.append).run())
    await world.watch(everything)
    assert (await waiting).exit_code == 124
    assert 2 < len(looks) < 15


async def test_it_ends_as_soon_as_the_last_pod_has_settled(world, shop, last_pod, everything, begin_wait):
    waiting = await begin_wait(everything)
    await world.settle(9)
    shop.start(last_pod)
    assert (await waiting)[:2] == (0, 14)


async def test_a_fault_gets_its_patience_and_no_more(world, shop, last_pod, everything, begin_wait):
    waiting = await begin_wait(everything)
    await world.settle(9)
    shop.wait(last_pod, "ImagePullBackOff")
    assert (await waiting)[:2] == (1, 24)
