import asyncio
from datetime import timedelta

import pytest

from kdtui.cluster import errors
from kdtui.model.health.wording import cause_of
from kdtui.model.time import rfc3339
from tests.discovery.verdicts import scenes
from tests.support.world import spec, virtual_clock

LOGS = ("get", "pods/log")


@pytest.fixture
def hanging(world, monkeypatch):
    """The log requests that have been left without an answer."""
    requests = []

    async def logs(request):
        requests.append(request)
        await asyncio.Event().wait()
        yield b""

    monkeypatch.setattr(world.cluster, "logs", logs)
    return requests


async def test_logs_that_hang_hold_up_no_sync_and_few_are_asked_for_at_a_time(world, shop, hanging):
    for number in range(200):
        shop.crash(shop.running(f"pod-{number}"), "boom")
    await world.watch(spec(select=[""]))
    assert (world.engine.synced.is_set(), cause_of(world.status().verdict), len(hanging)) == (True, "app exits 3", 8)


@pytest.mark.parametrize(("limit", "seconds"), [(30, 11), (0, 5)])
async def test_they_hold_up_a_wait_only_briefly(shop, wait, hanging, limit, seconds):
    scenes.crash_loop(shop, shop.running("pod"))
    assert (await wait("pod/pod", timeout=limit))[:2] == (1, seconds)


async def test_a_restart_is_told_without_them(world, shop, hanging):
    pod = shop.running("pod")
    await world.watch(spec("pod/pod"))
    shop.crash(pod, "boom")
    shop.start(pod)
    await world.settle(6)
    assert [event.last_lines for event in world.restarts()] == [()]


async def test_last_lines_arrive_once_the_node_answers_again(world, shop, hanging, monkeypatch):
    shop.crash(shop.running("pod"), "boom")
    await world.watch(spec("pod/pod"))
    monkeypatch.delattr(world.cluster, "logs")
    await world.settle(6)
    assert cause_of(world.status().verdict) == "app exits 3: boom"


async def test_a_throttled_read_is_tried_again_when_the_server_says(world, shop):
    shop.crash(shop.running("pod"), "boom")
    world.cluster.failures[LOGS] = errors.Throttled("Too many requests", retry_after=2)
    await world.watch(spec("pod/pod"))
    world.cluster.failures.clear()
    await world.settle(1)
    assert cause_of(world.status().verdict) == "app exits 3"
    await world.settle(2)
    assert (cause_of(world.status().verdict), world.cluster.requests[LOGS]) == ("app exits 3: boom", 2)


async def test_a_read_that_always_fails_is_given_up_and_the_crash_is_still_told(world, shop):
    shop.crash(shop.running("pod"), "boom")
    world.cluster.failures[LOGS] = errors.Throttled("Too many requests", retry_after=1)
    await world.watch(spec("pod/pod"))
    await world.settle(120)
    assert ([event.last_lines for event in world.crashes()], world.cluster.requests[LOGS]) == ([()], 6)


@pytest.mark.parametrize(
    ("runs_again", "seconds", "told"),
    [
        pytest.param(False, 88, [("boom",)], id="it is down"),
        pytest.param(True, 88, [("boom",)], id="it runs again"),
        pytest.param(True, 3601, [], id="over an hour ago"),
    ],
)
async def test_a_crash_from_before_launch_is_told_once_with_its_own_time(world, shop, runs_again, seconds, told):
    crashed_at = shop.clock()
    shop.crash(pod := shop.running("pod"), "boom")
    await world.settle(10)
    if runs_again:
        shop.start(pod)
        shop.log(pod, "starting")
    await world.settle(seconds)
    await world.watch(spec("pod/pod"))
    shop.update(pod, metadata={"labels": {"seen": "again"}})
    await world.settle()
    assert [(event.time, event.last_lines) for event in world.crashes()] == [(crashed_at, it) for it in told]
    assert world.restarts() == []


@pytest.mark.parametrize(("frames", "requests"), [(3, 1), (3000, 2)])
async def test_the_log_is_read_as_far_back_as_its_headline(world, shop, frames, requests):
    pod = shop.running("pod")
    shop.crash(pod, *["starting"] * 30, "panic: no database", *["\t/app/main.go:42 +0xe5"] * frames)
    await world.watch(spec("pod/pod"))
    await world.settle(1)
    diagnosis = world.status().verdict.diagnosis
    assert (diagnosis.symptom, world.cluster.requests[LOGS]) == ("app exits 3: panic: no database", requests)
    assert ("panic: no database" in diagnosis.evidence, len(diagnosis.evidence) <= 22) == (True, True)


async def test_a_look_back_that_is_too_large_leaves_the_first_read(world, shop):
    shop.crash(shop.running("pod"), "panic: no database", *["x" * 2**20] * 9, *["last words"] * 20)
    await world.watch(spec("pod/pod"))
    await world.settle(1)
    assert cause_of(world.status().verdict) == "app exits 3: last words"


@pytest.mark.parametrize("seconds_to_end", [0, 1], ids=["after its end", "after its lines"])
async def test_a_start_that_is_noted_late_costs_no_line(world, shop, seconds_to_end):
    pod = shop.running("pod")
    shop.log(pod, "boom")
    noted = rfc3339(virtual_clock().replace(microsecond=0) + timedelta(seconds=1))
    pod["status"]["containerStatuses"][0]["state"]["running"]["startedAt"] = noted
    await asyncio.sleep(seconds_to_end)
    shop.exit(pod, 1, final=True)
    await world.watch(spec("pod/pod"))
    [crash] = world.crashes()
    assert (crash.last_lines, crash.run.started_at <= crash.run.ended_at) == (("boom",), True)


async def test_a_silent_run_is_not_given_the_lines_of_the_run_just_before(world, shop):
    pod = shop.running("pod")
    shop.crash(pod, "boom")
    await asyncio.sleep(1)
    shop.start(pod)
    shop.exit(pod, 1)
    await world.watch(spec("pod/pod"))
    assert [(event.run.number, event.last_lines) for event in world.crashes()] == [(1, ())]


async def test_a_bare_pod_s_own_password_is_hidden_where_its_crash_repeats_it(world, shop):
    container = {"name": "app", "image": "app:1", "env": [{"name": "DB_PASSWORD", "value": "Zq44xKp7w"}]}
    shop.crash(shop.running("bare", containers=[container]), "FATAL: cannot log in with Zq44xKp7w")
    await world.watch(spec("pod/bare"))
    assert cause_of(world.status().verdict).endswith("cannot log in with <hidden>")
