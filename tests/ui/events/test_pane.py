from tests.support.screen import Scene
from tests.support.world import spec


async def test_a_restart_outlives_its_pod_and_enter_jumps_to_its_place_in_the_log():
    scene = Scene(spec(select=[""]), demo=False)
    pod = scene.shop.running("pod")
    async with scene.running():
        scene.shop.crash(pod, "the fatal words")
        await scene.shows("app ended")
        scene.shop.start(pod)
        scene.shop.log(pod, *(f"later {number}" for number in range(100)))
        await scene.shows("later 99", "↻ pod/app exit 3")
        scene.shop.delete(pod)
        await scene.shows("No pod matches")
        await scene.press("tab tab enter")
        await scene.shows("paused", "│ the fatal words", "app ended: exit 3", but="later 99")


async def test_a_crash_before_launch_is_listed_and_outlives_its_pod():
    scene = Scene(spec(select=[""]), demo=False)
    scene.shop.crash(pod := scene.shop.running("pod"), "FATAL oops", code=7)
    async with scene.running():
        await scene.shows("✗ pod/app exit 7")
        scene.shop.delete(pod)
        await scene.shows("No pod matches", "✗ pod/app exit 7")
