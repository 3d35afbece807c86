import pytest

from kdtui.model.health.wording import note_of
from kdtui.model.kubernetes import kinds
from tests.discovery.verdicts import scenes
from tests.discovery.verdicts.scenes import condition, conditions, member, partition
from tests.support.world import REVISION, spec

HEALTHY = ("healthy", "")
ROLLING = ("progressing", "rolling-out")
CRASHING = ("failing", "crash")
ON_DELETE = {"type": "OnDelete"}
PAST_ITS_DEADLINE = conditions(condition("Progressing", "False", "ProgressDeadlineExceeded"))


@pytest.mark.parametrize(
    ("spec", "status", "expected"),
    [
        pytest.param({}, {}, HEALTHY, id="all available"),
        pytest.param({}, {"availableReplicas": 0}, ROLLING, id="ready, but not for long enough"),
        pytest.param({}, {"updatedReplicas": 0}, ROLLING, id="of an old revision"),
        pytest.param({}, {"replicas": 2}, ROLLING, id="an old pod is left"),
        pytest.param({}, PAST_ITS_DEADLINE, ("failing", "deadline-exceeded"), id="past its deadline"),
        pytest.param({}, PAST_ITS_DEADLINE | {"observedGeneration": 0}, ROLLING, id="an older generation's deadline"),
        pytest.param({"paused": True}, {}, ("healthy", "paused"), id="paused"),
        pytest.param({"paused": True}, {"updatedReplicas": 0}, ("progressing", "paused"), id="paused with a change"),
        pytest.param({"paused": True, "replicas": 2}, {}, ROLLING, id="paused, and scaling up"),
    ],
)
async def test_a_deployment(shop, judge, spec, status, expected):
    deployment, *_ = scenes.ready_deployment(shop)
    shop.update(deployment, spec=spec, status=status)
    assert await judge("deploy/web") == expected


@pytest.mark.parametrize("updated", [0, 1])
async def test_pausing_a_rollout_does_not_hide_its_crash(world, shop, judge, updated):
    deployment, _, pod = scenes.ready_deployment(shop, paused=True)
    shop.update(deployment, spec={"replicas": 2}, status={"replicas": 2, "updatedReplicas": updated})
    shop.crash(pod, "boom")
    assert (await judge("deploy/web"), note_of(world.status().verdict)) == (("failing", "crash"), "paused")


async def test_a_workload_that_is_scaled_to_zero_passes_at_once_with_its_note(shop, wait):
    scenes.deployment(shop, replicas=0)
    assert await wait("deploy/web") == (0, 0, "ready", ("Deployment/web: scaled to zero",))


@pytest.mark.parametrize("names", ["ab", "ba"])
async def test_a_crashing_pod_outranks_its_evicted_sibling(shop, wait, names):
    _, replica_set = scenes.deployment(shop, ready=0)
    scenes.evict(shop, shop.running(names[0], replica_set))
    scenes.crash_loop(shop, shop.running(names[1], replica_set))
    assert (await wait("deploy/web"))[:3] == (1, 1, "Deployment/web: app exits 3: boom")


async def test_an_evicted_pod_speaks_only_until_it_is_replaced(shop, judge):
    _, replica_set = scenes.deployment(shop, ready=0)
    scenes.evict(shop, shop.running("a", replica_set))
    assert await judge("deploy/web") == ("failing", "evicted")
    shop.pod("b", replica_set)
    assert await judge() == ROLLING


async def test_the_newest_known_replica_set_is_old_while_its_deployment_is_ahead(shop, judge):
    deployment, replica_set = scenes.deployment(shop, ready=0)
    scenes.crash_loop(shop, shop.running("a", replica_set))
    assert await judge("deploy/web") == CRASHING
    shop.update(deployment, metadata={"annotations": {REVISION: "2"}})
    assert await judge() == ROLLING


