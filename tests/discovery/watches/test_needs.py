"""What a watch's failure means, by how much it is needed."""

import asyncio

import pytest

from kdtui.cluster import errors
from kdtui.discovery.waiter import Terms, Waiter
from kdtui.discovery.watches.informers import OPTIONAL_WAIT_SECONDS
from kdtui.model.events import Changed, Connection, Note, ObjectEvent
from kdtui.model.health.wording import cause_of
from kdtui.model.kubernetes import kinds
from kdtui.model.spec import AutoSpecs
from tests.discovery.trees.test_health import settled_deployment
from tests.support.world import spec

DOWN = errors.Unreachable("It is down.")
DATABASE = kinds.Kind("example.com", "Database", "v1", "databases")


async def exit_code(world):
    return (await Waiter(world.engine, Terms(timeout=60), lambda findings: None).run()).exit_code


@pytest.mark.parametrize(("resource", "stale", "code"), [("events", False, 0), ("replicasets", True, 3)])
async def test_only_a_required_watch_can_make_the_screen_stale_or_fail_a_wait(world, shop, resource, stale, code):
    settled_deployment(shop)
    await world.watch(spec("deploy/web"))
    world.cluster.failures["watch", resource] = DOWN
    world.cluster.cut()
    await world.settle(10)
    assert (bool(world.heard(Connection)[-1].problem), await exit_code(world)) == (stale, code)
    assert [note.feature for note in world.heard(Note)] == ([] if stale else [resource])


async def test_an_outage_of_the_whole_cluster_gives_no_note_for_optional_watches(world):
    await world.watch(spec("deploy/web"))
    world.cluster.go_offline()
    await world.settle(60)
    world.cluster.go_online()
    await world.settle(60)
    assert world.heard(Note) == []


@pytest.mark.parametrize(("resource", "syncs"), [("events", True), ("databases", True), ("pods", False)])
async def test_an_optional_watch_that_never_answers_holds_up_the_sync_only_briefly(world, shop, resource, syncs):
    shop.running("pod", shop.create(DATABASE, "db"))
    world.cluster.hanging.add(("list", resource))
    await world.watch(spec(select=[""]))
    assert not world.engine.synced.is_set()
    await world.settle(OPTIONAL_WAIT_SECONDS)
    assert (world.engine.synced.is_set(), world.outline()) == (syncs, ["Database/db", " Pod/pod"] * syncs)


async def test_a_private_spec_shares_watches_and_causes_no_event_log_or_automatic_spec(world, shop):
    shop.deployment()
    shop.namespace = "jobs"
    shop.crash(shop.running("elsewhere"), "words")
    world.stream_logs()
    await world.watch(auto_specs=AutoSpecs())
    requests, changed = world.cluster.requests.copy(), asyncio.Event()
    world.events.clear()
    private = world.engine.private_spec(changed.set)
    private.set(spec("deploy/web", name="web"))
    await world.settle()
    assert ([it.node.ref.name for it in private.status().pods], world.cluster.requests) == (["web-1-0"], requests)
    changed.clear()
    private.set(spec(select=[""], namespace="jobs"))
    await world.settle()
    assert (cause_of(private.status().verdict), changed.is_set()) == ("app exits 3: words", True)
    assert (world.specs(), world.heard(ObjectEvent | Changed), world.log()) == (["web"], [], [])
    private.set(None)
    await world.settle()
    assert world.cluster.open["pods"] == 1


async def test_a_private_spec_that_is_refused_troubles_only_its_holder(world, shop):
    await world.watch(spec(select=[""]))
    world.cluster.forbid("pods", verbs=["list"])
    world.cluster.forbid("events", verbs=["list"])
    private = world.engine.private_spec(lambda: None)
    private.set(spec(select=[""], namespace="secret"))
    await world.settle(10)
    assert private.status().problem.reason == "Forbidden"
    assert ([event.problem for event in world.heard(Connection)], world.heard(Note)) == ([None], [])
