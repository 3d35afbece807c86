"""While the obstacle is itself on its way, a wait's clock does not run. What cannot heal still ends it soon."""

import pytest

from kdtui.model.kubernetes import kinds
from tests.discovery.verdicts import scenes
from tests.discovery.verdicts.scenes import WIDGET, ago, condition, conditions
from tests.support.world import spec

CERTIFICATE = kinds.PRODUCERS[2]
REFUSED = "dial tcp db:5432: connection refused"
PROBED = {"readinessProbe": {}, "startupProbe": {"failureThreshold": 30}}
OVER_QUOTA = 'pods "web-b" is forbidden: exceeded quota: room, requested: pods=1, used: pods=1, limited: pods=1'
FULL = "0/1 nodes are available: 1 Insufficient cpu."
TAKEN = "0/1 nodes are available: 1 node(s) didn't match pod anti-affinity rules."
HELD = "0/1 nodes are available: 1 node(s) didn't have free ports for the requested pod ports."
NO_MATCH = "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector."


def starting_database(shop, deploy, service):
    """A pod that has five minutes to start, behind the Service db."""
    pod = deploy("db", started=False, **PROBED)
    shop.start(pod, ready=False)
    pod["status"]["containerStatuses"][0]["started"] = False
    shop.update(pod)
    service("db")
    return pod


def come_up(shop, pod):
    pod["status"]["containerStatuses"][0] |= {"ready": True, "started": True}
    shop.update(pod, status=conditions(condition("Ready") | {"lastTransitionTime": ago(0)}))


async def keep_crashing(world, pod, times, last_line=REFUSED):
    for _ in range(times):
        world.shop.crash(pod, *filter(None, [last_line]))
        await world.settle(10)
        world.shop.start(pod)


@pytest.mark.parametrize(
    ("last_line", "variable"),
    [
        pytest.param(REFUSED, "", id="it names the Service"),
        pytest.param("could not connect to server at db-0.db:5432", "", id="it names a member"),
        pytest.param("ERROR the database is not ready", "db", id="only a variable names it"),
        pytest.param("", "db", id="it says nothing"),
        pytest.param("Connection refused", "db-0.db.shop.svc", id="a variable names a member"),
    ],
)
async def test_a_client_may_crash_for_as_long_as_its_database_starts(
    world, shop, deploy, service, begin_wait, last_line, variable
):
    database = starting_database(shop, deploy, service)
    web = deploy(env=[{"name": "DB_HOST", "value": variable}])
    task = await begin_wait("deploy/web", timeout=300)
    await keep_crashing(world, web, 12, last_line)
    verdict = world.status().verdict
    assert (verdict.health, verdict.diagnosis.root.subject.name) == ("progressing", "db-0")
    assert verdict.diagnosis.symptom.startswith("waits for Service/db to come up; app exits 3")
    come_up(shop, database)
    assert (await task)[:2] == (0, 155)


async def test_the_kubelets_back_off_is_waited_out_once_the_database_is_up(world, shop, deploy, service, begin_wait):
    database = starting_database(shop, deploy, service)
    web = scenes.crash_loop(shop, deploy(), 6, REFUSED)
    task = await begin_wait("deploy/web", timeout=300)
    await world.settle(20)
    come_up(shop, database)
    await world.settle(160)
    assert world.status().verdict.code == "retrying"
    shop.start(web)
    assert (await task)[:2] == (0, 215)


async def test_a_client_that_goes_on_crashing_fails_at_the_second_crash(world, shop, deploy, service, begin_wait):
    database = starting_database(shop, deploy, service)
    web = scenes.crash_loop(shop, deploy(), 6, REFUSED)
    task = await begin_wait("deploy/web", timeout=300)
    come_up(shop, database)
    await world.settle(20)
    shop.start(web)
    await keep_crashing(world, web, 2)
    assert (await task)[:2] == (1, 31)


async def test_a_crash_with_another_reason_does_not_wait_for_the_database(shop, deploy, service, wait):
    starting_database(shop, deploy, service)
    scenes.crash_loop(shop, deploy(env=[{"name": "DB_HOST", "value": "db"}]), last_line="ModuleNotFoundError: flaskk")
    assert (await wait("deploy/web"))[:2] == (1, 1)


