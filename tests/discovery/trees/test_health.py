import pytest

from kdtui.model.events import RolledOn, StatusChanged, Synced
from kdtui.model.health.wording import cause_of
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Configuration
from kdtui.model.rollouts.wording import progress_words
from tests.support.world import REVISION, spec

WIDGET = Kind("example.com", "Widget", "v1", "widgets", ("wd",))
ALL_UP = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "fullyLabeledReplicas"), 1)
AVAILABLE = ALL_UP | {"conditions": [{"type": "Available", "status": "True"}]}


def verdict(world):
    return world.status().verdict.health, cause_of(world.status().verdict)


def settled_deployment(shop):
    deployment, replica_set, pod = shop.deployment()
    shop.update(deployment, status=AVAILABLE)
    shop.update(replica_set, status=ALL_UP)
    return deployment, replica_set, pod


async def test_an_absent_object_is_not_found_then_follows_its_status_to_deletion(world, shop):
    await world.watch(spec("deployments.v1.apps/web"))
    assert (world.status().roots[0].status.state, len(world.heard(Synced))) == ("NotFound", 1)
    deployment = shop.create(kinds.DEPLOYMENT, "web")
    for status in ({"replicas": 1, "updatedReplicas": 1}, AVAILABLE):
        await world.settle()
        shop.update(deployment, status=status)
    await world.settle()
    shop.delete(deployment)
    await world.settle()
    messages = [event.status.message for event in world.heard(StatusChanged)]
    assert messages == ["Replicas: 0/1", "Available: 0/1", "Deployment is available. Replicas: 1", "Resource not found"]


async def test_a_watch_starts_and_stops_as_its_kind_comes_and_goes(world, shop):
    await world.watch(spec("wd/a"))
    assert 'no kind "wd"' in cause_of(world.status().verdict)
    widget = shop.create(WIDGET, "a")
    await world.settle(6)
    assert (world.status().roots[0].status.state, verdict(world)) == ("Current", ("unknown", ""))
    shop.delete(widget)
    world.cluster.served.remove(WIDGET)
    world.cluster.cut()
    await world.settle(10)
    before = world.cluster.requests["list", "widgets"]
    await world.settle(300)
    assert (world.status().roots[0].status.state, world.cluster.requests["list", "widgets"]) == ("NotFound", before)


async def test_a_forbidden_kind_affects_only_its_own_target(world, shop):
    settled_deployment(shop)
    world.cluster.forbid("secrets")
    await world.watch(spec("secret/s", "deploy/web"))
    secret, deployment = world.status().roots
    assert (secret.status.state, "list secrets" in secret.status.message, deployment.status.state) == (
        "Unknown",
        True,
        "Current",
    )


async def test_an_unschedulable_pod_fails_after_the_grace_with_no_event(world, shop):
    condition = {
        "type": "PodScheduled",
        "status": "False",
        "reason": "Unschedulable",
        "message": "No CPU. preemption: no",
    }
    shop.update(shop.pod("pod"), status={"conditions": [condition]})
    await world.watch(spec("pod/pod"))
    await world.settle(14)
    assert verdict(world) == ("progressing", "not scheduled: No CPU")
    await world.settle(2)
    assert (verdict(world)[0], world.heard(StatusChanged)[-1].status.state) == ("failing", "Failed")


async def test_a_crash_loop_stays_failing_between_crashes_until_it_has_lasted(world, shop):
    *_, pod = settled_deployment(shop)
    await world.watch(spec("deploy/web"))
    for expected in (("healthy", ""), ("failing", "app exits 3: boom")):
        shop.crash(pod, "boom")
        await world.settle(3)
        assert verdict(world) == ("failing", "app exits 3: boom")
        shop.start(pod)
        await world.settle(3)
        assert verdict(world) == expected
    await world.settle(30)
    assert verdict(world) == ("healthy", "")


async def test_an_old_revision_or_an_evicted_pod_does_not_speak_for_its_parent(world, shop):
    deployment, replica_set, _ = settled_deployment(shop)
    shop.crash(shop.running("old", shop.revision(deployment, 0)))
    shop.update(shop.running("evicted", replica_set), status={"phase": "Failed", "reason": "Evicted"})
    await world.watch(spec("deploy/web"))
    assert verdict(world) == ("healthy", "")


@pytest.mark.parametrize(
    ("condition", "health"), [(None, "progressing"), ("Complete", "healthy"), ("Failed", "failing")]
)
async def test_a_jobs_outcome_outranks_its_failed_attempts(world, shop, condition, health):
    conditions = [{"type": condition, "status": "True"}] if condition else []
    job = shop.create(kinds.JOB, "job", status={"startTime": "then", "conditions": conditions})
    shop.exit(shop.running("attempt", job), 1, final=True)
    await world.watch(spec("job/job"))
    assert (verdict(world)[0], "exits 1" in verdict(world)[1]) == (health, condition != "Complete")


