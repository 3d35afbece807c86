"""What clouds, meshes, CRI-O and newer kubelets really report."""

import pytest

from kdtui.model.health.wording import cause_of, note_of, step_words
from kdtui.model.kubernetes import kinds
from tests.discovery.verdicts import scenes
from tests.discovery.verdicts.scenes import ago, condition, conditions
from tests.support.world import spec

APP = {"name": "app", "image": "app:1"}
PROXY = {"name": "proxy", "image": "proxy:1", "restartPolicy": "Always", "startupProbe": {}}
PULL = 'failed to pull and unpack image "app:1": failed to resolve reference "app:1"'
NOT_FOUND = f"rpc error: code = NotFound desc = {PULL}: app:1: not found"
NO_LOGIN = f"{PULL}: failed to authorize: unexpected status from GET request: 401 Unauthorized"
ALL_RESTARTED = {"exitCode": 137, "reason": "RestartingAllContainers"}
RESTARTS_ALL = {"restartPolicy": "Always", "restartPolicyRules": [{"action": "RestartAllContainers"}]}


@pytest.fixture
def verdict(world):
    async def verdict(target="pod/pod", after=0):
        await world.watch(spec(target))
        await world.settle(after)
        await world.engine.settled()
        return world.status().roots[0].verdict

    return verdict


def warn_about(shop, pod, container, reason, message):
    event = shop.warn(pod, reason, message)
    shop.update(event, involvedObject={"fieldPath": f"spec.containers{{{container}}}"})


def set_status(shop, pod, container, **status):
    statuses = (*pod["status"].get("initContainerStatuses", ()), *pod["status"]["containerStatuses"])
    next(each for each in statuses if each["name"] == container).update(status)
    shop.update(pod)


@pytest.mark.parametrize(
    ("answer", "why", "patience"),
    [
        pytest.param(f"[{NOT_FOUND}, {NO_LOGIN}]", "not found", 15, id="a login that works, then none"),
        pytest.param(f"[{NO_LOGIN}, {NOT_FOUND}]", "not found", 15, id="a bad login, then one that works"),
        pytest.param(f"[{NO_LOGIN}, {PULL}: i/o timeout]", "the registry refuses the login", 15, id="the first error"),
        pytest.param(
            'pull image err: reading blob: Get "cdn": EOF; artifact err: provided artifact is a container image',
            "the download was cut",
            150,
            id="CRI-O's fallback",
        ),
        pytest.param(
            "pull image err: reading manifest 1 in app: manifest unknown; artifact err: get manifest: unauthorized",
            "manifest unknown",
            15,
            id="a fallback with no login",
        ),
    ],
)
async def test_the_first_error_of_a_pull_outranks_its_fallbacks(shop, verdict, answer, why, patience):
    scenes.unpullable_pod(shop, answer)
    diagnosis = (await verdict()).diagnosis
    assert (diagnosis.symptom, diagnosis.patience) == (f"cannot pull app:1: {why}", patience)


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        ("not found", "Correct the image's name"),
        ("429 Too Many Requests", "Wait for the next try"),
        ("failed to extract layer: mkdir /var/lib: permission denied: unknown", "Check the node's disk"),
    ],
)
async def test_the_step_after_a_failed_pull_fits_its_cause(shop, verdict, answer, advice):
    scenes.unpullable_pod(shop, answer)
    assert (await verdict()).diagnosis.step.advice.startswith(advice)


async def test_a_pull_whose_warning_is_gone_has_its_reason_in_the_status(shop, verdict):
    scenes.waiting_pod(shop, "ImagePullBackOff", 'Back-off pulling image "app:1": ErrImagePull: manifest unknown')
    assert cause_of(await verdict()) == "cannot pull app:1: manifest unknown"


async def test_a_kill_by_a_probe_is_not_taken_for_a_resize(shop, verdict):
    pod = scenes.restarted_pod(shop, restarts=9, up_for=10, crashed_after=60)
    pod["status"]["containerStatuses"][0]["lastState"]["terminated"]["exitCode"] = 143
    shop.update(pod, spec={"containers": [APP | {"resizePolicy": [{"restartPolicy": "RestartContainer"}]}]})
    shop.warn(pod, "Unhealthy", "Liveness probe failed: 500")
    assert (await verdict()).code == "probe-kill"


async def test_a_short_name_is_a_fault_of_the_image(shop, verdict):
    scenes.waiting_pod(shop, "ImageInspectError", "short name mode is enforcing, but app:1 returns ambiguous list")
    assert "cannot pull app:1: the node wants a name that begins with its registry" in cause_of(await verdict())


