from datetime import timedelta

from kdtui.cluster.memory.controller import DeploymentController
from kdtui.model.kubernetes import kinds
from tests.support.screen import NARROW, Scene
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


async def test_crashes_that_end_alike_are_one_row_which_keeps_the_evidence_of_each():
    scene = Scene(spec(select=[""]), demo=False)
    pod = scene.shop.running("pod")
    async with scene.running():
        for number, words in enumerate(("no disk", "no queue", "no queue"), start=1):
            scene.now += timedelta(seconds=5)
            scene.shop.crash(pod, f"try {number}", f"FATAL {words}")
            scene.now += timedelta(seconds=5)
            scene.shop.start(pod)
            await scene.shows(f"restarted ({number})")
        await scene.shows("×2")
        assert scene.text.count("↻ pod/app exit 3") == 2
        await scene.press("tab tab d")
        await scene.shows("try 3", "try 2", but="try 1")


async def test_someone_who_comes_late_sees_what_came_first_and_what_a_green_row_has_been_through():
    scene = Scene(demo=False)
    scene.now -= timedelta(minutes=30)
    template = {"spec": {"containers": [{"name": "app", "image": "cache:1"}]}}
    scene.shop.create(kinds.DEPLOYMENT, "cache", metadata={"generation": 1}, spec={"template": template})
    controller = DeploymentController(scene.shop, "cache", lambda _: f"{scene.now:%M%S}")
    victims = [scene.shop.running(name) for name in ("cart", "pay", "web")]
    for image, minutes in (("cache:1", 0), ("cache:2", 20)):
        scene.now += timedelta(minutes=minutes)
        template["spec"]["containers"][0]["image"] = image
        scene.shop.update(controller.deployment, spec={"template": template})
        old = controller.pods
        scene.shop.start(*controller.reconcile())
        controller.reconcile()
        for pod in old:
            scene.shop.delete(pod)
    for pod in victims:
        scene.now += timedelta(seconds=5)
        scene.shop.crash(pod, "FATAL no cache")
        scene.shop.start(pod)
    async with scene.running(NARROW):
        await scene.shows("first: ", "» cache revision 2", "changed 10m ago: image cache:1 → 2")
        await scene.press("j w")
        await scene.shows("Changes in the last hour", "revision 2: image cache:1 → 2")


async def test_a_narrow_pane_gives_its_room_to_the_cause():
    scene = Scene(spec(select=[""]), demo=False)
    pod = scene.shop.running("pod")
    async with scene.running(NARROW):
        scene.shop.crash(pod, "FATAL the queue refuses the login")
        await scene.shows("✗ pod/app  FATAL the queue refuses the login")