async def test_crashes_that_are_given_count_whatever_is_awaited(shop, deploy, service, wait):
    starting_database(shop, deploy, service)
    scenes.crash_loop(shop, deploy(), 4, REFUSED)
    assert ((await wait("deploy/web", crashes=5)).code, (await wait("deploy/web", crashes=4)).code) == (124, 1)


@pytest.mark.parametrize(("answer", "seconds"), [("not found", 15), ("429 Too Many Requests", 150)])
async def test_a_database_that_fails_is_the_root_and_sets_the_time(shop, deploy, service, wait, answer, seconds):
    shop.wait(db := deploy("db", started=False), "ImagePullBackOff")
    shop.warn(db, "Failed", f'Failed to pull image "app:1": {answer}')
    service("db")
    scenes.crash_loop(shop, deploy(), last_line=REFUSED)
    ending = await wait("deploy/web", timeout=300)
    assert (ending.code, ending.seconds, "← Pod/db-0: cannot pull" in ending.message) == (1, seconds, True)


@pytest.mark.parametrize(
    ("last_line", "said"),
    [("the database is not ready", " ← Pod/db-0: cannot pull"), ("", "; Service/db, which it may need, is down")],
)
async def test_a_failed_database_that_only_a_variable_names_is_told_of(shop, deploy, service, wait, last_line, said):
    shop.wait(deploy("db", started=False), "ImagePullBackOff")
    service("db")
    scenes.crash_loop(shop, deploy(env=[{"name": "DB_HOST", "value": "db"}]), last_line=last_line)
    assert said in (await wait("deploy/web")).message


@pytest.mark.parametrize(("took", "seconds"), [(5, 150), (200, 460)])
async def test_a_new_pod_may_be_twice_as_slow_as_the_old_ones_were(world, shop, begin_wait, took, seconds):
    new, old = rollout(shop)
    await world.settle(took)
    come_up(shop, old)
    shop.start(
        shop.pod("web-b", new, containers=[{"name": "app", "image": "app:2", "readinessProbe": {}}]), ready=False
    )
    assert (await (await begin_wait("deploy/web", timeout=600)))[:2] == (1, seconds)


@pytest.mark.parametrize(("has_a_new_pod", "ending"), [(True, (1, 15)), (False, (124, 100))])
async def test_a_port_that_no_pod_has_may_come_only_with_a_new_pod(shop, service, wait, has_a_new_pod, ending):
    new, _ = rollout(shop)
    if has_a_new_pod:
        shop.pod("web-b", new, labels=scenes.LABELS)
    service()
    assert (await wait(spec("deploy/web", "service/web"), timeout=100))[:2] == ending


async def test_an_operator_that_is_at_work_may_yet_bring_a_secret(shop, wait):
    scenes.warned_pod(shop, "FailedMount", 'secret "db-app" not found')
    shop.create(WIDGET, "db", status=conditions(condition("Reconciling")))
    ending = await wait(spec("pod/pod", "widget/db"), timeout=100)
    assert (ending.code, ending.message.endswith("; waits for Widget/db, which may bring that")) == (124, True)


async def test_a_client_that_is_not_ready_waits_for_its_database_too(world, shop, deploy, service, begin_wait):
    database = starting_database(shop, deploy, service)
    web = deploy(started=False, readinessProbe={}, env=[{"name": "URL", "value": "postgres://db:5432"}])
    shop.start(web, ready=False)
    task = await begin_wait("deploy/web", timeout=400)
    await world.settle(250)
    come_up(shop, database)
    await world.settle(20)
    come_up(shop, web)
    assert (await task).code == 0


async def test_a_database_that_never_gets_anywhere_stops_excusing_its_client(world, shop, deploy, service, judge):
    deploy("db", started=False)
    service("db")
    scenes.crash_loop(shop, deploy(), last_line=REFUSED)
    assert await judge("deploy/web") == ("progressing", "crash")
    await world.settle(601)
    assert await judge() == ("failing", "crash")


def rollout(shop):
    """A Deployment's new ReplicaSet, and its one old pod."""
    deployment, _, old = scenes.ready_deployment(shop)
    status = scenes.counts(1, updatedReplicas=0) | conditions(condition("Available"))
    shop.update(deployment, status=status)
    new = shop.revision(deployment, 2)
    shop.update(new, spec={"replicas": 1}, status=scenes.counts(0))
    return new, old