async def test_a_refusal_that_a_deployment_copied_from_an_old_revision_is_not_its_fault(shop, judge):
    deployment, old = scenes.deployment(shop, ready=0)
    for refused in (deployment, old):
        shop.update(refused, status=conditions(condition("ReplicaFailure", message="exceeded quota")))
    assert await judge("deploy/web") == ("failing", "cannot-create")
    shop.update(shop.revision(deployment, 2), status=scenes.counts(1, ready=0))
    assert await judge() == ROLLING


@pytest.mark.parametrize(("ready", "health"), [(0, "progressing"), (1, "healthy")])
async def test_a_replica_set_needs_all_its_replicas(shop, judge, ready, health):
    scenes.deployment(shop, ready=ready)
    assert await judge("rs/web-1") == (health, "")


@pytest.mark.parametrize(
    ("spec", "revision", "crashes", "expected"),
    [
        pytest.param({}, "new", False, HEALTHY, id="updated"),
        pytest.param({}, "new", True, CRASHING, id="the new revision crashes"),
        pytest.param({}, "old", False, ROLLING, id="not updated yet"),
        pytest.param({}, "old", True, ("failing", "stuck-on-old-pod"), id="a broken old pod blocks the update"),
        pytest.param({"podManagementPolicy": "Parallel"}, "old", True, ROLLING, id="but not a parallel one"),
        pytest.param(
            {"updateStrategy": ON_DELETE},
            "old",
            False,
            ("healthy", "updated only when a pod is deleted (OnDelete)"),
            id="OnDelete",
        ),
        pytest.param({"updateStrategy": ON_DELETE}, "old", True, CRASHING, id="a pod that OnDelete keeps must work"),
        pytest.param(
            {"updateStrategy": partition(1)},
            "old",
            False,
            ("healthy", "updated only in the pods from its partition up"),
            id="a partition",
        ),
        pytest.param({"updateStrategy": partition(1)}, "old", True, CRASHING, id="a pod below it must work"),
    ],
)
async def test_a_stateful_set(shop, judge, spec, revision, crashes, expected):
    owner = scenes.stateful_set(shop, ready=int(not crashes), updated=int(revision == "new"), **spec)
    pod = member(shop, owner, 0, revision)
    if crashes:
        scenes.crash_loop(shop, pod)
    assert await judge("sts/db") == expected


async def test_a_stateful_set_may_be_scaled_to_zero(shop, judge):
    scenes.stateful_set(shop, replicas=0)
    assert await judge("sts/db") == ("healthy", "scaled to zero")


async def test_a_stateful_set_that_is_updated_on_delete_still_needs_its_pods(shop, judge):
    scenes.stateful_set(shop, ready=0, updateStrategy=ON_DELETE)
    assert await judge("sts/db") == ROLLING


async def test_a_fix_that_is_rolled_over_a_crash_loop_is_judged_by_the_new_revision(world, shop, begin_wait):
    owner = scenes.stateful_set(shop, ready=0)
    old = scenes.crash_loop(shop, member(shop, owner, 0, "old"))
    task = await begin_wait("sts/db", timeout=60)
    await world.settle(20)
    shop.delete(old)
    member(shop, owner, 0, "new")
    shop.update(owner, status=scenes.counts(1))
    assert (await task)[:2] == (0, 25)


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        pytest.param(-1, ("failing", "cannot-create"), id="a pod from before it"),
        pytest.param(0, ROLLING, id="a retry within the same second"),
        pytest.param(1, ROLLING, id="a later pod"),
    ],
)
async def test_a_refusal_lapses_once_a_pod_has_been_made(shop, judge, seconds, expected):
    owner = scenes.stateful_set(shop, replicas=3, ready=0)
    shop.warn(owner, "FailedCreate", "status unknown for quota")
    shop.update(shop.pod("db-0", owner), metadata={"creationTimestamp": scenes.ago(-seconds)})
    assert await judge("sts/db") == expected


