"""What silent and slow logs cost, and that saving it loses no line."""

from datetime import timedelta

import pytest

from kdtui.cluster import errors
from kdtui.model.logs.lines import stamped
from tests.discovery.logs.test_streams import follow
from tests.support.world import virtual_clock

BURST = [f"line {number}" for number in range(600)]


class Meter:
    """The log requests since it was made, and the lines in their answers."""

    def __init__(self, world, monkeypatch):
        self.requests = []
        self.lines = 0
        self._logs = world.cluster.logs
        monkeypatch.setattr(world.cluster, "logs", self._counting)

    @property
    def reopened(self):
        return sum(request.follow for request in self.requests)

    async def _counting(self, request):
        self.requests.append(request)
        chunks = self._logs(request)
        try:
            async for chunk in chunks:
                self.lines += chunk.count(b"\n")
                yield chunk
        finally:
            await chunks.aclose()


def started(shop, name="pod"):
    """It has logged the burst within the last second."""
    pod = shop.running(name)
    start = virtual_clock() - timedelta(seconds=1)
    shop.run_log(pod).write([stamped(start + timedelta(milliseconds=at), text) for at, text in enumerate(BURST)])
    return pod


async def test_silent_pods_are_never_reopened_and_cost_two_lines_a_check(world, shop, monkeypatch):
    pods = [started(shop, f"pod-{number}") for number in range(31)]
    await follow(world)
    meter = Meter(world, monkeypatch)
    await world.settle(120)
    assert (meter.reopened, len(meter.requests), meter.lines) == (0, 3 * 31, 2 * 3 * 31)
    shop.log(pods[0], "awake")
    await world.settle()
    assert world.log("pod-0") == [*BURST, "awake"]


@pytest.mark.parametrize("seconds", [20, 60, 120])
async def test_a_steady_pace_is_learned(world, shop, monkeypatch, seconds):
    pod = shop.running("pod")
    await follow(world)
    meter = Meter(world, monkeypatch)
    for number in range(20):
        await world.settle(seconds)
        shop.log(pod, f"{number}a")
        await world.settle(1)
        shop.log(pod, f"{number}b")
        if number == 0:
            while_learning = len(meter.requests)
    await world.settle()
    assert (meter.reopened, len(meter.requests), len(world.log())) == (0, while_learning, 40)


async def test_one_long_pause_is_forgotten_so_a_stall_is_noticed_soon(world, shop):
    pod = shop.running("pod")
    await follow(world)
    await world.settle(1000)
    for number in range(310):
        shop.log(pod, str(number))
        await world.settle(1)
    world.cluster.stall_logs()
    shop.log(pod, "after")
    await world.settle(16)
    assert world.log() == [*map(str, range(310)), "after"]


@pytest.mark.parametrize("fault", ["cut", "close_logs"])
async def test_a_balancer_that_cuts_idle_streams_costs_a_few_lines_and_shows_no_error(world, shop, monkeypatch, fault):
    pod = started(shop)
    await follow(world)
    meter = Meter(world, monkeypatch)
    for _ in range(10):
        await world.settle(60)
        getattr(world.cluster, fault)()
    shop.log(pod, "awake")
    await world.settle(2)
    assert world.log() == [*BURST, "awake"]
    assert meter.reopened == 10
    assert meter.lines < 15 * 10


@pytest.mark.parametrize("fault", ["cut", "close_logs", "stall_logs"])
@pytest.mark.parametrize("count", [1, 9, 10, 11, 500])
async def test_what_is_logged_while_a_quiet_stream_is_broken_comes_once(world, shop, fault, count):
    pod = started(shop)
    await follow(world)
    await world.settle(6)
    getattr(world.cluster, fault)()
    shop.log(pod, *["same"] * count)
    await world.settle(10)
    assert world.log() == BURST + ["same"] * count


@pytest.mark.parametrize("fault", ["cut", "stall_logs"])
@pytest.mark.parametrize(("kept", "expected"), [(3, ["a", "b"]), (1, ["<gap>", "b"])])
async def test_a_rotation_behind_a_broken_quiet_stream_is_a_gap_only_if_lines_went(world, shop, fault, kept, expected):
    pod = started(shop)
    await follow(world)
    await world.settle(6)
    getattr(world.cluster, fault)()
    shop.log(pod, "a", "b")
    shop.run_log(pod).rotate(keep=kept)
    await world.settle(15)
    assert world.log() == BURST + expected


async def test_a_rotation_under_a_silent_stream_is_no_gap(world, shop, monkeypatch):
    pod = started(shop)
    await follow(world)
    meter = Meter(world, monkeypatch)
    shop.run_log(pod).rotate(keep=0)
    await world.settle(120)
    shop.log(pod, "first of the new file")
    await world.settle(120)
    assert (world.log(), meter.reopened) == ([*BURST, "first of the new file"], 0)


async def test_a_crash_behind_a_stream_that_stalled_long_ago_shows_soon(world, shop):
    pod = started(shop)
    await follow(world)
    world.cluster.stall_logs()
    await world.settle(1000)
    shop.crash(pod, "last words")
    await world.settle(16)
    assert world.log() == [*BURST, "last words", "<exit>"]


async def test_a_check_that_fails_reopens_the_stream(world, shop):
    pod = started(shop)
    await follow(world)
    world.cluster.stall_logs()
    shop.log(pod, "missed")
    world.cluster.failures["get", "pods/log"] = errors.Unreachable("The kubelet is down.")
    await world.settle(16)
    world.cluster.failures.clear()
    await world.settle(10)
    assert [line for line in world.log() if line != "<error>"] == [*BURST, "missed"]


@pytest.mark.parametrize("error", [errors.Throttled("Busy.", retry_after=1), errors.Unauthorized("Log in again.")])
async def test_a_check_that_is_turned_away_leaves_the_stream_open(world, shop, error):
    pod = started(shop)
    await follow(world)
    world.cluster.failures["get", "pods/log"] = error
    await world.settle(60)
    shop.log(pod, "awake")
    await world.settle()
    assert world.log() == [*BURST, "awake"]


async def test_an_outage_does_not_replay_a_silent_pods_burst(world, shop, monkeypatch):
    started(shop)
    await follow(world)
    await world.settle(10)
    meter = Meter(world, monkeypatch)
    world.cluster.go_offline()
    await world.settle(60)
    world.cluster.go_online()
    await world.settle(10)
    assert (world.log(), meter.lines, world.cluster.open["logs"]) == (BURST, 11, 1)