def refuse(shop, replica_set, message=OVER_QUOTA, hard="1"):
    shop.update(replica_set, status=conditions(condition("ReplicaFailure", reason="FailedCreate", message=message)))
    return shop.create(kinds.QUOTA, "room", status={"hard": {"pods": hard}, "used": {"pods": "1"}})


def drain(shop, pod, seconds=120):
    shop.update(pod, metadata={"deletionTimestamp": ago(-seconds)}, spec={"terminationGracePeriodSeconds": seconds})


async def test_a_quota_is_waited_out_while_a_pod_drains_and_until_the_next_try(world, shop, begin_wait):
    new, old = rollout(shop)
    quota = refuse(shop, new)
    drain(shop, old)
    task = await begin_wait("deploy/web", timeout=200)
    await world.settle(100)
    assert world.status().verdict.diagnosis.symptom.startswith("waits for web-a to end; ")
    shop.delete(old)
    shop.update(quota, status={"used": {"pods": "0"}})
    ending = await task
    assert (ending.code, "ResourceQuota/room has room by now" in ending.message) == (124, True)


@pytest.mark.parametrize(
    ("drains", "hard", "patience", "seconds"),
    [
        pytest.param(None, "1", None, 15, id="no pod leaves"),
        pytest.param(120, "0", None, 15, id="it would not fit alone"),
        pytest.param(10, "1", None, 55, id="the pod outstays its grace period"),
        pytest.param(120, "1", 5, 5, id="a patience is given"),
    ],
)
async def test_a_quota_that_will_not_have_room_ends_the_wait(shop, wait, drains, hard, patience, seconds):
    new, old = rollout(shop)
    refuse(shop, new, hard=hard)
    if drains:
        drain(shop, old, drains)
    assert (await wait("deploy/web", timeout=200, patience=patience))[:2] == (1, seconds)


async def test_a_quota_is_waited_out_while_a_new_pod_starts_which_is_the_root_if_it_fails(world, shop, judge):
    new, _ = rollout(shop)
    refuse(shop, new)
    starting = shop.pod("web-c", new)
    assert await judge("deploy/web") == ("progressing", "cannot-create")
    shop.wait(starting, "ImagePullBackOff")
    assert await judge() == ("failing", "image-pull")


@pytest.mark.parametrize(
    ("refusal", "is_its_own", "code"),
    [
        (FULL, True, 124),
        (FULL, False, 124),
        (HELD, False, 1),
        (TAKEN, True, 124),
        (TAKEN, False, 1),
        (NO_MATCH, True, 1),
    ],
)
async def test_a_pod_with_no_node_waits_only_for_one_that_could_make_way(shop, wait, refusal, is_its_own, code):
    new, old = rollout(shop)
    drain(shop, old if is_its_own else shop.running("other"))
    unscheduled = conditions(condition("PodScheduled", "False", "Unschedulable", refusal))
    shop.update(shop.pod("web-b", new), spec={"nodeName": ""}, status=unscheduled)
    assert (await wait("deploy/web", timeout=100)).code == code


@pytest.mark.parametrize(
    ("own_word", "seconds_later", "expected"),
    [
        pytest.param("", 60, ("progressing", "scaling-up"), id="another pod's promise"),
        pytest.param("", 601, ("failing", "unschedulable"), id="an old promise"),
        pytest.param("NotTriggerScaleUp", 60, ("failing", "unschedulable"), id="no node would fit this one"),
        pytest.param("FailedScaleUp", 60, ("failing", "unschedulable"), id="the promise is broken"),
    ],
)
async def test_any_recent_promise_of_a_node_counts(world, shop, judge, own_word, seconds_later, expected):
    pod = scenes.unscheduled_pod(shop)
    await judge("pod/pod")
    shop.tell(shop.pod("other"), "TriggeredScaleUp")
    if own_word:
        shop.tell(pod, own_word)
    await world.settle(seconds_later)
    assert await judge() == expected


@pytest.mark.parametrize("may_read_secrets", [True, False])
async def test_a_certificate_that_is_being_issued_is_waited_for(world, shop, begin_wait, may_read_secrets):
    if not may_read_secrets:
        world.cluster.forbid("secrets")
    served = kinds.Kind(CERTIFICATE.group, CERTIFICATE.name, "v1", CERTIFICATE.plural)
    issuing = conditions(condition("Ready", "False", "DoesNotExist"), condition("Issuing"))
    certificate = shop.create(served, "shop", spec={"secretName": "tls"}, status=issuing)
    pod = scenes.warned_pod(shop, "FailedMount", 'secret "tls" not found')
    task = await begin_wait("pod/pod", timeout=300)
    await world.settle(120)
    assert world.status().verdict.diagnosis.symptom.startswith("waits for Certificate/shop to make its Secret")
    shop.create(kinds.SECRET, "tls")
    shop.update(certificate, status=conditions(condition("Ready")))
    await world.settle(100)  # The kubelet's back-off.
    shop.start(pod)
    assert (await task).code == 0


