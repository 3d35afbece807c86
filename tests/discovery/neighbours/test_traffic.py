"""Each fault has a twin, in which nothing is wrong and nothing is said."""

import pytest

from kdtui.discovery.waiter import Terms, Waiter
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.spec import Target
from tests.discovery.verdicts.scenes import condition, conditions
from tests.support.world import spec

ROUTE = Kind("gateway.networking.k8s.io", "HTTPRoute", "v1", "httproutes")
GATEWAY = Kind("gateway.networking.k8s.io", "Gateway", "v1", "gateways")


@pytest.mark.parametrize(
    ("ports", "expected"),
    [
        (["http"], []),
        ([8080], []),
        (["web"], ["Service/web failing: no pod has a port named web; they declare port 8080 (http)"]),
        (["http", "metrics"], ["Service/web note: no pod has a port named metrics; they declare port 8080 (http)"]),
        ([9090], ["Service/web note: it leads to port 9090, but its pods declare only port 8080 (http)"]),
    ],
    ids=str,
)
async def test_a_wrong_port_name_is_certain_and_a_wrong_number_is_a_hint(world, deploy, service, said, ports, expected):
    deploy()
    service(ports=ports)
    assert await said() == expected
    is_broken = any("failing" in line for line in expected)
    assert (world.status().verdict.health == "failing", world.status().roots[0].verdict.health) == (
        is_broken,
        "healthy",
    )


async def test_a_headless_service_gives_addresses_whatever_its_port(deploy, service, said):
    deploy()
    service(ports=["web"], clusterIP="None")
    assert await said() == ["Service/web note: no pod has a port named web; they declare port 8080 (http)"]


async def test_pods_that_declare_no_port_or_share_a_service_raise_no_doubt(shop, deploy, service, said):
    deploy("quiet", ports=[])
    service("quiet", ports=[9090])
    deploy()
    shop.update(deploy("worker", ports=[]), metadata={"labels": {"app": "web"}})
    service()
    assert await said() == []


async def test_a_service_that_selects_nothing_has_a_spec_until_it_is_mended(world, shop, deploy, service, said):
    deploy("api")
    deploy("worker")
    stray = service("front", app="apii")
    assert await said() == ["Service/front failing: its selector app=apii matches no pod; Deployment/api has app=api"]
    assert world.specs() == ["api", "front (Service)", "worker"]
    shop.update(stray, spec={"selector": {"app": "api"}})
    assert (await said(), world.specs()) == ([], ["api", "worker"])


async def test_an_empty_service_is_no_stray_if_it_is_meant_to_be_empty(world, shop, service, said):
    template = {"metadata": {"labels": {"app": "idle"}}, "spec": {"containers": [{"name": "app"}]}}
    shop.create(kinds.CRON_JOB, "idle", spec={"jobTemplate": {"spec": {"template": template}}})
    service("idle")
    service("alias", type="ExternalName")
    shop.create(kinds.SERVICE, "manual", spec={})
    shop.update(service("replicas"), metadata={"ownerReferences": [{"kind": "Database", "name": "db", "uid": "x"}]})
    shop.running("bare", labels={"app": "bare"})
    service("bare", ports=[80])
    assert (await said(), world.specs()) == ([], ["bare", "idle"])


def ingress(shop, name="web", port=80, **spec):
    path = {"backend": {"service": {"name": name, "port": {"number" if isinstance(port, int) else "name": port}}}}
    return shop.create(kinds.INGRESS, "in", spec={"rules": [{"http": {"paths": [path]}}], **spec})


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ""),
        ({"name": "redirect", "port": "use-annotation"}, ""),
        ({"name": "wbe"}, "failing: it leads to Service/wbe, which does not exist. Did you mean web?"),
        ({"port": 81}, "failing: it leads to port 81 of Service/web, which has only 80"),
        ({"ingressClassName": "nginx"}, ""),
        ({"ingressClassName": "ngnix"}, "note: it has no address, and there is no IngressClass ngnix"),
        ({"tls": [{"secretName": "there"}]}, ""),
        ({"tls": [{"secretName": "absent"}]}, "note: its TLS Secret absent does not exist"),
    ],
    ids=str,
)
async def test_an_ingress(shop, deploy, service, said, fields, expected):
    deploy()
    service()
    shop.create(kinds.INGRESS_CLASS, "nginx")
    shop.create(kinds.SECRET, "there")
    ingress(shop, **fields)
    assert await said(200) == [f"Ingress/in {expected}"] * bool(expected)


