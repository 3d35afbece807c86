"""This machine's clock is five minutes ahead of the server's."""

from datetime import timedelta

import pytest

from kdtui.model.kubernetes import kinds
from tests.discovery.verdicts import scenes
from tests.support.world import Shop, spec, virtual_clock

SKEW = timedelta(minutes=-5)


@pytest.fixture
def shop(world):
    world.cluster.clock_skew = SKEW
    return Shop(world.cluster, clock=lambda: virtual_clock() + SKEW)


async def test_a_crash_loop_is_failing_between_crashes_for_as_long_as_ever(world, shop, judge):
    shop.start(scenes.crash_loop(shop, shop.running("pod")))
    await judge("pod/pod")
    await world.settle(28)
    assert await judge() == ("failing", "crash")
    await world.settle(3)
    assert await judge() == ("healthy", "")


async def test_a_wait_does_not_pass_it(shop, wait):
    shop.start(scenes.crash_loop(shop, shop.running("pod")))
    assert (await wait("pod/pod", timeout=10)).code == 124


async def test_a_new_object_gets_its_grace_for_a_first_status(shop, wait):
    shop.create(scenes.WIDGET, "it")
    assert (await wait("widget/it"))[:2] == (0, 10)


async def test_a_run_that_begins_during_the_wait_counts(world, shop, begin_wait):
    owner = shop.create(kinds.CRON_JOB, "nightly")
    task = await begin_wait(scenes.manifests(owner, shop.pod("slow")))
    await world.settle(2)
    scenes.end_job(shop, scenes.job(shop, "run", owner), 7)
    assert (await task).code == 1


async def test_since_counts_back_from_the_servers_time(world, shop):
    shop.log(pod := shop.running("pod"), "old")
    await world.settle(180)
    shop.log(pod, "recent")
    await world.settle(60)
    world.stream_logs(since=timedelta(minutes=2))
    await world.watch(spec("pod/pod"))
    assert world.log() == ["recent"]


async def test_with_no_history_a_later_pod_is_still_read_from_its_first_line(world, shop):
    shop.log(shop.running("old"), "history")
    await world.settle(5)
    world.stream_logs(tail=0)
    await world.watch(spec(select=[""]))
    await world.settle(2)
    shop.log(shop.running("new"), "first")
    await world.settle()
    assert world.log() == ["first"]
