import asyncio
from datetime import timedelta
from itertools import pairwise

import pytest

from kdtui.cluster import errors
from kdtui.model.events import Note, Scope
from kdtui.model.spec import LogRules
from tests.support.world import spec, uid

EVERY_POD = spec(select=[""])


def log_requests(world):
    return [when for when, _, resource in world.cluster.times if resource == "pods/log"]


async def follow(world, *specs, **options):
    await world.settle(1)
    world.stream_logs(**options)
    await world.watch(*specs or [EVERY_POD])


async def test_a_stream_lives_as_long_as_a_spec_lists_its_pod_and_is_shared(world, shop):
    *_, one, _ = shop.deployment(pods=2)
    await follow(world, spec("deploy/web", name="a"), spec("pod/web-1-0", name="b"))
    assert world.cluster.open["logs"] == 2
    shop.log(one, "once")
    await world.watch(spec("pod/web-1-0", name="b"))
    assert (world.cluster.open["logs"], world.log()) == (1, ["once"])
    shop.delete(one)
    await world.settle(10)
    assert (world.cluster.open["logs"], world.log()) == (0, ["once"])


async def test_init_sidecar_regular_and_ephemeral_containers_all_stream(world, shop):
    pod = shop.pod("pod", init=["setup", {"name": "proxy", "restartPolicy": "Always"}])
    await follow(world)
    assert log_requests(world) == []
    debugger = {"name": "debug", "restartCount": 0, "state": {}}
    shop.update(
        pod, spec={"ephemeralContainers": [{"name": "debug"}]}, status={"ephemeralContainerStatuses": [debugger]}
    )
    for name in ("setup", "proxy", "app", "debug"):
        shop.start(pod, name)
        shop.log(pod, f"from {name}", container=name)
        await world.settle()
    assert [(batch.container, len(batch.lines)) for batch in world.batches] == [
        ("setup", 1),
        ("proxy", 1),
        ("app", 1),
        ("debug", 1),
    ]


async def test_container_rules_apply_and_an_edit_reaches_open_streams(world, shop):
    pod = shop.running("pod", containers=["a", "b", "c"])
    for name in "abc":
        shop.log(pod, name, container=name)
    await follow(world, spec("pod/pod", logs=LogRules(only=("a",), ignore=("a",))))
    assert world.log() == ["a"]
    await world.watch(spec("pod/pod", logs=LogRules(ignore=("c",))))
    assert (world.log(), world.cluster.open["logs"]) == (["a", "b"], 2)


async def test_since_comes_from_the_spec(world, shop):
    shop.log(pod := shop.running("pod"), "old")
    await world.settle(100)
    shop.log(pod, "recent")
    await follow(world, spec("pod/pod", logs=LogRules(since=timedelta(seconds=30))))
    assert world.log() == ["recent"]


@pytest.mark.parametrize("has_restarted", [False, True])
async def test_since_leaves_out_an_exit_and_a_restart_from_before_it(world, shop, has_restarted):
    shop.crash(pod := shop.running("pod"), "old")
    if has_restarted:
        shop.start(pod)
    await world.settle(100)
    await follow(world, since=timedelta(seconds=15))
    assert world.log() == []


async def test_tail_limits_history_but_a_new_pod_is_read_from_its_first_line(world, shop):
    shop.log(shop.running("old"), *"abcde")
    await follow(world, tail=2)
    await world.settle(2)
    shop.log(shop.running("new"), *"vwxyz")
    await world.settle()
    assert world.log() == [*"de", *"vwxyz"]


async def test_with_no_history_a_cut_still_loses_nothing(world, shop):
    shop.log(pod := shop.running("pod"), "history")
    await follow(world, tail=0)
    world.cluster.go_offline()
    shop.log(pod, "meanwhile")
    await world.settle(5)
    world.cluster.go_online()
    await world.settle(5)
    assert world.log() == ["meanwhile"]


async def test_a_restart_gives_old_output_then_the_marks_then_new_output(world, shop):
    pod = shop.running("pod", containers=["app", "steady"])
    await follow(world)
    shop.log(pod, "1", container="steady")
    shop.crash(pod, "old")
    await world.settle(3)
    shop.start(pod)
    shop.log(pod, "new")
    shop.log(pod, "2", container="steady")
    await world.settle()
    assert world.log(container="app") == ["old", "<exit>", "<restart>", "new"]
    assert world.log(container="steady") == ["1", "2"]


