import asyncio

from kdtui.cli.output import json_shapes
from kdtui.cli.output.events import LONGEST_HOLD, EventOrder, describe
from kdtui.model.events import Terminated
from tests.support.world import a_world, spec


async def running_pod(world):
    """With the list that the events are reported to."""
    reported = []
    pod = world.shop.running("pod")
    world.session.events.subscribe(EventOrder(reported.append).heard)
    await world.watch(spec("pod/pod"))
    return pod, reported


def ends(events):
    return [event for event in events if isinstance(event, Terminated)]


async def test_the_end_of_a_crash_has_its_headline_and_keeps_its_place():
    async with a_world() as world:
        pod, reported = await running_pod(world)
        world.shop.log(pod, "panic: boom")
        world.shop.exit(pod, 2, final=True)
        await world.settle()
        [end] = ends(reported)
        assert (json_shapes.event(end)["headline"], describe(end).endswith(": panic: boom")) == ("panic: boom", True)
        assert [type(event) for event in reported] == [type(event) for event in world.events]


async def test_a_log_that_hangs_holds_up_events_only_briefly(monkeypatch):
    async def logs(request):
        await asyncio.Event().wait()
        yield b""

    async with a_world() as world:
        pod, reported = await running_pod(world)
        monkeypatch.setattr(world.cluster, "logs", logs)
        world.shop.exit(pod, 2, final=True)
        await world.settle(LONGEST_HOLD + 0.1)
        assert ([json_shapes.event(end)["headline"] for end in ends(reported)], reported) == ([None], world.events)


async def test_a_clean_exit_is_not_held_and_has_no_headline():
    async with a_world() as world:
        pod, reported = await running_pod(world)
        world.shop.log(pod, "done")
        world.shop.exit(pod, 0, final=True)
        await world.settle()
        assert [json_shapes.event(end)["headline"] for end in ends(reported)] == [None]
