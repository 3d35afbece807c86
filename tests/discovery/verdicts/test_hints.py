"""Causes that take minutes to show, and notes. Each has a twin of which nothing is said."""

from datetime import timedelta

import pytest

from kdtui.model.events import Sort
from kdtui.model.health.wording import cause_of, note_of
from kdtui.model.kubernetes import kinds
from tests.discovery.verdicts import scenes
from tests.discovery.verdicts.scenes import ago, condition, conditions

WELL = ("healthy", "")
NO_SECRET = ("FailedToRetrieveImagePullSecret", "Unable to retrieve some image pull secrets (regcred); attempting")


@pytest.mark.parametrize(
    ("restarts", "up_for", "crashed_after", "is_told"),
    [
        pytest.param(6, 400, 180, True, id="every few minutes"),
        pytest.param(2, 400, 180, True, id="only twice"),
        pytest.param(6, 400, 2, False, id="only while it started"),
        pytest.param(6, 2000, 180, False, id="long ago"),
    ],
)
async def test_a_pod_that_restarts_now_and_then(world, shop, judge, restarts, up_for, crashed_after, is_told):
    scenes.restarted_pod(shop, restarts, up_for, crashed_after)
    note = f"app has restarted {restarts} times, most recently with exit 2 after 3m"
    assert await judge("pod/pod") == ("healthy", note if is_told else "")
    await world.settle(1800)
    assert await judge() == WELL


async def test_a_pods_note_reaches_its_deployment_and_fails_no_wait(world, shop, judge, wait):
    _, _, pod = scenes.ready_deployment(shop)
    shop.warn(pod, *NO_SECRET)
    ending = await wait("deploy/web")
    assert (ending.code, "Pod/web-a: its pull secret regcred is missing" in str(ending.notices)) == (0, True)
    await world.settle(600)
    assert await judge() == WELL


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("no match for platform in manifest: not found", "it is not built for the node's platform"),
        ("toomanyrequests: You may increase the limit: https://example.com", "the registry limits the rate of pulls"),
        (
            "pull access denied, repository does not exist or may require authorization: insufficient_scope",
            "the registry wants a login, or has no such repository",
        ),
        ("403 Forbidden", "the registry refuses the login"),
        ("tls: x509: certificate signed by unknown authority", "the node does not trust the registry's certificate"),
        ("app:1: not found", "not found"),
    ],
)
async def test_a_pull_error_keeps_its_meaning(world, shop, judge, answer, words):
    pod = scenes.unpullable_pod(shop, answer)
    await judge("pod/pod")
    assert cause_of(world.status().verdict) == f"cannot pull app:1: {words}"
    shop.warn(pod, *NO_SECRET)
    await judge()
    assert cause_of(world.status().verdict).endswith("; its pull secret regcred is missing")


@pytest.mark.parametrize(("line", "is_told"), [("exec /app: exec format error", True), ("boom", False)])
async def test_a_binary_for_another_platform(world, shop, judge, line, is_told):
    shop.crash(shop.running("pod"), line)
    await judge("pod/pod")
    assert ("another platform" in note_of(world.status().verdict)) == is_told


@pytest.mark.parametrize(("port", "seconds", "is_told"), [(9090, 31, True), (9090, 5, False), (8080, 31, False)])
async def test_a_probe_that_aims_at_an_undeclared_port(world, shop, judge, port, seconds, is_told):
    pod = scenes.unready_pod(shop, ports=[{"containerPort": 8080}])
    shop.warn(pod, "Unhealthy", f"Readiness probe failed: dial tcp 10.0.0.1:{port}: connect: connection refused")
    await world.settle(seconds)
    await judge("pod/pod")
    assert bool(note_of(world.status().verdict)) == is_told


@pytest.mark.parametrize(
    ("reason", "expected"), [("", ("failing", "node-lost")), ("ReadinessGatesNotReady", ("progressing", ""))]
)
async def test_a_node_is_lost_only_if_its_kubelet_did_not_take_ready_away(shop, judge, reason, expected):
    shop.update(shop.running("pod"), status=conditions(condition("Ready", "False", reason)))
    assert await judge("pod/pod") == expected


@pytest.mark.parametrize(("status", "code"), [("True", "evicted"), ("False", "crash")])
async def test_a_task_that_was_preempted_did_not_crash(shop, judge, status, code):
    shop.exit(pod := shop.running("pod"), 137, final=True)
    shop.update(pod, status=conditions(condition("DisruptionTarget", status, "PreemptionByScheduler")))
    assert await judge("pod/pod") == ("failing", code)


@pytest.mark.parametrize(("status", "is_told"), [("True", True), ("False", False)])
async def test_a_replaced_pod_that_is_drained_away_is_a_note(shop, judge, status, is_told):
    _, replica_set, _ = scenes.ready_deployment(shop)
    shop.begin_deleting(pod := shop.running("web-b", replica_set))
    shop.update(pod, status=conditions(condition("DisruptionTarget", status, "EvictionByEvictionAPI")))
    note = "Pod/web-b: it is being stopped: EvictionByEvictionAPI"
    assert await judge("deploy/web") == ("healthy", note if is_told else "")


