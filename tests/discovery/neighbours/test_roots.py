import pytest

from kdtui.discovery.explain import explain
from kdtui.model.health.telling import as_markdown, as_text
from kdtui.model.health.wording import remark_of
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from tests.discovery.verdicts.scenes import ago, condition, conditions

EXTERNAL_SECRET = Kind("external-secrets.io", "ExternalSecret", "v1", "externalsecrets")
DATA = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
BAD_IMAGE = "Pod/db-0: cannot pull app:1"


async def account(world):
    await world.engine.inspector.count_errors(world.engine.statuses(), 5)
    await world.settle()
    return await explain(world.engine.inspector, world.engine.statuses())


def root_of(lines, name="web"):
    return next(line for line in lines if line.startswith(f"Deployment/{name} failing")).partition(" ← ")[2]


@pytest.mark.parametrize(
    ("complaint", "variable", "root"),
    [
        pytest.param("dial tcp db:5432: connection refused", "", BAD_IMAGE, id="by name"),
        pytest.param("cannot connect to db.shop.svc.cluster.local", "", BAD_IMAGE, id="by its whole name"),
        pytest.param("connect ECONNREFUSED 10.0.0.7:5432", "", BAD_IMAGE, id="by its address"),
        pytest.param("ConnectException: refused", "postgres://u:p@db:5432/x", BAD_IMAGE, id="by a variable"),
        pytest.param("lookup x on 10.0.0.10:53: no such host", "", "Service/x: it does not exist", id="absent"),
        pytest.param("db schema is invalid", "db:5432", "", id="no word of the network"),
        pytest.param("dial tcp db.elsewhere:5432: refused", "db:5432", "", id="another namespace"),
        pytest.param("lookup api.example.com: no such host", "db:5432", "", id="another host"),
        pytest.param("dial tcp cache:80: connection refused", "db:5432", "", id="a Service that is well"),
        pytest.param("ConnectException: refused", "db:5432,queue:5672", "", id="a tie"),
    ],
)  # fmt: skip
async def test_a_crash_leads_to_the_service_that_it_cannot_reach(
    shop, deploy, service, said, complaint, variable, root
):
    for name in ("db", "queue"):
        shop.wait(deploy(name, started=False), "ImagePullBackOff")
        service(name, clusterIP=f"10.0.0.{len(name) + 5}")
    deploy("cache")
    service("cache")
    await said(120)
    shop.crash(deploy(env=[{"name": "URL", "value": variable}]), complaint)
    assert root_of(await said()) == root


async def test_the_chain_ends_when_its_root_is_mended(shop, deploy, service, said):
    shop.wait(db := deploy("db", started=False), "ImagePullBackOff")
    service("db")
    shop.crash(web := deploy(), "dial tcp db:80: connection refused")
    assert root_of(await said()) == BAD_IMAGE
    shop.start(db)
    [line] = await said(120)
    assert line.startswith("Deployment/web progressing: Service/db has only just started, and has no probe")
    shop.start(web)
    shop.crash(web, "dial tcp db:80: connection refused")
    assert root_of(await said()) == ""


async def test_two_that_cannot_reach_each_other_end_at_each_other(shop, deploy, service, said):
    for name, other in (("web", "db"), ("db", "web")):
        shop.crash(deploy(name), f"dial tcp {other}:80: connection refused")
        service(name)
    assert root_of(await said()) == "Pod/db-0: app exits 3: dial tcp web:80: connection refused"


@pytest.mark.parametrize("may_read_classes", [True, False])
async def test_an_unscheduled_pod_leads_to_its_claim_and_its_class(world, shop, deploy, said, may_read_classes):
    claim = shop.create(kinds.CLAIM, "data", spec={"storageClassName": "fast"}, status={"phase": "Pending"})
    if not may_read_classes:
        world.cluster.forbid("storageclasses")
        shop.warn(claim, "ProvisioningFailed", 'storageclass.storage.k8s.io "fast" not found')
    unbound = condition("PodScheduled", "False", "Unschedulable", "pod has unbound immediate PersistentVolumeClaims")
    shop.update(deploy(started=False, volumes=[DATA]), status=conditions(unbound))
    assert root_of(await said(60)) == "StorageClass/fast: it does not exist"


@pytest.mark.parametrize(("phase", "health"), [("Bound", "progressing"), ("Pending", "failing")])
async def test_a_binding_that_the_scheduler_has_missed_is_no_failure(world, shop, deploy, said, phase, health):
    shop.create(kinds.CLAIM, "data", status={"phase": phase})
    unbound = condition("PodScheduled", "False", "Unschedulable", "pod has unbound immediate PersistentVolumeClaims")
    shop.update(deploy(started=False, volumes=[DATA]), status=conditions(unbound))
    await said(60)
    verdict = world.status().verdict
    assert (verdict.health, "waits for the scheduler" in verdict.diagnosis.symptom) == (health, phase == "Bound")


