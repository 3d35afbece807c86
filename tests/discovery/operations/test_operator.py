"""Actions whose requests are spoilt, and what a rollback does with nobody to ask."""

import asyncio

import pytest

from kdtui.cluster import errors
from kdtui.model.errors import KdtuiError
from kdtui.model.kubernetes import kinds
from kdtui.model.operations import steps
from tests.support.spoiling import SpoilingCluster, lose_the_answer, lose_the_request
from tests.support.world import a_world, spec

pytestmark = pytest.mark.looptime


def template(version):
    return {"metadata": {}, "spec": {"containers": [{"name": "app", "image": f"db:{version}"}]}}


async def broken_database(world, pods):
    """Its second revision crashes. Gives its root."""
    shop = world.shop
    fields = {"replicas": pods, "selector": {"matchLabels": {}}, "template": template(2)}
    status = {"observedGeneration": 99}
    database = shop.create(kinds.STATEFUL_SET, "db", metadata={"generation": 2}, spec=fields, status=status)
    for number in (1, 2):
        data = {"spec": {"template": template(number)}}
        shop.create(kinds.CONTROLLER_REVISION, f"db-r{number}", database, data=data, revision=number)
    for index in range(pods):
        shop.crash(shop.running(f"db-{index}", database, labels={"controller-revision-hash": "db-r2"}))
    await world.watch(spec("sts/db"))
    return world.status().roots[0]


def image(world):
    return world.cluster.document(kinds.STATEFUL_SET, "shop", "db")["spec"]["template"]["spec"]["containers"][0][
        "image"
    ]


async def forbidden(request):
    raise errors.Forbidden("A rule of the cluster refuses it.")


@pytest.mark.parametrize(("fault", "left"), [(lose_the_request, []), (lose_the_answer, []), (forbidden, ["db-4"])])
async def test_a_rollback_goes_on_past_a_pod_that_it_fails_to_delete_and_says_what_is_so(fault, left):
    async with a_world(cluster=SpoilingCluster()) as world:
        root = await broken_database(world, pods=8)
        proposal = await world.engine.operator.propose("test", root.ref, steps.Rollback())
        world.cluster.spoil(lambda number, verb: world.cluster.asked[number] == ("delete", "db-4"), fault)
        performed = await world.engine.operator.perform(proposal)
        assert (image(world), [pod["metadata"]["name"] for pod in world.cluster.all_of(kinds.POD)]) == ("db:1", left)
        assert performed.left_undone.startswith("Pod/db-4 may not have been deleted") == bool(left)


@pytest.mark.parametrize(("pods", "words"), [(2, "It deletes db-0, db-1, since"), (60, "It deletes 60 pods, since")])
async def test_many_pods_are_counted_and_not_named(pods, words):
    async with a_world() as world:
        root = await broken_database(world, pods)
        assert words in (await world.engine.operator.propose("test", root.ref, steps.Rollback())).effect


@pytest.mark.parametrize("when", ["before it is worked out", "before it is sent"])
@pytest.mark.parametrize(
    ("change", "ends_at"),
    [
        pytest.param({"template": template(3)}, "db:3", id="a fix"),
        pytest.param({"minReadySeconds": 5}, "db:2", id="another field"),
        pytest.param({}, "db:2", id="changed and changed back"),
        pytest.param({"replicas": 5}, "db:1", id="only scaled"),
    ],
)
async def test_an_unattended_rollback_is_tied_to_the_generation_that_failed(change, ends_at, when):
    async def roll_back():
        if when == "before it is worked out":
            edit()
        proposal = await world.engine.operator.propose("test", root.ref, steps.Rollback(failed=root.entry.resource))
        edit()
        await world.engine.operator.perform(proposal)

    def edit():
        live = world.cluster.document(kinds.STATEFUL_SET, "shop", "db")
        world.shop.update(live, metadata={"generation": 4}, spec=change)

    async with a_world() as world:
        root = await broken_database(world, pods=1)
        [outcome] = await asyncio.gather(roll_back(), return_exceptions=True)
        assert (image(world), "their change stays" in str(outcome)) == (ends_at, ends_at != "db:1")


async def test_only_a_user_may_go_back_to_a_revision_that_is_known_to_have_failed():
    async with a_world() as world:
        root = await broken_database(world, pods=1)
        database = world.cluster.document(kinds.STATEFUL_SET, "shop", "db")
        world.shop.crash(world.shop.running("db-1", database, labels={"controller-revision-hash": "db-r1"}))
        await world.settle()
        offered = await world.engine.operator.propose("test", root.ref, steps.Rollback())
        assert "Revision 1 did not work when it last ran." in offered.warnings
        with pytest.raises(KdtuiError, match="known to have failed"):
            await world.engine.operator.propose("test", root.ref, steps.Rollback(failed=root.entry.resource))


@pytest.mark.parametrize("fault", [lose_the_request, lose_the_answer])
async def test_a_job_is_started_once(fault):
    async with a_world(cluster=SpoilingCluster()) as world:
        world.shop.create(kinds.CRON_JOB, "report", spec={"schedule": "0 0 * * *", "jobTemplate": {"spec": {}}})
        await world.watch(spec("cronjob/report"))
        proposal = await world.engine.operator.propose("test", world.status().roots[0].ref, steps.RunNow())
        world.cluster.spoil(lambda number, verb: verb == "create", fault)
        await world.engine.operator.perform(proposal)
        assert len(world.cluster.all_of(kinds.JOB)) == 1
