import asyncio

import pytest

from kdtui.cluster import errors
from kdtui.cluster.protocol import PAGE_SIZE
from kdtui.model.events import PodAdded
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.spec import AutoSpecs
from tests.support.world import spec

HERE = AutoSpecs()


async def test_each_top_level_workload_and_bare_pod_is_a_spec(world, shop):
    shop.deployment()
    shop.deployment("idle", pods=0)
    shop.running("bare")
    shop.running("run-1-x", shop.create(kinds.JOB, "run-1", shop.create(kinds.CRON_JOB, "report")))
    shop.create(kinds.STATEFUL_SET, "inner", shop.create(Kind("example.com", "Database", "v1", "databases"), "db"))
    await world.watch(auto_specs=HERE)
    assert world.specs() == ["bare", "db", "idle", "report", "web"]
    assert world.outline("db") == ["Database/db", " StatefulSet/inner"]
    assert {event.subject.specs for event in world.heard(PodAdded)} == {("bare",), ("report",), ("web",)}


async def test_the_list_follows_workloads_as_they_come_and_go(world, shop):
    await world.watch(auto_specs=HERE)
    assert (world.specs(), world.engine.synced.is_set()) == ([], True)
    documents = shop.deployment()
    await world.settle()
    assert world.specs() == ["web"]
    for document in documents:
        shop.delete(document)
        await world.settle()
        assert set(world.specs()) <= {"web"}
    assert world.specs() == []


async def test_a_collected_job_lingers_for_a_while(world, shop):
    job = shop.create(kinds.JOB, "once")
    shop.exit(pod := shop.running("once-x", job), 0, final=True)
    await world.watch(auto_specs=HERE)
    shop.delete(job)
    shop.delete(pod)
    await world.settle(200)
    assert world.pods("once") == ["once-x"]
    await world.settle(200)
    assert world.specs() == []


async def test_other_specs_come_first_and_what_they_cover_is_left_out(world, shop):
    shop.deployment("named", pods=0)
    shop.update(shop.deployment("selected")[2], metadata={"labels": {"pick": "me"}})
    shop.deployment("hidden")
    shop.deployment("free")
    saved = [
        spec("deploy/named", name="z"),
        spec(select="pick", name="y"),
        spec("deploy/hidden", name="hidden", disabled=True),
    ]
    await world.watch(*saved, auto_specs=HERE)
    assert world.specs() == ["z", "y", "hidden", "free"]
    await world.watch(auto_specs=HERE)
    assert world.specs() == ["free", "hidden", "named", "selected"]


async def test_equal_names_are_told_apart(world, shop):
    shop.deployment("web")
    shop.create(kinds.STATEFUL_SET, "web")
    await world.watch(auto_specs=HERE)
    assert world.specs() == ["web (Deployment)", "web (StatefulSet)"]


async def test_all_namespaces_cost_one_watch_for_each_kind(world, shop):
    for shop.namespace in ("a", "b", "c"):
        shop.deployment()
    await world.watch(auto_specs=AutoSpecs(namespace="*"))
    assert world.specs() == ["a/web", "b/web", "c/web"]
    assert [len(world.pods(name)) for name in world.specs()] == [1, 1, 1]
    assert set(world.cluster.open.values()) == {1}


async def test_pods_alone_are_enough(world, shop):
    shop.deployment()
    for kind in (*kinds.WORKLOADS, kinds.EVENT):
        world.cluster.forbid(kind.plural)
    await world.watch(auto_specs=HERE)
    assert [world.pods(name) for name in world.specs()] == [["web-1-0"]]


async def test_an_idle_dashboard_asks_nothing_more(world, shop):
    shop.deployment(pods=3)
    await world.watch(auto_specs=HERE)
    before = world.cluster.requests.copy()
    await world.settle(3600)
    assert world.cluster.requests == before


@pytest.mark.parametrize("offline", [False, True])
async def test_subscribers_hear_when_a_survey_has_ended_with_nothing(world, offline):
    await world.watch(auto_specs=HERE)
    if offline:
        world.cluster.go_offline()
    synced = []
    world.session.events.subscribe(lambda event: synced.append(world.engine.synced.is_set()))
    await world.watch(auto_specs=AutoSpecs(namespace="empty"))
    assert True in synced


async def test_a_long_list_shows_nothing_until_it_is_whole_and_a_broken_one_leaves_no_ghosts(world, shop):
    _, _, first, *_ = shop.deployment(pods=PAGE_SIZE + 1)
    page = world.cluster.page

    async def breaking(query, token=""):
        if token:
            await asyncio.sleep(1)
            raise errors.Unreachable("cut")
        return await page(query)

    world.cluster.page = breaking
    await world.watch(auto_specs=AutoSpecs())
    assert [(status.state, status.pods) for status in world.engine.statuses()] == [("waiting", ())]
    shop.delete(first)
    shop.running("web-1-new", shop.create(kinds.JOB, "job"))
    shop.running("zz-bare")
    world.cluster.page = page
    await world.settle(5)
    assert (world.specs(), len(world.pods("web")), "web-1-0" in world.pods("web")) == (
        ["job", "web", "zz-bare"],
        PAGE_SIZE,
        False,
    )


async def test_all_that_the_first_sync_needs_is_asked_for_without_waiting_for_an_answer(world, shop):
    shop.deployment()
    world.cluster.hanging.add(("list", "pods"))
    await world.watch(auto_specs=HERE)
    asked = {resource for verb, resource in world.cluster.requests if verb == "list"}
    assert asked >= {"deployments", "replicasets", "events"}
