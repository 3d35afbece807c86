"""Only evidence about this deploy counts, and ready must have been tested."""

import pytest

from kdtui.discovery.watches.informers import query_for
from kdtui.model.health.wording import note_of
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.operations.applied import Applied, Outcome
from tests.discovery.verdicts import scenes
from tests.discovery.verdicts.scenes import ago, condition, conditions
from tests.support.world import spec

JOB = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate"}}
SOURCES = {kinds.CONFIG_MAP: "configMapRef", kinds.SECRET: "secretRef"}


def write(shop, document, owned="f:data"):
    shop.update(document, metadata={"managedFields": [{"time": ago(0), "fieldsV1": {owned: {}}}]})


@pytest.fixture
def outage(world, shop, deploy):
    async def outage(kind=kinds.CONFIG_MAP):
        """A pod that has crashed six times on its settings, and those."""
        settings = shop.create(kind, "settings")
        pod = scenes.crash_loop(shop, deploy(envFrom=[{SOURCES[kind]: {"name": "settings"}}]), 6)
        await world.settle(60)
        return pod, settings

    return outage


@pytest.mark.parametrize("kind", SOURCES, ids=lambda kind: kind.name)
@pytest.mark.parametrize("crashes", [None, 3])
async def test_crashes_from_before_a_change_of_settings_do_not_fail_it(world, shop, outage, begin_wait, kind, crashes):
    pod, settings = await outage(kind)
    write(shop, settings)
    task = await begin_wait("deploy/web", timeout=300, crashes=crashes)
    await world.settle(200)
    assert world.status().verdict.diagnosis.symptom.startswith(f"{kind.name}/settings has changed, and it waits")
    shop.start(pod)
    assert (await task)[:2] == (0, 235)


async def test_a_change_that_mends_nothing_fails_at_the_second_crash(world, shop, outage, begin_wait):
    pod, settings = await outage()
    write(shop, settings)
    task = await begin_wait("deploy/web", timeout=300)
    for _ in range(2):
        await world.settle(10)
        shop.start(pod)
        shop.crash(pod, "boom")
    assert (await task)[:2] == (1, 21)


async def test_a_new_annotation_on_its_settings_excuses_nothing(shop, outage, wait):
    _, settings = await outage()
    write(shop, settings, "f:metadata")
    assert (await wait("deploy/web"))[:2] == (1, 1)


async def test_a_deadline_that_passed_before_the_change_does_not_fail_it(world, shop, outage, judge):
    pod, settings = await outage()
    [deployment] = await world.cluster.documents(query_for(kinds.DEPLOYMENT, "shop"))
    passed = condition("Progressing", "False", "ProgressDeadlineExceeded") | {"lastUpdateTime": ago(30)}
    shop.update(deployment, status=conditions(passed))
    write(shop, settings)
    await world.settle(5)
    shop.start(pod, ready=False)
    assert (await judge("deploy/web"))[0] == "progressing"


@pytest.mark.parametrize(("is_mended", "ending"), [(True, (0, 75)), (False, (1, 41))])
async def test_where_secrets_cannot_be_read_only_a_new_run_tells(world, shop, outage, begin_wait, is_mended, ending):
    world.cluster.forbid("secrets")
    pod, _ = await outage(kinds.SECRET)
    task = await begin_wait("deploy/web", timeout=300)
    await world.settle(40)
    shop.start(pod)
    if not is_mended:
        shop.crash(pod, "boom")
    assert (await task)[:2] == ending


async def test_a_bare_pods_crashes_from_before_a_new_image_do_not_fail_it(world, shop, judge):
    pod = scenes.crash_loop(shop, shop.running("pod"), 6)
    await world.settle(60)
    write(shop, pod, "f:spec")
    assert await judge("pod/pod") == ("progressing", "retrying")
    await world.settle(2)
    shop.start(pod)
    await world.settle(31)
    assert await judge() == ("healthy", "")


async def test_a_configmap_that_has_been_made_outdates_the_warning_that_it_was_missing(world, shop, judge):
    scenes.warned_pod(shop, "FailedMount", 'configmap "settings" not found')
    assert await judge("pod/pod") == ("failing", "missing-config")
    shop.create(kinds.CONFIG_MAP, "settings")
    assert await judge() == ("progressing", "retrying")


@pytest.mark.parametrize(
    ("reasons", "seconds_ago", "code"),
    [
        pytest.param(["SuccessfulCreate", "Completed"], 5, 0, id="it completed"),
        pytest.param(["Completed", "SuccessfulCreate", "BackoffLimitExceeded"], 5, 1, id="its latest run failed"),
        pytest.param(["Completed", "SuccessfulCreate"], 5, 124, id="it was deleted while it ran"),
        pytest.param(["Completed"], 1800, 124, id="it was an earlier deploy's"),
    ],
)
async def test_a_job_that_has_come_and_gone_is_judged_by_its_events(world, shop, wait, reasons, seconds_ago, code):
    job = scenes.job(shop, "migrate")
    for reason in reasons:
        await world.settle(1)
        (shop.warn if "Exceeded" in reason else shop.tell)(job, reason, "")
    shop.delete(job)
    await world.settle(seconds_ago)
    assert (await wait(scenes.manifests(JOB))).code == code


def probed_pod(shop, **liveness):
    return shop.running("pod", containers=[{"name": "app", "image": "app:1", "livenessProbe": liveness}])