async def test_rollout_steps_are_told_and_flapping_pods_are_not_steps(world, shop):
    deployment, *_ = shop.deployment()

    async def report(revision, updated, ready, reason):
        status = {
            "observedGeneration": 1,
            "updatedReplicas": updated,
            "readyReplicas": ready,
            "conditions": [{"reason": reason}],
        }
        shop.update(deployment, metadata={"generation": 1, "annotations": {REVISION: str(revision)}}, status=status)
        await world.settle()

    await report(1, 1, 1, "NewReplicaSetAvailable")
    await world.watch(spec("deploy/web"))
    for step in (
        (1, 1, 0, "NewReplicaSetAvailable"),
        (2, 0, 1, "x"),
        (2, 1, 1, "x"),
        (2, 1, 1, "NewReplicaSetAvailable"),
    ):
        await report(*step)
    await world.settle(10)
    steps = [progress_words(event.progress) for event in world.heard(RolledOn)]
    assert steps == [*(f"revision 2 rolling out, {count} of 1 updated" for count in (0, 1)), "revision 2 rolled out"]


async def test_a_server_that_exits_with_0_is_crashing_too(world, shop):
    shop.update(pod := shop.running("pod"), spec={"restartPolicy": "Always"})
    shop.log(pod, "bye")
    shop.exit(pod, 0)
    await world.watch(spec("pod/pod"))
    assert verdict(world) == ("failing", "app exits 0: bye")


async def test_a_kill_by_a_probe_names_the_probe(world, shop):
    shop.crash(pod := shop.running("pod"), code=137)
    shop.warn(pod, "Unhealthy", "Liveness probe failed: HTTP 500")
    await world.watch(spec("pod/pod"))
    assert verdict(world) == ("failing", "Liveness probe failed: HTTP 500, so app exits 137")


async def test_a_secret_is_only_ever_asked_for_as_metadata(world, shop):
    shop.create(kinds.SECRET, "s", data={"password": "x"})
    await world.watch(spec("secret/s"))
    [root] = world.status().roots
    assert (type(root.entry.object), root.status.state) == (Configuration, "Current")
    assert "data" not in await world.engine.inspector.document(None, root.ref)


@pytest.mark.parametrize(
    ("reason", "image", "expected"),
    [
        pytest.param("PodInitializing", "app:1", ("failing", "cannot pull app:1: not found"), id="before the status"),
        pytest.param("ImagePullBackOff", "app:1", ("failing", "cannot pull app:1: not found"), id="with the status"),
        pytest.param("ImagePullBackOff", "app:0", ("failing", "cannot pull app:1"), id="no warning of its own"),
        pytest.param("PodInitializing", "app:0", ("progressing", ""), id="another image's warning"),
    ],
)
async def test_a_failed_pull_is_told_from_its_warning_until_the_container_runs(world, shop, reason, image, expected):
    shop.wait(pod := shop.pod("pod"), reason)
    shop.warn(pod, "Failed", f'Failed to pull image "{image}": failed to resolve reference "{image}": not found')
    await world.watch(spec("pod/pod"))
    assert verdict(world) == expected
    shop.start(pod)
    await world.settle()
    assert verdict(world) == ("healthy", "")


async def test_a_failed_pull_is_moot_once_an_init_container_has_run_that_image(world, shop):
    pod = shop.pod("pod", init=[{"name": "migrate", "image": "app:1"}])
    shop.warn(pod, "Failed", 'Failed to pull image "app:1": timeout')
    shop.start(pod, "migrate")
    await world.watch(spec("pod/pod"))
    assert verdict(world) == ("progressing", "")


@pytest.mark.parametrize(
    ("reasons", "told"),
    [("5 Insufficient cpu", "Insufficient cpu"), ("3 Insufficient cpu, 2 node(s) had a taint",) * 2],
)
async def test_the_scheduler_s_reasons_come_first(world, shop, reasons, told):
    message = f"0/5 nodes are available: {reasons}. preemption: 0/5 nodes are available."
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    shop.update(shop.pod("pod"), status={"conditions": [condition]})
    await world.watch(spec("pod/pod"))
    assert verdict(world)[1] == f"not scheduled: {told}"


async def test_the_runtime_s_preamble_is_left_out(world, shop):
    answer = 'exec: "/nope": stat /nope: no such file or directory'
    preamble = "failed to create shim task: OCI runtime create failed: unable to start container process"
    shop.wait(shop.pod("pod"), "RunContainerError", message=f"{preamble}: {answer}: unknown")
    await world.watch(spec("pod/pod"))
    assert verdict(world) == ("failing", f"app cannot start: {answer}")


async def test_a_cron_job_is_healthy_while_its_job_runs_well(world, shop):
    job = shop.create(kinds.JOB, "run", shop.create(kinds.CRON_JOB, "cron"), status={"startTime": "now"})
    pod = shop.running("pod", job)
    await world.watch(spec("cronjob/cron"))
    assert verdict(world) == ("healthy", "")
    shop.crash(pod)
    await world.settle()
    assert verdict(world) == ("failing", "app exits 3")


async def test_the_condition_of_the_rollout_before_does_not_end_a_reused_revision(world, shop):
    deployment, *_ = shop.deployment()
    done = {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}
    status = {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "conditions": [done]}
    shop.update(deployment, metadata={"generation": 1, "annotations": {REVISION: "1"}}, status=status)
    await world.watch(spec("deploy/web"))
    reused = {"generation": 2, "annotations": {REVISION: "2"}}
    shop.update(deployment, metadata=reused, status={"observedGeneration": 2, "updatedReplicas": 0})
    await world.settle()
    assert [progress_words(event.progress) for event in world.heard(RolledOn)] == [
        "revision 2 rolling out, 0 of 1 updated"
    ]