async def test_the_image_of_a_volume_is_named_and_not_that_of_the_container(shop, verdict):
    pod = scenes.waiting_pod(shop, "ImagePullBackOff", 'Back-off pulling image "model:typo"')
    shop.update(pod, spec={"volumes": [{"name": "model", "image": {"reference": "model:typo"}}]})
    shop.warn(pod, "Failed", 'Failed to pull image "model:typo": not found')
    assert cause_of(await verdict()) == "cannot pull model:typo: not found"


@pytest.mark.parametrize(
    ("container", "prefix", "code"),
    [("app", "", "probe-kill"), ("app", "(combined from similar events): ", "probe-kill"), ("proxy", "", "crash")],
)
async def test_an_event_belongs_to_its_container(shop, verdict, container, prefix, code):
    pod = shop.running("pod", containers=["app", "proxy"])
    warn_about(shop, pod, container, "Unhealthy", f"{prefix}Liveness probe failed: connection refused")
    shop.crash(pod, code=137, container="app")
    assert (await verdict()).code == code


async def test_a_container_that_is_not_ready_does_not_quote_the_probe_of_another(shop, verdict):
    pod = shop.pod("pod", containers=[APP | {"readinessProbe": {}}, "proxy"])
    shop.start(pod, "proxy")
    shop.start(pod, "app", ready=False)
    warn_about(shop, pod, "proxy", "Unhealthy", "Readiness probe failed: port 15021")
    assert cause_of(await verdict(after=120)) == "app does not pass its readiness probe"


@pytest.mark.parametrize(("task_exit", "cause"), [(1, "app exits 1"), (0, "")])
async def test_a_sidecar_that_is_stopped_after_its_task_is_no_culprit(world, shop, verdict, task_exit, cause):
    pod = shop.running("pod", init=[PROXY])
    shop.start(pod, "proxy")
    shop.update(pod, spec={"restartPolicy": "Never"})
    await verdict()
    shop.exit(pod, task_exit, "app")
    shop.exit(pod, 143, "proxy")
    assert cause_of(await verdict()) == cause
    assert [crash.container for crash in world.crashes()] == ["app"] * task_exit


async def test_a_container_that_was_restarted_with_all_others_is_a_bystander(shop, verdict):
    pod = shop.running("pod", containers=["bystander", APP | RESTARTS_ALL])
    backing_off = {"waiting": {"reason": "CrashLoopBackOff"}}
    for name in ("bystander", "app"):
        set_status(shop, pod, name, state=backing_off, lastState={"terminated": ALL_RESTARTED}, restartCount=3)
    assert cause_of(await verdict()) == "app has exited, which restarts all of the pod's containers"
    set_status(shop, pod, "app", state={"terminated": {"exitCode": 88}})
    assert cause_of(await verdict()) == "app exits 88"


@pytest.mark.parametrize(
    ("policy", "exit_code", "health"),
    [("RestartContainer", 0, "healthy"), ("RestartContainer", 2, "failing"), ("NotRequired", 0, "failing")],
)
async def test_a_restart_for_a_resize_is_no_crash_loop(shop, verdict, policy, exit_code, health):
    pod = scenes.restarted_pod(shop, restarts=2, up_for=600, crashed_after=1200)
    pod["status"]["containerStatuses"][0]["lastState"]["terminated"]["exitCode"] = exit_code
    shop.update(
        pod, spec={"restartPolicy": "Always", "containers": [APP | {"resizePolicy": [{"restartPolicy": policy}]}]}
    )
    assert (await verdict()).health == health


@pytest.mark.parametrize(
    ("policy", "code"), [("Never", "outlives-task"), ("OnFailure", "outlives-task"), ("", "crash")]
)
async def test_a_container_may_be_meant_to_end(shop, verdict, policy, code):
    pod = shop.running("pod", containers=["app", {"name": "warmup", "image": "w", "restartPolicy": policy}])
    shop.update(pod, spec={"restartPolicy": "Always"})
    shop.exit(pod, 0, "warmup")
    assert (await verdict(after=40)).code == code


async def test_a_command_that_does_not_exist_is_one_fault_between_and_during_its_tries(shop, verdict):
    pod = shop.running("pod")
    never_ran = {"exitCode": 128, "reason": "StartError", "message": 'exec: "/run": no such file or directory'}
    set_status(shop, pod, "app", state={"terminated": never_ran}, ready=False)
    diagnosis = (await verdict()).diagnosis
    assert (diagnosis.code, "command" in diagnosis.step.advice) == ("cannot-start", True)


async def test_a_pod_s_own_memory_limit_is_named(shop, verdict):
    pod = shop.running("pod")
    shop.update(pod, spec={"resources": {"limits": {"memory": "1Gi"}}})
    set_status(shop, pod, "app", state={"terminated": {"exitCode": 137, "reason": "OOMKilled"}}, ready=False)
    assert cause_of(await verdict()) == "app was OOMKilled at its pod's memory limit of 1Gi"


