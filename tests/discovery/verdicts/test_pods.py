import pytest

from kdtui.model.health.wording import restarts_of
from tests.discovery.verdicts import scenes
from tests.support.world import virtual_clock

HEALTHY = ("healthy", "")


@pytest.mark.parametrize(
    ("code", "reason", "expected"),
    [
        pytest.param(0, "", HEALTHY, id="succeeded"),
        pytest.param(3, "", ("failing", "crash"), id="failed"),
        pytest.param(137, "OOMKilled", ("failing", "oom-killed"), id="out of memory"),
    ],
)
async def test_a_finished_pod_is_judged_by_how_it_ended(shop, judge, code, reason, expected):
    shop.exit(shop.running("pod"), code, reason=reason, final=True)
    assert await judge("pod/pod") == expected


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        ("ContainerCreating", ("progressing", "")),
        ("PodInitializing", ("progressing", "")),
        ("ErrImageNeverPull", ("failing", "image-pull")),
        ("InvalidImageName", ("failing", "image-pull")),
        ("RegistryUnavailable", ("failing", "image-pull")),
        ("SignatureValidationFailed", ("failing", "image-pull")),
        ("ImageInspectError", ("failing", "image-pull")),
        ("CreateContainerError", ("failing", "cannot-start")),
        ("PostStartHookError", ("failing", "cannot-start")),
        ("CrashLoopBackOff", ("failing", "crash")),
    ],
)
async def test_every_error_for_which_a_container_waits_is_a_fault(shop, judge, reason, expected):
    scenes.waiting_pod(shop, reason)
    assert await judge("pod/pod") == expected


@pytest.mark.parametrize(
    ("restarts", "up_for", "crashed_after", "health"),
    [
        pytest.param(1, 1, 1, "healthy", id="one crash is no loop"),
        pytest.param(2, 29, 1, "failing", id="under 30 s"),
        pytest.param(2, 31, 1, "healthy", id="over 30 s"),
        pytest.param(6, 88, 100, "failing", id="under twice the run that crashed"),
        pytest.param(6, 201, 100, "healthy", id="over twice that run"),
        pytest.param(6, 29, 1801, "failing", id="just after a run of over 30 minutes"),
        pytest.param(6, 31, 1801, "healthy", id="such a run is no part of a loop"),
        pytest.param(1, 69, 35, "failing", id="a first crash that may be a loop's"),
        pytest.param(1, 29, 600, "failing", id="just after a first late crash"),
        pytest.param(1, 31, 600, "healthy", id="one late crash is no loop"),
    ],
)
async def test_a_loop_is_failing_between_its_crashes(shop, judge, restarts, up_for, crashed_after, health):
    scenes.restarted_pod(shop, restarts, up_for, crashed_after)
    assert (await judge("pod/pod"))[0] == health


async def test_a_row_says_how_long_ago_the_last_restart_was(world, shop, judge):
    scenes.restarted_pod(shop, 6, up_for=88, crashed_after=100)
    await judge("pod/pod")
    assert restarts_of(world.status().roots[0], virtual_clock()) == "↻6 (88s ago)"


@pytest.mark.parametrize(
    ("probes", "seconds"),
    [
        pytest.param({}, 90, id="default thresholds"),
        pytest.param({"readinessProbe": {"initialDelaySeconds": 100, "periodSeconds": 1}}, 163, id="its own delay"),
        pytest.param({"livenessProbe": {"initialDelaySeconds": 200}}, 290, id="the delay of a liveness probe"),
        pytest.param({"startupProbe": {"failureThreshold": 30}}, 390, id="the allowance of a startup probe"),
    ],
)
async def test_a_readiness_probe_is_failing_after_its_thresholds_and_a_fair_start(world, shop, judge, probes, seconds):
    shop.warn(scenes.unready_pod(shop, **probes), "Unhealthy", "Readiness probe failed: 503")
    await judge("pod/pod")
    await world.settle(seconds - 1)
    assert await judge() == ("progressing", "not-ready")
    await world.settle(2)
    assert await judge() == ("failing", "not-ready")


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        pytest.param([], ("failing", "no-sandbox"), id="nothing since"),
        pytest.param(["Pulling"], ("progressing", "pulling"), id="a pull has begun"),
        pytest.param(["Pulling", "Pulled"], ("progressing", ""), id="and has ended"),
    ],
)
async def test_a_warning_lapses_at_word_of_a_later_step(shop, judge, later, expected):
    pod = scenes.warned_pod(shop, "FailedCreatePodSandBox", "failed to assign an IP address")
    for reason in later:
        shop.tell(pod, reason, 'image "app:1"')
    assert await judge("pod/pod") == expected


async def test_a_warning_lapses_once_the_status_is_past_it(shop, judge):
    pod = scenes.warned_pod(shop, "FailedMount", 'secret "cert" not found')
    assert await judge("pod/pod") == ("failing", "missing-config")
    shop.update(pod, status=scenes.conditions(scenes.condition("PodReadyToStartContainers")))
    assert await judge() == ("progressing", "")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        pytest.param([], ("failing", "unschedulable"), id="no autoscaler"),
        pytest.param(["TriggeredScaleUp"], ("progressing", "scaling-up"), id="Cluster Autoscaler"),
        pytest.param(["Nominated"], ("progressing", "scaling-up"), id="Karpenter"),
        pytest.param(["TriggeredScaleUp", "NotTriggerScaleUp"], ("failing", "unschedulable"), id="taken back"),
    ],
)
async def test_a_pod_with_no_node_is_not_failing_while_one_is_promised(shop, judge, words, expected):
    pod = scenes.unscheduled_pod(shop, age=60)
    for reason in words:
        shop.tell(pod, reason)
    assert await judge("pod/pod") == expected


async def test_preemption_is_a_promise_of_room(shop, judge):
    shop.update(scenes.unscheduled_pod(shop, age=60), status={"nominatedNodeName": "node-1"})
    assert await judge("pod/pod") == ("progressing", "scaling-up")


async def test_a_probe_that_failed_before_the_run_did_not_kill_it(world, shop, judge):
    shop.warn(pod := shop.pod("pod"), "Unhealthy", "Liveness probe failed: 500")
    await world.settle(60)
    shop.start(pod)
    shop.crash(pod, code=137)
    assert await judge("pod/pod") == ("failing", "crash")
    shop.warn(pod, "Unhealthy", "Liveness probe failed: 500")
    assert await judge() == ("failing", "probe-kill")


async def test_the_exit_of_a_pod_that_was_told_to_stop_is_no_crash(shop, judge):
    shop.begin_deleting(pod := shop.running("pod"))
    shop.exit(pod, 143)
    assert await judge("pod/pod") == ("progressing", "")
    shop.update(pod, metadata={"finalizers": ["example.com/hold"]})
    assert await judge() == ("progressing", "finalizer")


@pytest.mark.parametrize(("policy", "is_told"), [("Always", False), ("Never", True), ("OnFailure", True)])
async def test_a_pod_that_is_meant_to_end_passes_while_it_runs_but_with_a_notice(shop, wait, policy, is_told):
    shop.update(shop.running("pod"), spec={"restartPolicy": policy})
    ending = await wait("pod/pod")
    assert (ending.code, "--for terminated" in str(ending.notices)) == (0, is_told)