async def test_a_pending_claim_never_explains_a_crash(shop, deploy, said):
    shop.create(kinds.CLAIM, "data", spec={"storageClassName": "fast"}, status={"phase": "Pending"})
    shop.crash(deploy(volumes=[DATA]), "boom")
    assert root_of(await said(60)) == ""


async def test_several_workloads_with_one_root_are_told_once(world, shop, deploy, said):
    status = conditions(condition("Ready", "False", "SecretSyncedError", "vault is sealed"))
    shop.create(EXTERNAL_SECRET, "keys", spec={"target": {"name": "db"}}, status=status)
    for name in ("api", "web"):
        pod = deploy(name, started=False, envFrom=[{"secretRef": {"name": "db"}}])
        shop.wait(pod, "CreateContainerConfigError", message='secret "db" not found')
    assert root_of(await said()) == "ExternalSecret/keys: SecretSyncedError: vault is sealed"
    told = await account(world)
    assert as_text(told) == [
        '✗ Deployment/api: app cannot start: secret "db" not found',
        "  because Secret/db: it does not exist",
        "  because ExternalSecret/keys: SecretSyncedError: vault is sealed",
        "  Pod/api-0: CreateContainerConfigError, 0/1 ready, 0 restarts",
        '  it also breaks Deployment/web, through Secret/db: app cannot start: secret "db" not found',
        "  next: See its whole status: kubectl get -n shop externalsecret.external-secrets.io/keys -o yaml",
    ]
    assert as_markdown(told).startswith("### ✗ `Deployment/api` is failing in `test/shop`\n\n- `app cannot start")


@pytest.mark.parametrize(
    ("optional", "exists", "is_told"), [(False, False, True), (True, False, False), (False, True, False)]
)
async def test_a_config_map_that_the_next_pod_will_lack_is_a_hint(shop, deploy, said, optional, exists, is_told):
    deploy(envFrom=[{"configMapRef": {"name": "settings", "optional": optional}}])
    if exists:
        shop.create(kinds.CONFIG_MAP, "settings")
    assert await said() == ["ConfigMap/settings note: it does not exist, so the next pod will not start"] * is_told


@pytest.mark.parametrize(("seconds", "is_told"), [(120, True), (7200, False)])
async def test_configuration_that_changed_just_before_a_crash_is_a_hint(shop, deploy, said, seconds, is_told):
    shop.create(
        kinds.SECRET, "db", metadata={"creationTimestamp": ago(9999), "managedFields": [{"time": ago(seconds)}]}
    )
    shop.crash(deploy(envFrom=[{"secretRef": {"name": "db"}}]), "boom")
    assert (await said())[1:] == ["Deployment/web note: Secret/db was changed 2m before its latest failure"] * is_told


@pytest.mark.parametrize(("complaint", "is_told"), [("lookup db.example.com: i/o timeout", True), ("boom", False)])
async def test_a_policy_that_keeps_a_pod_from_dns_is_a_hint(shop, deploy, said, complaint, is_told):
    shop.create(kinds.NETWORK_POLICY, "deny", spec={"podSelector": {}, "policyTypes": ["Egress"]})
    shop.crash(deploy(), complaint)
    assert (await said())[1:] == ["Deployment/web note: NetworkPolicy/deny does not let it reach DNS"] * is_told


@pytest.mark.parametrize("pressure", ["True", "False"])
async def test_an_eviction_leads_to_its_node_s_pressure(world, shop, said, pressure):
    shop.create(kinds.NODE, "node-1", status=conditions(condition("Ready"), condition("DiskPressure", pressure)))
    shop.update(shop.running("pod"), status={"phase": "Failed", "reason": "Evicted", "message": "low on disk"})
    [line] = await said()
    assert line.endswith("low on disk ← Node/node-1: it is under DiskPressure" if pressure == "True" else "low on disk")


@pytest.mark.parametrize(("line", "is_told"), [("write: No space left on device", True), ("served", False)])
async def test_a_full_volume_under_a_ready_pod_is_a_hint(world, shop, deploy, said, line, is_told):
    shop.create(kinds.CLAIM, "data", status={"phase": "Bound"})
    shop.log(deploy(volumes=[DATA]), line)
    await said()
    assert ["claim data may be full" in remark_of(each) for each in (await account(world)).noted] == [True] * is_told