@pytest.mark.parametrize(
    ("reason", "health", "code"),
    [("FailedPrepareDynamicResources", "failing", "no-device"), ("NetworkNotReady", "progressing", "no-sandbox")],
)
async def test_further_steps_of_a_pod_s_setup(shop, verdict, reason, health, code):
    scenes.warned_pod(shop, reason, "it is not there")
    found = await verdict()
    assert (found.health, found.code, cause_of(found)) == (health, code, "it is not there")


@pytest.mark.parametrize(
    ("status", "volume", "words"),
    [
        ({}, {}, "scheduler default-scheduler has not looked at it"),
        ({"nominatedNodeName": "n1"}, {}, "waits to be bound to node n1"),
        ({}, {"persistentVolumeClaim": {"claimName": "pod-data"}}, "waits for claim pod-data to be bound"),
        ({}, {"ephemeral": {"volumeClaimTemplate": {}}}, "waits for claim pod-data to be bound"),
    ],
    ids=str,
)
async def test_a_scheduler_that_has_chosen_a_node_is_not_blamed(shop, verdict, status, volume, words):
    chosen = {"annotations": {"volume.kubernetes.io/selected-node": "n1"}}
    shop.create(kinds.CLAIM, "pod-data", metadata=chosen, status={"phase": "Pending"})
    pod_spec = {"containers": [APP], "volumes": [{"name": "data", **volume}]}
    shop.create(kinds.POD, "pod", spec=pod_spec, status={"phase": "Pending", **status})
    assert words in cause_of(await verdict(after=40))


async def test_the_node_labels_that_a_pod_asks_for_are_named(shop, verdict):
    pod = scenes.unscheduled_pod(shop, "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector.")
    terms = [{"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a", "b"]}]}]
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    shop.update(pod, spec={"nodeSelector": {"rack": "basement"}, "affinity": affinity})
    found = await verdict(after=20)
    assert cause_of(found).endswith("; it asks for rack=basement, zone=a|b")
    assert step_words(found.diagnosis.step).endswith("kubectl get node --show-labels")


async def test_a_limit_range_is_named_though_its_refusal_does_not_name_it(shop, verdict):
    _, replica_set = scenes.deployment(shop, ready=0)
    message = 'pods "web-a" is forbidden: maximum memory usage per Container is 48Mi, but limit is 96Mi'
    shop.update(replica_set, status=conditions(condition("ReplicaFailure", "True", "FailedCreate", message)))
    found = await verdict("deploy/web")
    assert (cause_of(found).startswith("a LimitRange"), found.diagnosis.step.command[-1]) == (True, "limitrange")


async def test_a_crash_for_want_of_space_names_the_claim(shop, verdict):
    pod = shop.running("pod")
    shop.update(pod, spec={"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "spool"}}]})
    shop.crash(pod, "write /spool/42: no space left on device")
    assert note_of(await verdict()) == "its claim spool may be full"


@pytest.mark.parametrize(
    ("requests", "is_told"), [({}, True), ({"memory": "1Gi"}, True), ({"cpu": "1"}, False)], ids=str
)
async def test_an_autoscaler_needs_the_request_that_it_measures_by(shop, verdict, requests, is_told):
    _, replica_set = scenes.deployment(shop)
    shop.running("web-a", replica_set, labels=scenes.LABELS, containers=[APP | {"resources": {"requests": requests}}])
    metrics = [{"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization"}}}]
    shop.create(
        kinds.AUTOSCALER, "h", spec={"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "metrics": metrics}
    )
    found = await verdict("hpa/h")
    assert (found.health, "container app of Deployment/web has no cpu request" in note_of(found)) == (
        "healthy",
        is_told,
    )


@pytest.mark.parametrize("rolled_back_pods", [0, 1])
async def test_a_daemon_that_an_undone_revision_never_reached_is_current(shop, verdict, rolled_back_pods):
    pods = 1 + rolled_back_pods
    agent = scenes.daemon_set(shop, nodes=pods, ready=rolled_back_pods, updated=pods)
    for name, generation in [("untouched", "0"), ("rolled-back", "2")][:pods]:
        pod = shop.running(name, agent, labels={"pod-template-generation": generation, "controller-revision-hash": "a"})
        if name == "untouched":
            shop.crash(pod, "boom")
    assert cause_of(await verdict("ds/agent")) == "app exits 3: boom"


async def test_a_hint_about_a_running_job_does_not_end_a_wait_for_its_end(world, shop, begin_wait):
    job = scenes.job(shop)
    pod = shop.running("job-a", job)
    shop.warn(pod, "FailedToRetrieveImagePullSecret", "Unable to retrieve some secrets (absent)")
    waiting = await begin_wait("job/job", goal="terminated", timeout=90)
    await world.settle(35)
    shop.exit(pod, 0, final=True)
    shop.update(job, status=conditions(condition("Complete")) | {"startTime": ago(35)})
    assert (await waiting).code == 0