@pytest.mark.parametrize(
    ("backend", "route", "gateway", "expected"),
    [
        ("web", "True", "True", []),
        ("gone", "True", "True", ["HTTPRoute/r failing: it leads to Service/gone, which does not exist"]),
        ("web", "False", "True", ["HTTPRoute/r failing: Accepted is False: Why"]),
        ("web", "True", "False", ["Gateway/g failing: Accepted is False: Why"]),
    ],
    ids=str,
)
async def test_a_route_and_its_gateway(shop, deploy, service, said, backend, route, gateway, expected):
    deploy()
    service()
    spec = {"parentRefs": [{"name": "g"}], "rules": [{"backendRefs": [{"name": backend, "port": 80}]}]}
    shop.create(ROUTE, "r", spec=spec, status={"parents": [conditions(condition("Accepted", route, "Why"))]})
    shop.create(GATEWAY, "g", status=conditions(condition("Accepted", gateway, "Why")))
    assert await said() == expected


@pytest.mark.parametrize(
    ("warned", "address", "expected"),
    [
        (False, [{"ip": "192.0.2.1"}], []),
        (False, [], ["Service/web progressing: its load balancer has no address yet"]),
        (True, [], ["Service/web failing: its load balancer has no address: quota"]),
    ],
)
async def test_a_load_balancer(shop, deploy, service, said, warned, address, expected):
    deploy()
    shop.update(balancer := service(type="LoadBalancer"), status={"loadBalancer": {"ingress": address}})
    if warned:
        shop.warn(balancer, "SyncLoadBalancerFailed", "quota")
    assert await said(600) == expected


@pytest.mark.parametrize(
    ("rules", "is_closed"),
    [
        ([[]], True),
        ([[{"ports": [{"port": 80}]}]], True),
        ([[{}]], False),
        ([[], [{"ports": [{"port": 8080}]}]], False),
        ([[{"ports": [{"port": 8000, "endPort": 9000}]}]], False),
    ],
    ids=str,
)
async def test_policies_that_let_nothing_reach_a_service_are_a_hint(shop, deploy, service, said, rules, is_closed):
    deploy()
    service()
    for number, ingress in enumerate(rules):
        shop.create(kinds.NETWORK_POLICY, f"p{number}", spec={"podSelector": {}, "ingress": ingress})
    hint = "Service/web note: NetworkPolicy/p0 lets nothing reach port http, to which it leads"
    assert await said() == [hint] * is_closed


@pytest.mark.parametrize(
    ("target", "status", "expected"),
    [
        ("web", condition("ScalingActive"), ""),
        ("web", condition("ScalingActive", "False", "ScalingDisabled"), ""),
        ("web-old", {}, "failing: it scales Deployment/web-old, which does not exist. Did you mean web?"),
        ("web", condition("ScalingActive", "False", "Failed", "no metrics"), "note: it is not scaling: no metrics"),
        (
            "web",
            condition("ScalingLimited", "True", "TooManyReplicas"),
            "note: it is at its maximum of 3, and wants more",
        ),
    ],
    ids=["well", "at zero", "no target", "no metrics", "at its maximum"],
)
async def test_an_autoscaler(shop, deploy, said, target, status, expected):
    deploy()
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": target}, "maxReplicas": 3}
    shop.create(kinds.AUTOSCALER, "h", spec=spec, status=conditions(status))
    assert await said(600) == [f"HorizontalPodAutoscaler/h {expected}"] * bool(expected)


@pytest.mark.parametrize(("healthy", "allowed", "is_told"), [(1, 0, True), (1, 1, False), (0, 0, False)])
async def test_a_budget_that_allows_no_eviction_is_a_hint(shop, deploy, said, healthy, allowed, is_told):
    deploy()
    status = {"expectedPods": 1, "currentHealthy": healthy, "disruptionsAllowed": allowed}
    shop.create(kinds.DISRUPTION_BUDGET, "b", spec={"selector": {"matchLabels": {"app": "web"}}}, status=status)
    assert ["allows no eviction" in line for line in await said()] == [True] * is_told


@pytest.mark.parametrize(
    ("given", "skipped", "code", "message"),
    [
        (["deploy/web"], [], 0, "ready"),
        (["svc/web"], [], 0, "ready"),
        (["svc/typo"], [], 1, "Service/typo: no pod has a port named htp; they declare port 8080 (http)"),
        (["deploy/web", "svc/typo"], [], 1, "Service/typo: no pod has a port named htp; they declare port 8080 (http)"),
        (["deploy/web", "svc/typo"], ["svc/typo"], 0, "ready"),
        (["deploy/web", "ingress/in"], [], 1, "Ingress/in: it leads to Service/elsewhere, which does not exist"),
    ],
    ids=str,
)
async def test_a_wait_fails_for_a_dead_end_only_if_it_was_given_that(
    world, shop, deploy, service, given, skipped, code, message
):
    deploy()
    service()
    service("typo", app="web", ports=["htp"])
    ingress(shop, "elsewhere")
    waiter = Waiter(world.engine, Terms(skip=tuple(map(Target.parse, skipped))), lambda findings: None)
    await world.watch(spec(*given))
    result = await waiter.run()
    assert (result.exit_code, result.findings["spec"].message) == (code, message)
