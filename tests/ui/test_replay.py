"""Recording and replaying in the dashboard."""

import re
from pathlib import Path

from kdtui.session.options import FromRecording, SessionOptions
from kdtui.ui.app import KdtuiApp
from tests.cli.commands.test_recording import VERSION_1
from tests.support.command import kdtui
from tests.support.screen import Scene

BROKEN = "✗ Deployment/pay"


def replaying(path=VERSION_1, at="", config=""):
    scene = Scene(demo=False, config=config)
    scene.open(
        KdtuiApp(
            SessionOptions(
                source=FromRecording(str(path), at, may_move=True), config=str(scene.config), is_dashboard=True
            )
        )
    )
    return scene


async def test_a_key_starts_and_stops_a_recording_that_has_what_was_on_screen():
    async with Scene().running() as scene:
        await scene.shows("panic: queue unreachable", "ready for connections")
        await scene.press("ctrl+r")
        await scene.shows("● recording 0s")
        await scene.at_rest()
        await scene.press("ctrl+r")
        await scene.shows("Recorded.", but="● recording")
    [path] = Path().glob("kdtui-*.jsonl.gz")
    async with replaying(path).running() as scene:
        await scene.shows("◆ replay", "✗ Deployment/worker", "panic: queue unreachable", "ready for connections")


async def test_it_opens_at_the_end_and_keys_go_from_mark_to_mark_with_the_cursor_kept():
    async with replaying().running() as scene:
        await scene.shows("◆ replay", "✓ Deployment/pay  1/1  revision 3", "● you")
        await scene.press("j left_parenthesis")
        await scene.shows("revision 1", "serving", but=["revision 3", "● you", "panic"])
        while "↻1" not in scene.text:
            await scene.press("right_curly_bracket")
            await scene.at_rest()
        await scene.shows("panic: PAYMENT_ADDR is not set", "env PAYMENT_ADDR → PAYMENT_ADRR", "Logs · pay")
        await scene.press("p")
        await scene.shows("goroutine 1", but="Specs")


async def test_a_viewer_that_is_opened_during_a_seek_waits_for_its_end():
    async with replaying().running() as scene:
        await scene.shows("◆ replay", "● you")
        row = scene.row_of("━")
        await scene.pilot.click(offset=(scene.text.splitlines()[row].rindex("↻"), row))
        await scene.shows("↻2", BROKEN)
        await scene.press("right_curly_bracket")
        await scene.at_rest()
        scene.burst("left_curly_bracket p")
        await scene.shows("goroutine 1", but="Specs")


async def test_a_key_that_follows_a_seek_means_the_moment_sought():
    async with replaying(at="0").running() as scene:
        await scene.shows("◆ replay", "revision 1", but="↻1")
        scene.burst("right_curly_bracket " * 6 + "p")
        await scene.shows("goroutine 1", but=["Specs", "Nothing here has restarted"])


async def test_manifests_that_were_not_applied_are_one_line_as_they_were():
    Path("app.yaml").write_text(
        "---\n".join(f"{{apiVersion: v1, kind: Secret, metadata: {{name: {n}}}}}\n" for n in "ab")
    )
    kdtui("tree", "--demo", "-f", "app.yaml", "--record", "snapshot")
    async with replaying("snapshot").running() as scene:
        await scene.shows("Secret/a and 1 more are not applied yet.", but=["NotFound", "review and apply"])


async def test_it_plays_to_the_end_and_stops_there():
    async with replaying(at="10s").running() as scene:
        await scene.shows(BROKEN)
        await scene.press("plus plus plus plus R")
        await scene.shows("30×", "✓ Deployment/pay  1/1  revision 3")
        await scene.shows("play ", but="pause")


async def test_a_click_on_a_mark_goes_there():
    async with replaying().running() as scene:
        row = scene.row_of("━")
        await scene.pilot.click(offset=(scene.text.splitlines()[row].rindex("↻"), row))
        await scene.until(lambda screen: re.search(r"↻ 0s ago pay-", screen) and BROKEN in screen)


async def test_nothing_can_act_or_forward():
    async with replaying().running() as scene:
        for key, refusal in {
            "U": "turned off by --replay",
            "s": "turned off by --replay",
            "F": "no running pods",
        }.items():
            await scene.at_rest()
            await scene.press(key)
            await scene.shows(refusal)