@pytest.mark.parametrize(
    ("namespace", "seconds_ago", "is_told"), [("shop", 60, True), ("shop", 700, False), ("other", 60, False)]
)
async def test_a_refusal_in_a_ready_pod_s_log_is_a_hint(world, shop, deploy, said, namespace, seconds_ago, is_told):
    user = f"system:serviceaccount:{namespace}:default"
    shop.log(deploy(), f'E0101 failed to list: pods is forbidden: User "{user}" cannot list resource "pods"')
    await said()
    await world.settle(seconds_ago)
    notes = [remark_of(each).partition(" ")[2] for each in (await account(world)).noted]
    assert notes == ["logs that ServiceAccount default may not list pods"] * is_told


@pytest.mark.parametrize(
    ("complaint", "is_the_root"),
    [
        ("error: timed out waiting for cache to be synced", False),
        ("timeout while warming the cache of prices", False),
        ("connection refused while reading cache.yaml", False),
        ("timed out reading /var/lib/cache:12", False),
        ("dial tcp api.example.com:443: i/o timeout (user@cache)", False),
        ("Could not resolve placeholder 'db.url'", False),
        ("unable to resolve dependency tree", False),
        ("failed to lookup user: unknown userid 1000", False),
        ("failed to lookup address information: Name or service not known", False),
        ("Could not resolve hostname example.com: Name or service not known", False),
        ("Connection refused: cache/10.9.9.9:6379", True),
        ("Can't reach database server at `cache`:`5432`", True),
        ("nc: cache (10.9.9.9:5432): Connection refused", True),
        ("connect: Connection refused /dev/tcp/cache/5432", True),
        ("Could not connect to Redis at cache: Connection refused", True),
        ("Unable to connect to cache after 30 attempts", True),
        ("cache is unreachable", True),
        ("waiting for cache", True),
        ("waiting for cache to be ready...", True),
        ("could not connect to cache: connection refused", True),
        ("HTTPConnectionPool(host='cache', port=80): timed out", True),
        ("ConnectException: cache/<unresolved>:6379", True),
        ("GET http://cache/health timed out", True),
    ],
)
async def test_a_word_in_a_sentence_is_no_host(shop, deploy, service, said, complaint, is_the_root):
    shop.wait(deploy("cache", started=False), "ImagePullBackOff")
    service("cache")
    shop.crash(deploy(), complaint)
    assert bool(root_of(await said())) == is_the_root


@pytest.mark.parametrize(
    ("host", "root"),
    [
        ("catalog.shop.svc.cluster.local", "Service/catalog: it does not exist"),
        ("catalog.other.svc.cluster.local", ""),
        ("example.com.shop.svc.cluster.local", ""),
    ],
)
async def test_a_full_name_that_does_not_resolve(shop, deploy, said, host, root):
    shop.crash(deploy(), f"** server can't find {host}: NXDOMAIN")
    assert root_of(await said()) == root


@pytest.mark.parametrize("port", [53, 5353])
async def test_a_policy_that_opens_dns_is_no_hint_for_a_name_that_does_not_resolve(shop, deploy, said, port):
    shop.create(kinds.NETWORK_POLICY, "dns", spec={"podSelector": {}, "egress": [{"ports": [{"port": port}]}]})
    shop.crash(deploy(), "lookup db.example.com: i/o timeout")
    assert (await said())[1:] == []


@pytest.mark.parametrize(("state", "health"), [("Issuing", "healthy"), ("Failed", "failing")])
async def test_a_certificate_fails_a_spec_only_if_it_has_failed(world, shop, deploy, service, said, state, health):
    deploy()
    service()
    backend = {"service": {"name": "web"}}
    shop.create(kinds.INGRESS, "in", spec={"defaultBackend": backend, "tls": [{"secretName": "tls"}]})
    certificate = Kind("cert-manager.io", "Certificate", "v1", "certificates")
    shop.create(certificate, "tls", spec={"secretName": "tls"}, status=conditions(condition(state)))
    await said()
    assert world.status().verdict.health == health


async def test_one_root_has_one_story_and_the_gravest_comes_first(world, shop, deploy, service, said):
    service("a-typo", app="nothing")
    shop.create(kinds.SECRET, "db", metadata={"creationTimestamp": ago(9999), "managedFields": [{"time": ago(60)}]})
    no_metrics = conditions(condition("ScalingActive", "False", "FailedGetResourceMetric", "no metrics"))
    for name in ("api", "idle", "web"):
        pod = deploy(name, envFrom=[{"secretRef": {"name": "db"}}])
        if name != "idle":
            shop.crash(pod, f"{name} cannot log in")
        target = {"kind": "Deployment", "name": name}
        shop.create(kinds.AUTOSCALER, name, spec={"scaleTargetRef": target}, status=no_metrics)
    await said(600)
    told = await account(world)
    assert [[node.ref.name for node in story.affected] for story in told.stories] == [["api", "web"], ["a-typo"]]
    assert as_text(told)[-1] == "note: HorizontalPodAutoscaler/api and 2 more: it is not scaling: no metrics"
