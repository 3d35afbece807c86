"""A wait that lasts says what it is for. Its twin, which has not lasted or has no such reason, says nothing."""

import pytest

from kdtui.model.health.wording import cause_of, note_of
from kdtui.model.kubernetes import kinds
from tests.discovery.verdicts import scenes
from tests.discovery.verdicts.scenes import ago, condition, conditions
from tests.support.world import spec

LOGS = ("get", "pods/log")


def untouched(shop, node=""):
    return shop.create(kinds.POD, "pod", spec={"nodeName": node, "containers": [{"name": "app"}]})


def initializing(shop, name="pod", owner=None):
    pod = shop.pod(name, owner, init=["await"])
    shop.start(pod, "await", ready=False)
    shop.log(pod, "starting", "waiting for postgres", container="await")
    return pod


def starting(shop):
    pod = scenes.unready_pod(shop, startupProbe={"failureThreshold": 30})
    pod["status"]["containerStatuses"][0]["started"] = False
    shop.update(pod)
    return pod


def gated(shop):
    pod = shop.running("pod")
    status = conditions(condition("Ready", "False", "ReadinessGatesNotReady"))
    shop.update(pod, spec={"readinessGates": [{"conditionType": "example.com/lb"}]}, status=status)
    return pod


def outlived(shop):
    shop.update(pod := shop.running("pod", containers=["task", "mesh"]), spec={"restartPolicy": "Never"})
    shop.exit(pod, 0, "task")
    return pod


def told_to_stop(shop, grace, pod=None):
    pod = pod or shop.running("pod")
    shop.update(pod, metadata={"deletionTimestamp": ago(-grace)}, spec={"terminationGracePeriodSeconds": grace})
    return pod


def running_job(shop, owner=None):
    shop.update(job := scenes.job(shop, owner=owner), status={"startTime": ago(0), "active": 1})
    shop.running("job-a", job)
    return job


def unanswered_claim(shop):
    request = "Waiting for a volume to be created either by the external provisioner 'ebs' or manually"
    shop.tell(claim := scenes.claim(shop), "ExternalProvisioning", request)
    return claim


WAITS = {
    "no such scheduler": (untouched, 30, "no-scheduler", "has not looked at it"),
    "no kubelet": (lambda shop: untouched(shop, "gone"), 30, "not-started", "bound to node gone"),
    "stuck creating": (lambda shop: shop.pod("pod"), 30, "creating", "to start container app"),
    "an init container hangs": (initializing, 20, "init-waiting", "still running: waiting for postgres"),
    "a startup probe": (starting, 30, "starting", "which allows 300s"),
    "a readiness probe with no event": (scenes.unready_pod, 30, "not-ready", "has not passed its readiness probe"),
    "a readiness gate": (gated, 30, "readiness-gate", "example.com/lb"),
    "a helper outlives the task": (outlived, 30, "outlives-task", "task has ended, but mesh still runs"),
    "it ignores SIGTERM": (lambda shop: told_to_stop(shop, 300), 30, "terminating", "grace period is 300s"),
    "it will not end": (lambda shop: told_to_stop(shop, 30), 60, "stuck-terminating", "node-1 has not ended it"),
    "a Job runs long": (running_job, 60, "running", "0/1 done"),
    "the provisioner is absent": (unanswered_claim, 30, "unbound-claim", "provisioner ebs, which has not answered"),
}


@pytest.mark.parametrize(("make", "seconds", "code", "words"), WAITS.values(), ids=WAITS)
async def test_it_is_told_once_it_has_lasted_and_ends_no_wait(world, shop, judge, make, seconds, code, words):
    made = make(shop)
    await judge(f"{made['kind']}/{made['metadata']['name']}")
    await world.settle(seconds - 2)
    assert not world.status().verdict.lasts
    await world.settle(3)
    assert await judge() == ("progressing", code)
    diagnosis = world.status().verdict.diagnosis
    assert (diagnosis.is_lasting, diagnosis.patience, diagnosis.is_final) == (True, None, False)
    assert words in diagnosis.symptom
    assert diagnosis.step.command[0] == "kubectl"


async def test_an_init_containers_last_line_is_refreshed_until_it_ends(world, shop, judge):
    pod = initializing(shop)
    await judge("pod/pod")
    await world.settle(25)
    shop.log(pod, "waiting for redis", container="await")
    await world.settle(15)
    assert world.status().verdict.diagnosis.evidence == ("starting", "waiting for postgres", "waiting for redis")
    shop.exit(pod, 0, "await")
    shop.start(pod, "app")
    await world.settle(300)
    assert (await judge(), world.cluster.requests[LOGS]) == (("healthy", ""), 2)


async def test_one_init_container_of_an_owner_is_read_and_it_speaks_for_all(world, shop, judge):
    _, replica_set = scenes.deployment(shop, replicas=3, ready=0)
    await judge("deploy/web")
    for name in ("web-c", "web-b", "web-a"):
        initializing(shop, name, replica_set)
        await world.settle(2)
    await world.settle(22)
    assert (cause_of(world.status().verdict).endswith("postgres"), world.cluster.requests[LOGS]) == (True, 1)


async def test_only_a_few_init_containers_are_read(world, shop):
    for index in range(30):
        initializing(shop, f"pod-{index}")
    await world.watch(spec(select=[""]))
    await world.settle(25)
    assert world.cluster.requests[LOGS] == 10


async def test_a_cron_job_is_well_while_its_job_runs_long(world, shop, judge):
    running_job(shop, shop.create(kinds.CRON_JOB, "nightly"))
    await world.settle(100)
    assert await judge("cronjob/nightly") == ("healthy", "")


@pytest.mark.parametrize(("seconds", "is_told"), [(120, True), (0, False)])
async def test_a_rollout_says_that_its_pods_must_stay_ready(world, shop, judge, seconds, is_told):
    made, _, _ = scenes.ready_deployment(shop, minReadySeconds=seconds)
    shop.update(made, status={"availableReplicas": 0})
    assert await judge("deploy/web") == ("progressing", "rolling-out")
    assert ("minReadySeconds" in cause_of(world.status().verdict)) == is_told


@pytest.mark.parametrize(("strategy", "code"), [("Recreate", "terminating"), ("RollingUpdate", "rolling-out")])
async def test_a_rollout_says_that_an_old_pod_is_in_its_way(world, shop, judge, strategy, code):
    made, replica_set = scenes.deployment(shop, ready=0, strategy={"type": strategy})
    shop.update(made, metadata={"annotations": {scenes.REVISION: "2"}})
    told_to_stop(shop, 300, shop.running("web-a", replica_set))
    await judge("deploy/web")
    await world.settle(31)
    assert await judge() == ("progressing", code)


@pytest.mark.parametrize(
    ("policy", "note"), [("OrderedReady", "its pods start in order, so db-0 holds up 2 more"), ("Parallel", "")]
)
async def test_a_stateful_set_names_the_pod_that_holds_up_the_rest(world, shop, judge, policy, note):
    owner = scenes.stateful_set(shop, replicas=3, ready=0, podManagementPolicy=policy)
    shop.update(owner, status={"replicas": 1})
    shop.crash(scenes.member(shop, owner, 0, "new"))
    await judge("sts/db")
    assert note_of(world.status().verdict) == note
