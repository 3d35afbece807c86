"""A bug in one part becomes a sentence, and the rest goes on."""

import pytest

from kdtui.discovery.trees import listings
from kdtui.discovery.waiter import Terms, Waiter
from kdtui.model.events import Connection, Note, PodAdded
from kdtui.model.kubernetes import kinds
from tests.discovery.trees.test_health import settled_deployment
from tests.support.world import spec


def broken(*_, **__):
    raise RuntimeError("the token is hunter2")


def breaking(function, when):
    return lambda *arguments, **options: (broken if when(*arguments) else function)(*arguments, **options)


def told(world):
    """The one note, which must not quote the exception."""
    [note] = world.heard(Note)
    assert "RuntimeError at test_boundary.py:" in note.message
    assert "hunter2" not in note.message
    return note


async def test_a_listener_that_raises_harms_neither_the_engine_nor_later_listeners(world, shop):
    later = []
    world.session.events.subscribe(broken)
    world.session.events.subscribe(later.append)
    await world.watch(spec(select=[""]))
    shop.running("pod")
    await world.settle()
    assert (world.pods(), any(isinstance(event, PodAdded) for event in later)) == (["pod"], True)
    assert "handling an event" in told(world).message


async def test_a_log_sink_that_raises_stops_only_that_log(world, shop):
    async def sink(batch):
        broken() if batch.subject.ref.name == "bad" else world.batches.append(batch)

    for name in ("bad", "good"):
        shop.log(shop.running(name), name)
    world.stream_logs(sink, follow=False)
    await world.watch(spec(select=[""]))
    await world.engine.logs_drained()
    assert (world.log(), told(world).feature) == (["good"], "logs")


async def test_a_crash_is_reported_even_if_reading_its_last_lines_raises(world, shop):
    pod = shop.running("pod")
    await world.watch(spec("pod/pod"))
    world.cluster.logs = broken
    shop.crash(pod, "words")
    shop.start(pod)
    await world.settle()
    assert ([event.last_lines for event in world.restarts()], "last lines" in told(world).message) == ([()], True)


async def test_a_rule_that_raises_takes_down_only_its_spec_and_only_while_it_raises(world, shop, monkeypatch):

    judge = breaking(listings.judge, lambda entry, lookup: "odd" in entry.metadata.labels)
    monkeypatch.setattr(listings, "judge", judge)
    *_, pod = settled_deployment(shop)
    shop.running("other")
    await world.watch(spec("deploy/web", name="web"), spec("pod/other", name="other"))
    shop.update(pod, metadata={"labels": {"odd": "yes"}})
    await world.settle()
    assert (world.status("web").problem.reason, world.status("other").verdict.health) == ("InternalError", "healthy")
    assert told(world).message == world.status("web").problem.message
    assert (await Waiter(world.engine, Terms(), lambda findings: None).run()).exit_code == 1
    shop.delete(pod)
    await world.settle()
    assert (world.status("web").state, world.pods("web")) == ("running", [])


async def test_a_tree_that_cannot_be_built_is_a_problem_of_its_spec(world, shop, monkeypatch):
    monkeypatch.setattr("kdtui.discovery.trees.tree_builder.judge", broken)
    shop.deployment()
    await world.watch(spec("deploy/web"))
    assert (world.status().problem.reason, "hunter2" in world.status().problem.message) == ("InternalError", False)


async def test_a_required_watch_that_raises_makes_the_screen_stale_and_is_tried_again(world, shop):
    await world.watch(spec(select=[""]))
    world.cluster.watch = breaking(world.cluster.watch, lambda query, _: query.kind == kinds.POD)
    world.cluster.cut()
    await world.settle(5)
    assert "internal error while watching pods" in world.heard(Connection)[-1].problem
    del world.cluster.watch
    shop.running("pod")
    await world.settle(60)
    assert (world.heard(Connection)[-1].problem, world.pods()) == (None, ["pod"])


@pytest.mark.parametrize("method", ["kinds", "read"])
async def test_a_lookup_that_raises_holds_up_no_sync(world, shop, method):
    database = kinds.Kind("example.com", "Database", "v1", "databases")
    shop.running("pod", shop.create(database, "db"))
    world.cluster.hidden.add(database)
    setattr(world.cluster, method, broken)
    await world.watch(spec(select=[""]))
    assert (world.engine.synced.is_set(), world.pods()) == (True, ["pod"])
    assert "internal error" in world.status().roots[0].entry.note


async def test_a_background_task_that_raises_becomes_a_note(world, shop, monkeypatch):
    monkeypatch.setattr("kdtui.config.manifests.sources.Sources.changes", broken)
    await world.watch(spec(select=[""]))
    await world.settle(1)
    shop.running("pod")
    await world.settle()
    assert (world.pods(), "following the config" in told(world).message) == (["pod"], True)
