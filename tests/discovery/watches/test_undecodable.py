from kdtui.discovery.waiter import Terms, Waiter
from kdtui.model.events import Connection, Note
from tests.support.world import spec


async def test_an_object_that_cannot_be_decoded_is_lost_alone_with_a_note_until_it_is_mended(world, shop):
    odd, _ = shop.running("odd"), shop.running("fine")
    shop.update(odd, status={"phase": 7})
    await world.watch(spec(select=[""]))
    [note] = world.heard(Note)
    assert (world.pods(), note.message.startswith("Pod/odd cannot be decoded")) == (["fine"], True)
    shop.update(odd, status={"phase": "Running"})
    await world.settle()
    assert (world.pods(), [event.problem for event in world.heard(Connection)]) == (["fine", "odd"], [None])


async def test_one_that_turns_undecodable_is_neither_healthy_nor_deleted(world, shop):
    pod = shop.running("pod")
    await world.watch(spec("pod/pod"))
    shop.update(pod, status={"phase": 7})
    await world.settle()
    assert (world.status().verdict.health, world.pods()) == ("unknown", [])
    for goal in ("ready", "deleted"):
        assert (await Waiter(world.engine, Terms(goal=goal), lambda findings: None).run()).exit_code == 3