@pytest.mark.parametrize(
    ("spec", "generation", "crashes", "expected"),
    [
        pytest.param({}, 2, False, HEALTHY, id="updated"),
        pytest.param({}, 2, True, CRASHING, id="the new revision crashes"),
        pytest.param({}, 1, False, ROLLING, id="not updated yet"),
        pytest.param({}, 1, True, ROLLING, id="a fix over a crash loop"),
        pytest.param(
            {"updateStrategy": ON_DELETE},
            1,
            False,
            ("healthy", "updated only when a pod is deleted (OnDelete)"),
            id="OnDelete",
        ),
        pytest.param({"updateStrategy": ON_DELETE}, 1, True, CRASHING, id="a pod that OnDelete keeps must work"),
    ],
)
async def test_a_daemon_set(shop, judge, spec, generation, crashes, expected):
    owner = scenes.daemon_set(shop, ready=int(not crashes), updated=generation - 1, **spec)
    pod = scenes.daemon(shop, owner, generation)
    if crashes:
        scenes.crash_loop(shop, pod)
    assert await judge("ds/agent") == expected


@pytest.mark.parametrize(
    ("surge", "updated", "expected"),
    [
        pytest.param(1, 0, ("failing", "cannot-create"), id="a number"),
        pytest.param("10%", 0, ("failing", "cannot-create"), id="a share"),
        pytest.param("0%", 0, ROLLING, id="no surge, so the refusal was not of this rollout"),
        pytest.param(1, 1, HEALTHY, id="rolled back to the pod that it has"),
    ],
)
async def test_a_daemon_set_that_surges_is_refused_while_it_has_its_old_pods(
    world, shop, judge, surge, updated, expected
):
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge}}
    owner = scenes.daemon_set(shop, updated=updated, updateStrategy=strategy)
    shop.running("agent-1", owner, labels={"pod-template-generation": "1", "controller-revision-hash": "a"})
    await world.settle(60)
    shop.warn(owner, "FailedCreate", "exceeded quota")
    assert await judge("ds/agent") == expected


async def test_a_daemon_set_is_at_rest_only_once_its_controller_has_counted_no_node(shop, judge):
    fresh = shop.create(kinds.DAEMON_SET, "agent", metadata={"generation": 1}, status={"desiredNumberScheduled": 0})
    assert await judge("ds/agent") == ROLLING
    shop.update(fresh, status={"observedGeneration": 1})
    assert await judge() == ("healthy", "no node is meant to run it")


async def test_a_refusal_that_a_pod_has_outdated_does_not_come_back_when_that_pod_goes(world, shop, judge):
    db = scenes.stateful_set(shop, ready=0)
    shop.warn(db, "FailedCreate", "exceeded quota")
    assert await judge("sts/db") == ("failing", "cannot-create")
    await world.settle(60)
    pod = scenes.member(shop, db, 0, "new")
    await world.settle(60)
    shop.delete(pod)
    assert await judge() == ("progressing", "rolling-out")


async def test_among_manifests_a_workload_that_cannot_make_pods_fails_the_wait_and_not_its_service(shop, wait):
    made, replica_set = scenes.deployment(shop, ready=0)
    for refused in (made, replica_set):
        shop.update(refused, status=conditions(condition("ReplicaFailure", "True", "FailedCreate", "over quota")))
    shop.create(kinds.SERVICE, "web", spec={"selector": scenes.LABELS})
    assert (await wait(spec("svc/web", "deploy/web"))).message.startswith("Deployment/web: ")


@pytest.mark.parametrize(("crashing", "has_worked"), [("old", None), ("new", False)])
async def test_a_revision_that_waits_for_an_old_pod_has_not_failed(world, shop, crashing, has_worked):
    database = scenes.stateful_set(shop, ready=0)
    shop.update(database, status={"currentRevision": "db-old", "updateRevision": "db-new"})
    for number, (name, image) in enumerate([("db-old", "app:0"), ("db-new", "app:1")], start=1):
        data = {"spec": {"template": scenes.template(image)}}
        shop.create(kinds.CONTROLLER_REVISION, name, database, data=data, revision=number)
    shop.crash(member(shop, database, 0, f"db-{crashing}"))
    await world.watch(spec("sts/db"))
    await world.settle(5)
    history = await world.engine.operator.history("test", world.status().roots[0].ref)
    assert (history.is_failing, history.current.name, history.current.has_worked) == (True, "db-new", has_worked)
