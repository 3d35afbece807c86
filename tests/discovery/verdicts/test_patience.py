import pytest

from kdtui.model.kubernetes import kinds
from tests.discovery.verdicts import scenes
from tests.discovery.verdicts.scenes import (
    AUTOSCALER,
    WIDGET,
    condition,
    conditions,
    unpullable_pod,
    waiting_pod,
    warned_pod,
)


def refused(shop, message):
    shop.warn(owner := scenes.stateful_set(shop, ready=0), "FailedCreate", message)
    return owner


def unprovisioned(shop, message):
    shop.warn(claim := scenes.claim(shop), "ProvisioningFailed", message)
    return claim


def promised_a_node(shop):
    shop.tell(pod := scenes.unscheduled_pod(shop, age=60), "TriggeredScaleUp")
    return pod


def blocked_update(shop, how):
    owner = scenes.stateful_set(shop, ready=0)
    pod = scenes.member(shop, owner, 0, "old")
    shop.crash(pod) if how == "crash" else shop.wait(pod, how)
    return owner


def with_status(shop, kind, status):
    return shop.create(kind, "it", status=status)


def name_of(document):
    return f"{document['kind']}/{document['metadata']['name']}"


FAULTS = {
    "no such image": (unpullable_pod, "not found", "image-pull", 15),
    "a rate limit": (unpullable_pod, "429 Too Many Requests", "image-pull", 150),
    "a registry that is down": (unpullable_pod, "503 Service Unavailable", "image-pull", 150),
    "a registry that fails": (unpullable_pod, "500 Internal Server Error", "image-pull", 150),
    "a registry that is silent": (unpullable_pod, "dial tcp: i/o timeout", "image-pull", 150),
    "the kubelet's word for that": (waiting_pod, "RegistryUnavailable", "image-pull", 150),
    "no Secret": (waiting_pod, "CreateContainerConfigError", 'secret "s" not found', "missing-config", 50),
    "a slow cache": (waiting_pod, "CreateContainerConfigError", "failed to sync secret cache", "missing-config", 50),
    "no ConfigMap to mount": (warned_pod, "FailedMount", 'configmap "c" not found', "missing-config", 50),
    "no such command": (waiting_pod, "RunContainerError", "no such file", "cannot-start", 15),
    "a runtime under load": (waiting_pod, "CreateContainerError", "likely due to system load", "cannot-start", 150),
    "its sandbox": (warned_pod, "FailedCreatePodSandBox", "name is reserved", "no-sandbox", 150),
    "a download that is cut": (unpullable_pod, "unexpected EOF", "image-pull", 150),
    "a quota": (refused, "exceeded quota", "cannot-create", 15),
    "a webhook that is down": (refused, "failed calling webhook", "cannot-create", 50),
    "no ServiceAccount": (refused, "error looking up service account", "cannot-create", 50),
    "a mount": (warned_pod, "FailedMount", "timed out", "cannot-mount", 50),
    "a bad hostPath": (warned_pod, "FailedMount", "hostPath type check failed", "cannot-mount", 15),
    "no network": (warned_pod, "FailedCreatePodSandBox", "no IP", "no-sandbox", 50),
    "a volume elsewhere": (warned_pod, "FailedAttachVolume", "Multi-Attach error", "volume-in-use", 600),
    "an unbound claim": (scenes.unscheduled_pod, "pod has unbound claims", "Unschedulable", 60, "unbound-claim", 50),
    "a scheduling gate": (scenes.unscheduled_pod, "gated", "SchedulingGated", 60, "unschedulable", None),
    "a new node": (promised_a_node, "scaling-up", 600),
    "a provisioner that fails": (unprovisioned, "no room", "cannot-provision", 50),
    "no such class": (unprovisioned, 'storageclass "fast" not found', "cannot-provision", 15),
    "a lost volume": (scenes.claim, "Lost", "claim-lost", 15),
    "an old pod that cannot start": (blocked_update, "ErrImagePull", "stuck-on-old-pod", 15),
    "an old pod that may come up": (blocked_update, "crash", "stuck-on-old-pod", 50),
    "an autoscaler's selector": (
        with_status,
        AUTOSCALER,
        conditions(condition("ScalingActive", "False", "InvalidSelector")),
        "cannot-scale",
        50,
    ),
    "a failed resource": (with_status, WIDGET, conditions(condition("Degraded")), "resource-failed", 15),
    "one that is retried": (
        with_status,
        WIDGET,
        conditions(condition("Degraded"), condition("Reconciling")),
        "resource-failed",
        50,
    ),
}