@pytest.mark.parametrize(("restarted", "expected"), [(False, []), (True, ["<restart>", "alive"])])
async def test_starting_during_a_crash_loop_shows_the_dead_run(world, shop, restarted, expected):
    shop.crash(pod := shop.running("pod"), "no such file", code=127)
    await world.settle(3)
    if restarted:
        shop.start(pod)
        shop.log(pod, "alive")
    await follow(world)
    assert world.log() == ["no such file", "<exit>", *expected]


async def test_a_terminated_container_and_a_deleting_pod_stream_once(world, shop):
    done, leaving = shop.running("done"), shop.running("leaving")
    shop.log(done, "result")
    shop.exit(done, 0, final=True)
    await follow(world)
    shop.begin_deleting(leaving)
    await world.settle()
    shop.log(leaving, "goodbye")
    shop.exit(leaving, 0, final=True)
    shop.delete(leaving)
    await world.settle(120)
    assert (world.log(), len(log_requests(world))) == (["result", "goodbye"], 2)


async def test_a_failing_request_is_shown_and_retried_ever_more_slowly(world, shop):
    shop.log(shop.running("pod"), "at last")
    world.cluster.failures["get", "pods/log"] = errors.Unreachable("The kubelet is down.")
    await follow(world)
    await world.settle(30)
    times = log_requests(world)
    pauses = [later - earlier for earlier, later in pairwise(times[1:])]
    assert pauses[:3] == [pytest.approx(0.9 * seconds, rel=0.12) for seconds in (2, 4, 8)]
    world.cluster.failures.clear()
    await world.settle(61)
    assert world.log() == ["<error>", "at last"]


async def test_forbidden_logs_give_one_note(world, shop):
    shop.deployment(pods=5)
    world.cluster.forbid("pods/log")
    await follow(world)
    await world.settle(300)
    assert ["get pods/log" in note.message for note in world.heard(Note)] == [True]
    assert world.log() == []


@pytest.mark.parametrize("fault", ["cut", "close_logs", "stall_logs"])
@pytest.mark.parametrize("burst", ["12345", "aaaaa"])
async def test_a_broken_stream_resumes_with_each_line_once(world, shop, fault, burst):
    pod = shop.running("pod")
    await follow(world)
    for _ in range(3):
        shop.log(pod, *burst)
        await world.settle()
        getattr(world.cluster, fault)()
        shop.log(pod, "after")
        await world.settle(16)
        assert world.log()[-1] == "after"
    assert world.log() == [*burst, "after"] * 3


async def test_a_log_that_is_quiet_for_hours_still_delivers_and_shows_no_error(world, shop):
    shop.log(pod := shop.running("pod"), "first")
    await follow(world)
    await world.settle(7200)
    shop.log(pod, "second")
    await world.settle()
    assert world.log() == ["first", "second"]
    assert len(log_requests(world)) < 40


async def test_lines_rotated_away_during_an_outage_are_a_marked_gap(world, shop):
    shop.log(pod := shop.running("pod"), "seen")
    await follow(world)
    world.cluster.go_offline()
    await world.settle(5)
    shop.log(pod, "lost", "kept")
    shop.run_log(pod).rotate(keep=1)
    world.cluster.go_online()
    await world.settle(10)
    assert world.log() == ["seen", "<gap>", "kept"]


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        (1, ["seen", "end 0", "<exit>", "<restart>", "start 1"]),
        (3, ["seen", "<gap>", "<gap>", "<restart>", "start 2", "end 2", "<exit>", "<restart>", "start 3"]),
    ],
)
async def test_restarts_during_an_outage_are_read_back_as_far_as_the_node_has_them(world, shop, runs, expected):
    shop.log(pod := shop.running("pod"), "seen")
    await follow(world)
    world.cluster.go_offline()
    for run in range(runs):
        await world.settle(5)
        shop.crash(pod, f"end {run}")
        await world.settle(5)
        shop.start(pod)
        shop.log(pod, f"start {run + 1}")
    world.cluster.go_online()
    await world.settle(10)
    assert world.log() == expected


async def test_a_new_run_that_the_status_does_not_show_yet_is_not_taken_for_the_old_one(world, shop):
    shop.log(pod := shop.running("pod"), "old")
    await follow(world)
    world.cluster.lag_watches()
    shop.exit(pod, 1)
    await world.settle(0.3)
    shop.start(pod)
    shop.log(pod, "new")
    await world.settle(4)
    world.cluster.lag_watches(False)
    await world.settle()
    assert world.log() == ["old", "<exit>", "<restart>", "new"]


