import re
from datetime import timedelta

import pytest

from tests.support.boutique import LAPTOP, Boutique
from tests.support.screen import NARROW, Scene
from tests.support.world import spec


async def test_the_cursor_stays_on_its_pod_and_falls_back_to_its_sibling():
    scene = Scene(spec("deploy/web"), demo=False)
    _, replica_set, pod = scene.shop.deployment()
    async with scene.running():
        await scene.press("tab G")
        scene.shop.running("aaa", replica_set)
        await scene.shows("aaa", "Logs · web-1-0")
        scene.shop.delete(pod)
        await scene.shows("Logs · aaa ", but="web-1-0")


async def test_copying_a_name_and_an_exec_line():
    scene = Scene(spec(select=[""]), demo=False)
    scene.shop.running("a;b")
    async with scene.running():
        await scene.press("tab c")
        assert scene.app.clipboard == "a;b"
        await scene.press("C")
        assert scene.app.clipboard == "kubectl --context demo -n shop exec -it 'a;b' -c app -- sh"


async def test_details_stay_true_while_they_are_open():
    scene = Scene(spec("pod/pod"), demo=False)
    pod = scene.shop.running("pod")
    async with scene.running():
        await scene.press("tab enter")
        await scene.shows("running for")
        scene.shop.crash(pod, code=9)
        await scene.shows("Last exit  exit 9")


async def test_a_long_name_and_its_status_both_fit_80_columns():
    scene = Scene(spec(select=[""]), demo=False)
    scene.shop.crash(scene.shop.running(name := "checkout-service-backend-api-76c9758457-26zkg"))
    async with scene.running(NARROW):
        await scene.shows(name, "CrashLoopBackOff")


async def test_a_cause_too_long_for_its_row_is_shown_whole_at_80_columns():
    scene = Scene(spec("deploy/web"), demo=False)
    scene.shop.crash(scene.shop.deployment()[2], "FATAL " + "the queue is away, " * 4 + "giving up")
    async with scene.running(NARROW):
        await scene.shows("exits 3: FATAL", "giving up")
        assert scene.row_of("giving up") < scene.row_of("└ web-1-0")


async def test_one_key_from_launch_shows_the_crashed_run():
    async with Scene().running() as scene:
        for keys in ("p", "escape tab p"):
            await scene.press(keys)
            await scene.shows("previous run", "panic: queue unreachable", but="Specs")


@pytest.mark.parametrize(("seconds_ago", "is_the_cause"), [(2, False), (30, True)])
async def test_a_probe_that_goes_on_failing_becomes_the_cause(seconds_ago, is_the_cause):
    scene = Scene(spec("deploy/web"), demo=False)
    scene.now += timedelta(seconds=30 - seconds_ago)
    _, replica_set = scene.shop.deployment(pods=0)
    scene.shop.start(pod := scene.shop.pod("pod", replica_set), ready=False)
    scene.shop.warn(pod, "Unhealthy", "Readiness probe failed: 503")
    async with scene.running():
        await scene.shows("Unhealthy", "Running")
        await scene.at_rest()
        assert ("│   Readiness probe  " in scene.text) == is_the_cause


async def test_one_long_name_costs_the_other_pods_no_column():
    scene = Scene(spec(select=[""]), demo=False)
    scene.shop.running("x" * 60)
    scene.shop.wait(scene.shop.pod("short"), "CreateContainerConfigError")
    async with scene.running():
        await scene.until(lambda screen: re.search(r"short +CreateContainerConfigError 0/1 +\d+s", screen))


async def test_usage_shows_in_the_tree_the_table_and_the_details_for_the_pods_in_view():
    scene = Boutique()
    scene.measure(cart="121Mi")
    async with scene.running(LAPTOP):
        await scene.press("j j j")
        await scene.shows("mem", "121Mi  95%", "server uses 95% of its memory limit, 128Mi")
        await scene.press("W")
        await scene.shows("MEMORY/LIMIT", "40m  40%", "121Mi  95%")
        await scene.press("d")
        await scene.shows("121Mi, 189% of its request, 95% of its limit")