@pytest.mark.parametrize(
    ("code", "warning", "words"), [(137, "", "SIGTERM"), (0, "FailedPreStopHook", "preStop"), (143, "", "")]
)
async def test_a_pod_that_ends_badly(world, shop, judge, code, warning, words):
    shop.begin_deleting(pod := shop.running("pod"))
    shop.exit(pod, code)
    if warning:
        shop.warn(pod, warning, "")
    await judge("pod/pod")
    note = note_of(world.status().verdict)
    assert (words in note, bool(note)) == (True, bool(words))


@pytest.mark.parametrize(("code", "hints"), [(137, 1), (143, 0)])
async def test_replicas_that_had_to_be_killed_leave_one_hint(world, shop, judge, code, hints):
    _, _, *pods = shop.deployment(pods=3)
    await judge("deploy/web")
    for pod in pods:
        shop.begin_deleting(pod)
        shop.exit(pod, code)
        shop.delete(pod)
    await world.settle()
    kept = [event.detail for event in world.session.event_history if event.sort is Sort.HINT]
    assert kept == ["app was killed at the end of its grace period, so it may ignore SIGTERM"] * hints


HOUR = 3600
MISSED = "it has missed a run: its schedule called for one, and none has begun"


@pytest.mark.parametrize(
    ("spec", "last_run", "note"),
    [
        ({"schedule": "* * * * *"}, 60, ""),
        ({"schedule": "* * * * *"}, 400, MISSED),
        ({"schedule": "@hourly"}, HOUR - 60, ""),
        ({"schedule": "@hourly"}, HOUR + 400, MISSED),
        ({"schedule": "0 3 ? * *"}, 23 * HOUR, ""),
        ({"schedule": "0 3 ? * *"}, 25 * HOUR, MISSED),
        ({"schedule": "0 3 * * mon-sun"}, 23 * HOUR, ""),
        ({"schedule": "0 3 * * *", "timeZone": "Asia/Tokyo"}, 26 * HOUR, MISSED),
        ({"schedule": "0 3 * * *", "timeZone": "Mars/Olympus"}, 26 * HOUR, ""),
        ({"schedule": "@every 1m"}, HOUR, ""),
        ({"schedule": "0 0 30 2 *"}, 900 * HOUR, ""),
        ({"schedule": "* * * * *", "suspend": True}, HOUR, "suspended"),
    ],
)
async def test_a_cron_job_whose_events_are_gone_is_overdue_by_its_schedule(shop, judge, spec, last_run, note):
    status = {"lastScheduleTime": ago(last_run)}
    shop.create(kinds.CRON_JOB, "nightly", metadata={"creationTimestamp": ago(999 * HOUR)}, spec=spec, status=status)
    assert await judge("cronjob/nightly") == ("healthy", note)


@pytest.mark.parametrize(("zone", "note"), [({"timeZone": "Etc/UTC"}, MISSED), ({}, "")])
async def test_a_cron_job_with_no_zone_may_run_in_any(shop, judge, zone, note):
    due = shop.clock() - timedelta(hours=1)
    spec = {"schedule": f"{due.minute} {due.hour} * * *"} | zone
    shop.create(kinds.CRON_JOB, "nightly", metadata={"creationTimestamp": ago(2 * HOUR)}, spec=spec)
    assert await judge("cronjob/nightly") == ("healthy", note)


@pytest.mark.parametrize(("policy", "words"), [("Forbid", "skips its runs"), ("Allow", MISSED)])
async def test_a_cron_job_becomes_overdue_with_no_change_of_its_own(world, shop, judge, policy, words):
    spec = {"schedule": "* * * * *", "concurrencyPolicy": policy}
    shop.create(kinds.CRON_JOB, "nightly", spec=spec, status={"active": [{"name": "run"}]})
    assert await judge("cronjob/nightly") == WELL
    await world.settle(400)
    assert words in (await judge())[1]


@pytest.mark.parametrize("reason", ["MissSchedule", "FailedCreate"])
async def test_a_cron_job_has_missed_a_run_until_it_runs_again(world, shop, judge, reason):
    shop.warn(owner := shop.create(kinds.CRON_JOB, "nightly"), reason, "too late")
    assert await judge("cronjob/nightly") == ("healthy", "it has missed a run: too late")
    await world.settle(60)
    shop.update(owner, status={"lastScheduleTime": ago(0)})
    assert await judge() == WELL


async def test_a_cron_job_skips_its_runs_while_one_is_active(world, shop, judge):
    status = {"active": [{"name": "run"}], "lastScheduleTime": ago(60)}
    owner = shop.create(kinds.CRON_JOB, "nightly", spec={"concurrencyPolicy": "Forbid"}, status=status)
    assert await judge("cronjob/nightly") == WELL
    shop.tell(owner, "JobAlreadyActive")
    assert "skips its runs" in (await judge())[1]
    shop.update(owner, status={"active": []})
    assert await judge() == WELL