async def test_a_certificate_that_cannot_be_issued_is_the_root(shop, wait):
    served = kinds.Kind(CERTIFICATE.group, CERTIFICATE.name, "v1", CERTIFICATE.plural)
    failed = conditions(condition("Ready", "False"), condition("Issuing", "False", "Failed", "the order is invalid"))
    shop.create(served, "shop", spec={"secretName": "tls"}, status=failed)
    scenes.warned_pod(shop, "FailedMount", 'secret "tls" not found')
    ending = await wait("pod/pod", timeout=300)
    assert (ending.code, ending.seconds, "← Certificate/shop: " in ending.message) == (1, 15, True)


@pytest.mark.parametrize(("word", "code"), [("Provisioning", 124), ("ExternalProvisioning", 1)])
async def test_a_volume_is_waited_for_once_its_provisioner_has_answered(shop, wait, word, code):
    shop.tell(scenes.claim(shop), word)
    pod = scenes.unscheduled_pod(shop, "pod has unbound immediate PersistentVolumeClaims")
    shop.update(pod, spec={"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]})
    assert (await wait("pod/pod", timeout=200)).code == code


async def test_a_gateway_waits_for_its_address(shop, judge):
    pending = condition("Programmed", "False", "AddressNotAssigned", "failed to assign to all requested addresses")
    shop.create(kinds.Kind(kinds.GATEWAY.group, "Gateway", "v1", "gateways"), "edge", status=conditions(pending))
    assert await judge("gateway/edge") == ("progressing", "reconciling")


@pytest.mark.parametrize(
    ("selector", "ending"),
    [
        pytest.param({"app": "webb"}, (1, 15), id="a typo"),
        pytest.param({"app": "web", "tier": "front"}, (1, 25), id="a label that no pod takes"),
        pytest.param({"app": "quite-another"}, (124, 100), id="no near miss"),
    ],
)
async def test_a_selector_with_a_near_miss_cannot_heal(deploy, service, wait, selector, ending):
    deploy()
    service(selector=selector)
    assert (await wait("service/web", timeout=100))[:2] == ending


async def test_an_operator_that_is_at_work_may_yet_bring_a_services_pods(shop, deploy, service, wait):
    deploy()
    service(app="webb")
    shop.create(WIDGET, "db", status=conditions(condition("Reconciling")))
    assert (await wait(spec("service/web", "widget/db"), timeout=100)).code == 124


@pytest.mark.parametrize(
    ("taken", "wanted", "code"),
    [
        pytest.param({"leader": "yes"}, {"leader": "no"}, 0, id="no standby"),
        pytest.param({"role": "master"}, {"role": "replica"}, 0, id="no replica"),
        pytest.param({"shard": "s1"}, {"shard": "s2"}, 1, id="no Service wants the value that it has"),
        pytest.param({"role": "master"}, {"role": "mastr"}, 1, id="a typo"),
        pytest.param({"role": "primary"}, {"role": "Primary"}, 1, id="another case"),
        pytest.param({}, {"role": "master"}, 124, id="no role yet"),
        pytest.param({"role": "replica"}, {"role": "master"}, 124, id="no leader yet"),
        pytest.param({"pod-template-hash": "a"}, {"pod-template-hash": "b"}, 1, id="a controller's label"),
    ],
)
async def test_a_service_may_be_empty_by_a_label_that_its_pods_set(shop, deploy, service, wait, taken, wanted, code):
    shop.update(deploy(), metadata={"labels": {"app": "web", **taken}})
    service(selector={"app": "web", **wanted})
    assert (await wait("service/web", timeout=100)).code == code


async def test_a_standby_service_is_no_broken_orphan(world, shop, deploy, service, said):
    shop.update(deploy(), metadata={"labels": {"app": "web", "leader": "yes"}})
    service("standby", selector={"app": "web", "leader": "no"})
    assert (await said(), world.specs()) == ([], ["web"])


@pytest.mark.parametrize(("cpu_of_the_job", "code"), [("1m", 1), ("2", 124)])
async def test_a_running_job_is_waited_for_only_if_it_holds_room_that_matters(shop, wait, cpu_of_the_job, code):
    def asking_for(cpu):
        return [{"name": "app", "image": "app:1", "resources": {"requests": {"cpu": cpu}}}]

    shop.update(shop.running("report", containers=asking_for(cpu_of_the_job)), spec={"restartPolicy": "Never"})
    shop.update(scenes.unscheduled_pod(shop), spec={"nodeName": "", "containers": asking_for("2")})
    assert (await wait("pod/pod", timeout=100)).code == code


async def test_a_host_that_is_not_seen_may_be_that_of_another_workload_of_the_wait(
    world, shop, deploy, service, begin_wait
):
    database = starting_database(shop, deploy, service)
    web = deploy()
    task = await begin_wait(spec("deploy/web", "deploy/db", "service/db"), timeout=300)
    await keep_crashing(world, web, 8, "ConnectionRefusedError: [Errno 111] Connection refused")
    come_up(shop, database)
    assert (await task).code == 0


@pytest.mark.parametrize(("last_line", "code"), [('relation "users" does not exist', 124), ("KeyError: 'x'", 1)])
async def test_a_missing_table_may_come_with_a_job_of_the_wait(shop, deploy, wait, last_line, code):
    shop.running("migrate-a", scenes.job(shop, "migrate"))
    scenes.crash_loop(shop, deploy(), last_line=last_line)
    assert (await wait(spec("deploy/web", "job/migrate"), timeout=100)).code == code


async def test_an_application_may_crash_until_the_proxy_beside_it_is_ready(world, shop, judge):
    pod = shop.pod("pod", containers=["app", {"name": "proxy", "image": "proxy:1", "readinessProbe": {}}])
    shop.start(pod, "proxy", ready=False)
    shop.start(pod)
    scenes.crash_loop(shop, pod, last_line="dial tcp 127.0.0.1:5432: connection refused")
    assert await judge("pod/pod") == ("progressing", "crash")
    await world.settle(91)
    assert await judge() == ("failing", "crash")


async def test_a_databases_new_pod_is_waited_for_though_its_old_one_fails(world, shop, deploy, service, judge):
    scenes.crash_loop(shop, deploy("db"))
    service("db")
    scenes.crash_loop(shop, deploy(), last_line=REFUSED)
    await world.settle(100)
    assert await judge("deploy/web") == ("failing", "crash")
    shop.pod("db-new", labels={"app": "db"})
    assert await judge() == ("progressing", "crash")


async def test_a_service_beside_one_that_has_the_pods_may_be_empty(shop, deploy, service, wait):
    shop.update(deploy(), metadata={"labels": {"app": "web", "shard": "s1"}})
    service("s1", selector={"app": "web", "shard": "s1"})
    service("s2", selector={"app": "web", "shard": "s2"})
    assert (await wait("service/s2")).code == 0


async def test_a_host_port_is_waited_for_while_the_pod_that_has_it_leaves(shop, wait):
    containers = [{"name": "app", "image": "app:1", "ports": [{"containerPort": 80, "hostPort": 80}]}]
    drain(shop, shop.running("other", containers=containers))
    shop.update(scenes.unscheduled_pod(shop, HELD), spec={"nodeName": "", "containers": containers})
    assert (await wait("pod/pod", timeout=100)).code == 124


async def test_a_client_that_dies_of_something_else_once_its_database_is_up_fails(
    world, shop, deploy, service, begin_wait
):
    database = starting_database(shop, deploy, service)
    web = scenes.crash_loop(shop, deploy(), 6, REFUSED)
    task = await begin_wait("deploy/web", timeout=300)
    come_up(shop, database)
    for _ in range(2):
        await world.settle(12)
        shop.start(web)
        await world.settle(12)
        shop.crash(web, "FATAL password authentication failed")
    assert (await task).code == 1


async def test_where_services_cannot_be_listed_a_new_pod_gets_two_minutes(world, deploy, begin_wait):
    world.cluster.forbid("services")
    web = deploy()
    task = await begin_wait("deploy/web", timeout=300)
    await keep_crashing(world, web, 16)
    assert (await task)[:2] == (1, 141)
