import pytest

from kdtui.model.kubernetes import kinds
from tests.discovery.verdicts import scenes
from tests.discovery.verdicts.scenes import LABELS

HEALTHY = ("healthy", "")
NO_ADDRESS = ("progressing", "no-address")
BALANCER = {"type": "LoadBalancer", "clusterIP": "10.0.0.1"}


def service(shop, status=None, **spec):
    return shop.create(kinds.SERVICE, "web", spec={"selector": LABELS} | spec, status=status or {})


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        pytest.param({}, HEALTHY, id="its pods are well"),
        pytest.param({"selector": {"app": "typo"}}, ("failing", "no-pods"), id="it selects nothing"),
        pytest.param({"selector": None}, HEALTHY, id="no selector"),
        pytest.param({"selector": {"app": "typo"}, "type": "ExternalName"}, HEALTHY, id="an alias"),
        pytest.param(BALANCER, NO_ADDRESS, id="a balancer with no address"),
        pytest.param(BALANCER | {"status": {"loadBalancer": {"ingress": [{"ip": "x"}]}}}, HEALTHY, id="with one"),
        pytest.param(BALANCER | {"externalIPs": ["192.0.2.1"]}, HEALTHY, id="with an external IP"),
    ],
)
async def test_a_service(shop, judge, fields, expected):
    scenes.ready_deployment(shop)
    service(shop, **fields)
    assert await judge("svc/web") == expected


@pytest.mark.parametrize(
    ("replicas", "fields", "expected"),
    [
        pytest.param(0, {}, ("healthy", "Deployment/web is meant to have no pods now"), id="scaled to zero"),
        pytest.param(0, BALANCER, NO_ADDRESS, id="a balancer still needs its address"),
        pytest.param(1, {}, ("progressing", "no-pods"), id="its pods are to come"),
    ],
)
async def test_a_service_with_no_pods_goes_by_the_workload_behind_it(shop, judge, replicas, fields, expected):
    scenes.deployment(shop, replicas, ready=0)
    service(shop, **fields)
    assert await judge("svc/web") == expected


async def test_a_service_fails_with_its_pods(shop, wait):
    *_, pod = scenes.ready_deployment(shop)
    scenes.crash_loop(shop, pod)
    service(shop)
    assert (await wait("svc/web"))[:3] == (1, 1, "Deployment/web: app exits 3: boom")


async def test_a_job_with_the_applications_labels_does_not_speak_for_its_service(shop, judge):
    scenes.ready_deployment(shop)
    shop.crash(shop.running("migrate", scenes.job(shop), labels=LABELS))
    service(shop)
    assert await judge("svc/web") == HEALTHY


@pytest.mark.parametrize(
    ("phase", "words", "expected"),
    [
        pytest.param("Bound", ["ProvisioningFailed"], HEALTHY, id="bound"),
        pytest.param("Lost", [], ("failing", "claim-lost"), id="lost"),
        pytest.param("Pending", [], ("progressing", "unbound-claim"), id="pending"),
        pytest.param("Pending", ["WaitForFirstConsumer"], ("healthy", "binds at first use"), id="unused"),
        pytest.param("Pending", ["WaitForFirstConsumer", "Provisioning"], ("progressing", "unbound-claim"), id="used"),
        pytest.param("Pending", ["ProvisioningFailed", "Provisioning"], ("failing", "cannot-provision"), id="retried"),
        pytest.param(
            "Pending",
            ["ProvisioningFailed", "WaitForFirstConsumer"],
            ("healthy", "binds at first use"),
            id="its class came late",
        ),
    ],
)
async def test_a_claim(shop, judge, phase, words, expected):
    claim = scenes.claim(shop, phase)
    for reason in words:
        if reason == "ProvisioningFailed":
            shop.warn(claim, reason, "no room")
        else:
            shop.tell(claim, reason)
    assert await judge("pvc/data") == expected
