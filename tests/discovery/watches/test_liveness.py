"""When the screen is live, and when a broken watch is news."""

from datetime import timedelta

import pytest

from kdtui.cluster import errors
from kdtui.model.events import Connection, Note
from kdtui.model.kubernetes import kinds
from kdtui.model.spec import AutoSpecs
from tests.support.world import spec, virtual_clock

BUSY = errors.Throttled("It is overloaded.", retry_after=1)
WIDGET = kinds.Kind("example.com", "Widget", "v1", "widgets")


def problems(world):
    return [event.problem for event in world.heard(Connection)]


async def watch_web(world):
    world.shop.deployment()
    await world.watch(spec("deploy/web"))
    await world.settle(5)


async def test_a_cut_each_minute_is_no_news_and_loses_nothing(world, shop):
    await world.watch(spec(select=[""]))
    for minute in range(5):
        world.cluster.cut()
        shop.running(f"pod-{minute}")
        await world.settle(60)
    assert (problems(world), len(world.pods()), world.cluster.requests["list", "pods"]) == ([None], 5, 1)


async def test_an_outage_dates_from_the_cut_and_not_from_the_failed_retry(world):
    await watch_web(world)
    cut_at = virtual_clock()
    world.cluster.go_offline()
    await world.settle(1)
    assert problems(world) == [None, "The cluster is unreachable."]
    assert abs(world.heard(Connection)[-1].time - cut_at) < timedelta(seconds=0.1)


@pytest.mark.parametrize("resource", ["pods", "deployments", "replicasets"])
@pytest.mark.parametrize(("is_cut", "quiet_for"), [(True, 4), (False, 14)])
async def test_any_watch_that_is_not_soon_open_again_makes_the_screen_stale(world, resource, is_cut, quiet_for):
    await watch_web(world)
    world.cluster.queue_watches(resource)
    world.cluster.cut() if is_cut else world.cluster.end_watches(resource)
    await world.settle(quiet_for)
    assert problems(world) == [None]
    await world.settle(2)
    assert problems(world)[-1]
    world.cluster.release_watches()
    await world.settle(1)
    assert [bool(problem) for problem in problems(world)] == [False, True, False]


async def test_a_pod_watch_that_is_queued_for_13_seconds_is_no_news(world):
    await watch_web(world)
    world.cluster.queue_watches("pods")
    world.cluster.end_watches("pods")
    await world.settle(13)
    world.cluster.release_watches()
    await world.settle(60)
    assert problems(world) == [None]


async def test_a_first_watch_that_never_opens_is_not_live(world):
    world.cluster.queue_watches("pods")
    await world.watch(spec(select=[""]))
    await world.settle(16)
    assert problems(world) == [None, "Still waiting for context test to open a watch of pods."]


async def test_a_watch_of_neighbours_that_keeps_failing_gets_a_note(world, shop):
    shop.deployment()
    world.engine.show_neighbours()
    await world.watch(auto_specs=AutoSpecs())
    await world.settle(5)
    world.cluster.failures["watch", "services"] = errors.Unreachable("It is down.")
    world.cluster.cut()
    await world.settle(10)
    assert (problems(world), [note.feature for note in world.heard(Note)]) == ([None], ["services"])


@pytest.mark.parametrize("refused", [("list", "pods"), ("get", "kinds"), ("list", "widgets")])
async def test_a_429_at_the_start_only_delays_the_sync(world, shop, refused):
    shop.running("pod", shop.create(WIDGET, "w"))
    world.cluster.failures[refused] = BUSY
    await world.watch(spec("widget/w"))
    await world.settle(3)
    assert not world.engine.synced.is_set()
    world.cluster.failures.clear()
    await world.engine.synced.wait()
    assert (world.status().problem, world.pods(), problems(world)) == (None, ["pod"], [None])


async def test_the_tenth_429_is_a_failure(world):
    world.cluster.failures["list", "pods"] = BUSY
    await world.watch(spec(select=[""]))
    await world.engine.synced.wait()
    assert (world.status().problem.message, world.cluster.requests["list", "pods"]) == ("It is overloaded.", 10)
