import pytest

from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from tests.discovery.verdicts import scenes
from tests.discovery.verdicts.scenes import AUTOSCALER, WIDGET, condition, conditions, counts

API_SERVICE = Kind("apiregistration.k8s.io", "APIService", "v1", "apiservices", namespaced=False)
DEFINITION = Kind("apiextensions.k8s.io", "CustomResourceDefinition", "v1", "crds", namespaced=False)
BUDGET = Kind("policy", "PodDisruptionBudget", "v1", "poddisruptionbudgets")
INGRESS = Kind("networking.k8s.io", "Ingress", "v1", "ingresses")
VOLUME = Kind("", "PersistentVolume", "v1", "persistentvolumes", namespaced=False)
CONTROLLER = Kind("", "ReplicationController", "v1", "replicationcontrollers")

HEALTHY = ("healthy", "")
UNAVAILABLE = ("progressing", "unavailable")
ROLLING = ("progressing", "rolling-out")


def false(name, reason):
    return conditions(condition(name, "False", reason))


KINDS = {
    "an available APIService": (API_SERVICE, conditions(condition("Available")), HEALTHY),
    "an APIService with no status": (API_SERVICE, {}, UNAVAILABLE),
    "an APIService whose pods start": (API_SERVICE, false("Available", "MissingEndpoints"), UNAVAILABLE),
    "an APIService that does not answer yet": (API_SERVICE, false("Available", "FailedDiscoveryCheck"), UNAVAILABLE),
    "an established CRD": (DEFINITION, conditions(condition("Established")), HEALTHY),
    "a CRD that is installed": (DEFINITION, false("Established", "Installing"), ("progressing", "not-current")),
    "a CRD whose names are taken": (DEFINITION, false("NamesAccepted", "Conflict"), ("failing", "not-current")),
    "an HPA with no status": (AUTOSCALER, {}, HEALTHY),
    "an HPA at its limit": (AUTOSCALER, conditions(condition("ScalingLimited")), HEALTHY),
    "an HPA of a workload at zero": (AUTOSCALER, false("ScalingActive", "ScalingDisabled"), HEALTHY),
    "an HPA with no metrics": (
        AUTOSCALER,
        false("ScalingActive", "FailedGetResourceMetric"),
        ("healthy", "it is not scaling: FailedGetResourceMetric"),
    ),
    "an HPA with no target": (AUTOSCALER, false("AbleToScale", "FailedGetScale"), ("failing", "cannot-scale")),
    "an HPA with a bad selector": (AUTOSCALER, false("ScalingActive", "InvalidSelector"), ("failing", "cannot-scale")),
    "a budget that allows nothing": (BUDGET, false("DisruptionAllowed", "InsufficientPods"), HEALTHY),
    "a budget that is behind": (BUDGET, {"observedGeneration": 0}, ("progressing", "not-current")),
    "an Ingress with an address": (INGRESS, {"loadBalancer": {"ingress": [{"ip": "x"}]}}, HEALTHY),
    "an Ingress with none": (INGRESS, {"loadBalancer": {}}, ("healthy", "it has no address")),
    "an unclaimed volume": (VOLUME, {"phase": "Available"}, HEALTHY),
    "a namespace": (kinds.NAMESPACE, {"phase": "Active"}, HEALTHY),
    "a ready ReplicationController": (CONTROLLER, counts(1), HEALTHY),
    "a new ReplicationController": (CONTROLLER, {"replicas": 0}, ROLLING),
    "an unready ReplicationController": (CONTROLLER, counts(1, ready=0), ROLLING),
    "a ReplicationController that is behind": (CONTROLLER, counts(1, observedGeneration=0), ROLLING),
    "a refused ReplicationController": (
        CONTROLLER,
        counts(0) | conditions(condition("ReplicaFailure")),
        ("failing", "cannot-create"),
    ),
}


@pytest.mark.parametrize(("kind", "status", "expected"), KINDS.values(), ids=KINDS)
async def test_the_other_built_in_kinds(shop, judge, kind, status, expected):
    shop.create(kind, "it", metadata={"generation": 1}, status=status)
    assert await judge(f"{kind.name}/it") == expected