async def test_a_pod_deleted_during_an_outage_leaves_a_gap(world, shop):
    shop.log(pod := shop.running("pod"), "seen")
    await follow(world)
    world.cluster.go_offline()
    await world.settle()
    shop.log(pod, "lost")
    shop.delete(pod)
    world.cluster.go_online()
    await world.settle(10)
    assert world.log() == ["seen", "<gap>"]


async def test_a_missing_pod_streams_once_it_appears(world, shop):
    await follow(world, spec("pod/late"))
    await world.settle(30)
    shop.log(shop.running("late"), "here")
    await world.settle()
    assert world.log() == ["here"]


async def test_streams_are_capped_and_the_focus_comes_first_without_repeats(world, shop):
    pods = [shop.running(name) for name in "abcd"]
    for pod in pods:
        shop.log(pod, pod["metadata"]["name"])
    await follow(world, most_pods=2)
    assert (world.engine.log_coverage, world.cluster.open["logs"]) == ((2, 4), 2)
    for pod in (*pods, *pods):
        world.engine.set_focus(Scope(uid=uid(pod)))
        await world.settle()
        assert (world.engine.log_coverage, world.cluster.open["logs"]) == ((1, 1), 2)
    assert sorted(world.log()) == list("abcd")


async def test_without_following_every_pod_is_read_however_low_the_cap(world, shop):
    for name in "abcde":
        shop.log(shop.running(name), name)
    await follow(world, follow=False, most_pods=2)
    await world.engine.logs_drained()
    assert sorted(world.log()) == list("abcde")


async def test_a_slow_sink_loses_nothing_even_if_the_pod_is_gone_by_then(world, shop):
    pod, lines = shop.running("pod"), []

    async def slowly(batch):
        await asyncio.sleep(60)
        lines.extend(batch.lines)

    world.stream_logs(slowly)
    await world.watch(EVERY_POD)
    for number in range(10):
        shop.log(pod, str(number))
        await world.settle()
    shop.delete(pod)
    await world.settle(600)
    assert [line.split()[1] for line in lines] == [b"%d" % number for number in range(10)]


async def test_a_pod_that_is_listed_again_goes_on_where_it_was(world, shop):
    shop.log(pod := shop.running("pod"), "before")
    await follow(world)
    await world.watch()
    shop.log(pod, "meanwhile")
    await world.watch(EVERY_POD)
    assert world.log() == ["before", "meanwhile"]


async def test_another_kinds_broken_watch_holds_up_no_log(world, shop):
    shop.log(pod := shop.running("pod"), "before")
    await follow(world)
    world.cluster.failures["watch", "events"] = errors.Unreachable("Only events are down.")
    world.cluster.cut()
    shop.log(pod, "after")
    await world.settle(5)
    assert world.log() == ["before", "after"]


async def test_past_the_limit_a_failing_pod_takes_a_healthy_one_s_place(world, shop):
    for name in "abc":
        shop.running(name)
    world.stream_logs(most_pods=2)
    await world.watch(spec(select=[""]))
    shop.crash(shop.running("broken"), "FATAL")
    await world.settle()
    assert (world.log("broken"), world.engine.log_coverage) == (["FATAL", "<exit>"], (2, 4))


async def test_failing_pods_take_half_of_the_places_at_most_and_what_that_costs_is_marked(world, shop):
    healthy = [shop.running(name) for name in "ab"]
    world.stream_logs(most_pods=2)
    await world.watch(spec(select=[""]))
    for name in "xyz":
        shop.crash(shop.running(name))
    await world.settle()
    for pod in healthy:
        shop.log(pod, "served")
    await world.settle()
    for pod in healthy:
        shop.delete(pod)
    await world.settle(10)
    assert sorted([world.log("a"), world.log("b")]) == [["<gap>"], ["served"]]


async def test_a_deleted_pod_that_never_started_has_no_gap(world, shop):
    pod = shop.pod("pod")
    shop.wait(pod, "ImagePullBackOff")
    await follow(world)
    shop.begin_deleting(pod)
    ended = {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}
    shop.update(pod, status={"phase": "Failed", "containerStatuses": [{"name": "app", "state": ended}]})
    await world.settle()
    shop.delete(pod)
    await world.settle(10)
    assert world.batches == []
