"""Normal events are evidence, but cost nothing while nothing is pending."""

import pytest

from kdtui.model.events import Warned
from tests.support.world import spec

EVERYTHING = spec(select=[""])


def normal_watches(world):
    return world.cluster.open["events"] - 1  # One is for warnings.


async def test_a_namespace_at_rest_asks_for_none(world, shop):
    shop.running("pod")
    await world.watch(EVERYTHING)
    assert normal_watches(world) == 0


async def test_a_pending_pod_that_no_spec_shows_asks_for_none(world, shop):
    shop.running("pod")
    shop.pod("other")
    await world.watch(spec("pod/pod"))
    assert normal_watches(world) == 0


@pytest.mark.parametrize("how", ["start", "delete"])
async def test_pending_pods_share_one_watch_which_outlasts_them_by_a_minute(world, shop, how):
    pods = [shop.pod(name) for name in "abc"]
    await world.watch(EVERYTHING)
    for pod in pods:
        getattr(shop, how)(pod)
    await world.settle(59)
    assert normal_watches(world) == 1
    await world.settle(2)
    assert normal_watches(world) == 0


async def test_a_rollouts_next_pod_keeps_the_watch(world, shop):
    pod = shop.pod("first")
    await world.watch(EVERYTHING)
    shop.start(pod)
    await world.settle(30)
    shop.pod("second")
    await world.settle(60)
    assert (normal_watches(world), world.cluster.requests["list", "events"]) == (1, 2)


async def test_they_explain_a_wait_but_are_no_warnings(world, shop, judge):
    pod = shop.pod("pod")
    await judge("pod/pod")
    shop.tell(pod, "Pulling", 'Pulling image "app:1"')
    assert (await judge(), world.heard(Warned)) == (("progressing", "pulling"), [])


async def test_only_a_slow_pull_gets_a_row_of_its_own(world, shop):
    shop.tell(shop.pod("pod"), "Pulling", 'Pulling image "app:1"')
    await world.watch(spec("pod/pod"))
    assert not world.status().verdict.lasts
    await world.settle(31)
    assert world.status().verdict.lasts


async def test_a_role_that_may_not_read_events_can_still_wait(world, shop, begin_wait):
    world.cluster.forbid("events")
    pod = shop.pod("pod")
    task = await begin_wait("pod/pod")
    await world.settle(3)
    shop.start(pod)
    assert (await task)[:2] == (0, 8)
