import pytest

from kdtui.model.kubernetes import kinds
from tests.support.screen import Scene
from tests.support.shells import ScriptedShell


def two_workloads(**options):
    scene = Scene(demo=False, **options)
    scene.shop.running("api", containers=["app", "proxy"])
    scene.shop.deployment("web")
    return scene


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        pytest.param("s w e b enter", ("web-1-0", "app"), id="picked among all"),
        pytest.param("j j s", ("web-1-0", "app"), id="the selected spec"),
        pytest.param("enter s", ("api", "app"), id="the pod under the cursor"),
        pytest.param("enter right j j s", ("api", "proxy"), id="the container under the cursor"),
    ],
)
async def test_where_a_shell_opens_and_that_keys_for_it_do_not_act(keys, expected):
    async with two_workloads().running() as scene:
        shell = ScriptedShell().serve(scene.cluster)
        await scene.press(keys)
        await scene.until(lambda _: shell.is_open)
        await scene.press("q n escape")
        await scene.until(lambda screen: not shell.is_open and "Opening a shell" not in screen)
        assert [(request.pod, request.container) for request in shell.requests] == [expected]
        assert (scene.app.is_running, len(scene.app.screen_stack)) == (True, 1)


async def test_read_only_is_said_before_any_choice():
    async with two_workloads(readonly=True).running() as scene:
        await scene.press("s")
        await scene.shows("turned off by --readonly", but="Shell in which?")


async def test_a_debug_container_is_added_only_after_a_yes():
    async with two_workloads().running() as scene:

        async def answer(key, then):
            ScriptedShell(127).serve(scene.cluster)
            await scene.press("s")
            await scene.shows("app has no shell")
            await scene.press("t o o l s enter")
            await scene.shows("Debug Pod/api?", "runs tools", "can never be removed", "y to debug")
            await scene.press(key)
            await scene.shows(*then, but="Debug Pod/api?")
            spec = scene.cluster.document(kinds.POD, "shop", "api")["spec"]
            return [container["image"] for container in spec.get("ephemeralContainers", [])]

        await scene.press("j")
        assert await answer("n", then=[]) == []
        assert await answer("y", then=["Waiting for debugger-", "● you"]) == ["tools"]