@pytest.mark.parametrize(
    ("delay", "terms", "seconds", "is_told"),
    [
        pytest.param(0, {}, 14, False, id="the default probe"),
        pytest.param(60, {}, 74, False, id="within a minute"),
        pytest.param(120, {}, 5, True, id="later"),
        pytest.param(30, {"settle": 2}, 2, True, id="a settle is given"),
        pytest.param(30, {"timeout": 20}, 5, True, id="after the timeout"),
    ],
)
async def test_a_wait_lasts_until_each_liveness_probe_has_run(shop, wait, delay, terms, seconds, is_told):
    probed_pod(shop, initialDelaySeconds=delay)
    ending = await wait("pod/pod", **{"timeout": 300} | terms)
    assert (ending.code, ending.seconds) == (0, seconds)
    assert any("the liveness probe of app is untested" in notice for notice in ending.notices) == is_told


async def test_a_pod_that_has_run_for_long_has_been_tested(world, shop, wait):
    probed_pod(shop, initialDelaySeconds=30)
    await world.settle(600)
    assert (await wait("pod/pod")) == (0, 5, "ready", ())


async def test_a_silent_kubelet_is_given_the_time_to_kill(shop, wait):
    shop.update(shop.warn(probed_pod(shop), "Unhealthy", "Readiness probe failed: refused"), count=25)
    assert (await wait("pod/pod", timeout=300))[:2] == (0, 14 + 20 + 30)


@pytest.mark.parametrize(("repeats", "seconds", "is_told"), [(25, 200, True), (25, 400, False), (2, 200, False)])
async def test_a_probe_stays_a_hint_while_the_kubelet_is_silent(world, shop, judge, repeats, seconds, is_told):
    pod = probed_pod(shop, failureThreshold=300)
    shop.update(shop.warn(pod, "Unhealthy", "Liveness probe failed: no pulse"), count=repeats)
    await judge("pod/pod")
    await world.settle(seconds)
    note = "the liveness probe of app was failing when the kubelet stopped reporting on it: no pulse"
    assert await judge() == ("healthy", note if is_told else "")


@pytest.mark.parametrize(
    ("was_ready", "crashes", "ending"),
    [
        pytest.param(True, None, (1, 121), id="it had been well"),
        pytest.param(False, None, (0, 330), id="it had never been ready"),
        pytest.param(True, 3, (0, 330), id="crashes are given"),
    ],
)
async def test_the_first_crash_of_a_pod_that_was_well_fails_a_wait(world, shop, begin_wait, was_ready, crashes, ending):
    shop.start(pod := shop.pod("pod"), ready=was_ready)
    task = await begin_wait("pod/pod", timeout=600, settle=180, crashes=crashes)
    await world.settle(120)
    shop.log(pod, "FATAL pool exhausted")
    shop.exit(pod, 1)
    shop.start(pod)
    assert (await task)[:2] == ending


async def test_a_late_crash_is_a_failure_at_once_and_then_a_hint(world, shop, judge):
    pod = shop.running("pod")
    await world.settle(3600)
    shop.log(pod, "FATAL pool exhausted")
    shop.exit(pod, 1)
    shop.start(pod)
    assert await judge("pod/pod") == ("failing", "crash")
    await world.settle(600)
    assert note_of(world.status().verdict).endswith("most recently with exit 1 (Error) after 60m: FATAL pool exhausted")


@pytest.mark.parametrize(("group", "kind", "code"), [("cert-manager.io", "Issuer", 124), ("example.com", "Issuer", 0)])
async def test_a_kind_that_always_gets_a_status_is_not_ready_without_one(shop, wait, group, kind, code):
    shop.create(kinds.Kind(group, kind, "v1", "issuers"), "it")
    assert (await wait("issuer/it")).code == code


async def test_an_ingress_with_no_address_is_told_of_only_to_whoever_names_it(shop, wait):
    ingress = shop.create(kinds.INGRESS, "web")
    assert (await wait(scenes.manifests(ingress))).notices == ()
    assert (await wait(spec("ingress/web"))).notices == ("Ingress/web: it has no address",)


async def test_a_wait_prints_the_hint_about_a_port_that_no_pod_declares(deploy, service, wait):
    deploy()
    ending = await wait(scenes.manifests(service(ports=[9090])))
    assert ending.notices == ("Service/web: it leads to port 9090, but its pods declare only port 8080 (http)",)


@pytest.mark.parametrize(("outcome", "seconds"), [(Outcome.UNCHANGED, 1), (Outcome.CREATED, 41)])
async def test_any_object_of_an_apply_may_be_the_mend(world, shop, outage, begin_wait, outcome, seconds):
    pod, _ = await outage()
    task = await begin_wait("deploy/web", [Applied(Ref("v1", "ServiceAccount", "shop", "web"), outcome)], timeout=300)
    await world.settle(40)
    shop.start(pod)
    shop.crash(pod, "boom")
    assert (await task)[:2] == (1, seconds)


async def test_a_crash_from_before_its_service_was_corrected_is_outdated(world, shop, deploy, service, judge):
    deploy("db")
    db = service("db")
    await world.settle(100)
    scenes.crash_loop(shop, deploy(), last_line="dial tcp db:80: connection refused")
    await world.settle(100)
    write(shop, db, "f:spec")
    assert await judge("deploy/web") == ("progressing", "retrying")


async def test_a_container_that_could_not_start_is_well_once_it_runs(shop, judge):
    pod = scenes.crash_loop(shop, shop.running("pod"))
    shop.start(pod)
    shop.exit(pod, 128, reason="StartError")
    shop.start(pod)
    assert await judge("pod/pod") == ("healthy", "")


async def test_without_events_a_probe_is_given_the_time_to_kill(world, shop, wait):
    world.cluster.forbid("events")
    probed_pod(shop)
    assert (await wait("pod/pod", timeout=300))[:2] == (0, 14 + 20 + 30)