@pytest.mark.parametrize("row", ["an HPA with no metrics", "an Ingress with none"])
async def test_what_a_cluster_may_never_supply_passes_at_once_with_a_notice(shop, wait, row):
    kind, status, (_, note) = KINDS[row]
    shop.create(kind, "it", status=status)
    assert await wait(f"{kind.name}/it") == (0, 0, "ready", (f"{kind.name}/it: {note}",))


async def test_a_replication_controller_may_be_scaled_to_zero(shop, judge):
    shop.create(CONTROLLER, "it", spec={"replicas": 0}, status=counts(0))
    assert await judge("replicationcontroller/it") == ("healthy", "scaled to zero")


async def test_a_replication_controller_fails_with_its_pods(shop, judge):
    shop.crash(shop.running("pod", shop.create(CONTROLLER, "it", status=counts(1, ready=0))))
    assert await judge("replicationcontroller/it") == ("failing", "crash")


async def test_an_object_that_is_being_deleted_is_not_ready(shop, judge):
    shop.begin_deleting(shop.create(kinds.NAMESPACE, "it", metadata={"finalizers": ["example.com/hold"]}))
    assert await judge("ns/it") == ("progressing", "finalizer")


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        pytest.param({"observedGeneration": "1", "phase": "Healthy"}, (0, 5), id="a generation as text"),
        pytest.param({"phase": "Degraded", "message": "RolloutAborted: metric failed"}, (1, 1), id="aborted"),
        pytest.param(conditions(condition("Available", "False"), condition("Degraded")), (1, 15), id="degraded"),
        pytest.param({"conditions": "fine"}, (1, 15), id="unreadable"),
        pytest.param({"phase": "Provisioning"}, (124, 30), id="at work"),
    ],
)
async def test_a_custom_resource_never_passes_on_its_pods_word(shop, wait, status, expected):
    shop.running("pod", shop.create(WIDGET, "it", metadata={"generation": 1}, status=status))
    assert (await wait("widget/it"))[:2] == expected


async def test_a_custom_resource_with_a_good_sign_needs_its_pods_too(shop, judge):
    shop.crash(shop.running("pod", shop.create(WIDGET, "it", status=conditions(condition("Ready")))))
    assert await judge("widget/it") == ("failing", "crash")


async def test_a_custom_resource_that_is_well_has_taken_account_of_its_failed_runs(shop, judge):
    owner = shop.create(WIDGET, "it", status=conditions(condition("Ready")))
    scenes.end_job(shop, scenes.job(shop, owner=owner), 1)
    assert await judge("widget/it") == HEALTHY


@pytest.mark.parametrize(("age", "seconds"), [(0, 10), (4, 6), (60, 0)])
async def test_what_has_no_status_passes_with_a_notice_once_it_is_ten_seconds_old(shop, wait, age, seconds):
    shop.create(WIDGET, "it", metadata={"creationTimestamp": scenes.ago(age)})
    assert await wait("widget/it") == (0, seconds, "ready", ("Widget/it: not judged: it has no status",))


async def test_a_named_object_that_may_not_be_read_ends_the_wait_at_once(world, shop, judge, wait):
    world.cluster.forbid("configmaps")
    assert ((await wait("cm/it"))[:2], await judge()) == ((3, 0), ("unknown", "unreadable"))


async def test_a_suspended_custom_resource_passes_with_its_note(shop, wait):
    shop.create(WIDGET, "it", spec={"suspend": True}, status=conditions(condition("Ready")))
    assert await wait("widget/it") == (0, 0, "ready", ("Widget/it: suspended",))


async def test_a_custom_resource_that_is_paused_midway_ends_the_wait(shop, wait):
    rollout = Kind("argoproj.io", "Rollout", "v1alpha1", "rollouts")
    shop.create(
        rollout, "it", spec={"paused": True}, status={"phase": "Paused", "currentPodHash": "b", "stableRS": "a"}
    )
    assert (await wait("rollout/it"))[:3] == (1, 1, "Rollout/it: it is paused, and a change is waiting")
