"""What kubelets and runtimes do to a log that is being read."""

from datetime import timedelta

import pytest

from kdtui.model.logs.lines import stamped
from tests.discovery.logs.test_streams import follow
from tests.support.world import virtual_clock


@pytest.mark.parametrize("seconds_apart", [0.001, 20])
@pytest.mark.parametrize("is_read_between", [True, False])
async def test_a_file_that_the_kubelet_sends_again_is_dropped_and_marked(world, shop, seconds_apart, is_read_between):
    pod = shop.running("pod")
    await follow(world)
    file = [stamped(virtual_clock() + timedelta(seconds=index * seconds_apart), "abcd"[index]) for index in range(4)]
    for lines in (file[:3], file[1:2], file[2:]):
        shop.run_log(pod).write(lines)
        if is_read_between:
            await world.settle()
    await world.settle()
    assert world.log() == ["a", "b", "c", "<gap>", "d"]


@pytest.mark.parametrize("seconds", [0.05, 3600])
async def test_new_lines_whose_stamps_step_back_are_no_replay(world, shop, seconds):
    pod = shop.running("pod")
    await follow(world)
    shop.log(pod, "same", "same")
    await world.settle(0.01)
    shop.run_log(pod).write([stamped(virtual_clock() - timedelta(seconds=seconds), "same")])
    await world.settle()
    assert world.log() == ["same"] * 3


@pytest.mark.parametrize("restarts_before", [0, 1, 3])
@pytest.mark.parametrize("exit_is_seen", [True, False])
async def test_a_new_container_id_is_a_new_run_whatever_the_count(world, shop, restarts_before, exit_is_seen):
    pod = shop.running("pod")
    [status] = pod["status"]["containerStatuses"]
    status["restartCount"] = restarts_before
    shop.update(pod)
    shop.log(pod, "old")
    await follow(world)
    if exit_is_seen:
        shop.exit(pod, 0)
    else:
        shop.run_log(pod).write([], end=True)
    await world.settle(5)
    del status["containerID"]  # The node has forgotten the container, as after a reboot.
    status |= {"restartCount": 0, "state": {}}
    shop.start(pod)
    shop.log(pod, "new")
    await world.settle(30)
    assert world.log() == ["old", "<restart>", "new"]


async def test_a_response_that_begins_inside_a_partial_line_goes_on(world, shop):
    pod = shop.running("pod")
    shop.run_log(pod).write([b"the rest of a line that began earlier"])
    shop.crash(pod, "last words")
    await follow(world, since=timedelta(minutes=1))
    await world.settle(60)
    assert world.log() == ["last words", "<exit>"]


async def test_a_pod_that_is_not_admitted_is_never_opened(world, shop):
    for name in ("wanted", "unwanted"):
        shop.log(shop.running(name), name)
    await follow(world, admits_pod=lambda name: name == "wanted")
    assert (world.log(), world.cluster.open["logs"], world.engine.log_coverage) == (["wanted"], 1, (1, 1))