@pytest.mark.parametrize("row", FAULTS.values(), ids=FAULTS)
async def test_each_fault_has_its_patience(world, shop, judge, row):
    make, *details, code, patience = row
    await judge(name_of(make(shop, *details)))
    diagnosis = world.status().verdict.diagnosis
    assert (diagnosis.code, diagnosis.patience) == (code, patience)


FINAL = {
    "a failed pod": (kinds.POD, {"phase": "Failed"}),
    "an evicted pod that nothing replaces": (kinds.POD, {"phase": "Failed", "reason": "Evicted"}),
    "a failed Job": (kinds.JOB, conditions(condition("Failed"))),
    "a deadline": (kinds.DEPLOYMENT, conditions(condition("Progressing", "False", "ProgressDeadlineExceeded"))),
    "a controller that has given up": (WIDGET, conditions(condition("Stalled"))),
}


@pytest.mark.parametrize(("kind", "status"), FINAL.values(), ids=FINAL)
async def test_what_is_final_gets_no_patience_even_if_some_is_given(shop, wait, kind, status):
    assert (await wait(name_of(with_status(shop, kind, status)), patience=20))[:2] == (1, 1)


async def test_a_change_to_a_paused_deployment_ends_the_wait_at_once(shop, wait):
    deployment, *_ = scenes.ready_deployment(shop, paused=True)
    shop.update(deployment, status={"updatedReplicas": 0})
    assert (await wait("deploy/web"))[:3] == (1, 1, "Deployment/web: it is paused, and a change is waiting")


@pytest.mark.parametrize(
    ("comes", "patience", "expected"),
    [
        pytest.param(True, None, (0, 35), id="late"),
        pytest.param(False, None, (1, 50), id="never"),
        pytest.param(False, 3, (1, 3), id="less patience"),
        pytest.param(False, 55, (1, 55), id="more patience"),
    ],
)
async def test_a_secret_gets_time_to_come(world, shop, begin_wait, comes, patience, expected):
    pod = warned_pod(shop, "FailedMount", 'secret "cert" not found')
    task = await begin_wait("pod/pod", timeout=60, patience=patience)
    await world.settle(30)
    if comes:
        shop.start(pod)
    assert (await task)[:2] == expected


@pytest.mark.parametrize(("age", "seconds"), [(0, 25), (5, 20), (60, 10)])
async def test_no_node_is_borne_until_the_pod_is_25_seconds_old_and_for_10_at_least(shop, wait, age, seconds):
    scenes.unscheduled_pod(shop, age=age)
    assert (await wait("pod/pod"))[:2] == (1, seconds)


async def test_a_wait_for_an_autoscaler_goes_on_and_says_so(shop, wait):
    promised_a_node(shop)
    ending = await wait("pod/pod", timeout=45)
    assert (ending.code, "waits for the autoscaler" in ending.message) == (124, True)


async def test_patience_never_cuts_short_a_slow_start(world, shop, wait):
    scenes.unready_pod(shop)
    await world.settle(80)
    assert (await wait("pod/pod", timeout=100, patience=1))[:2] == (1, 70)


async def test_a_new_fault_starts_the_patience_over(world, shop, begin_wait):
    pod = waiting_pod(shop, "ErrImagePull")
    task = await begin_wait("pod/pod")
    await world.settle(10)
    shop.wait(pod, "RunContainerError")
    assert (await task)[:2] == (1, 25)


@pytest.mark.parametrize(("crashes", "limit", "code"), [(2, 3, 124), (3, 3, 1), (1, 1, 1)])
async def test_crashes_are_counted_and_not_timed(shop, wait, crashes, limit, code):
    scenes.crash_loop(shop, shop.running("pod"), crashes)
    assert (await wait("pod/pod", crashes=limit, patience=1, timeout=5)).code == code


async def test_a_taint_named_unbound_is_no_claim(shop, judge):
    scenes.unscheduled_pod(shop, "1 node(s) had untolerated taint {dns: unbound}", age=60)
    assert await judge("pod/pod") == ("failing", "unschedulable")
