import asyncio
import os
import re
import urllib.request
from pathlib import Path

import pytest

from kdtui.cluster.memory.cluster import MemoryCluster
from kdtui.cluster.memory.demo import Demo
from kdtui.model.events import Connection
from kdtui.model.logs.lines import message_of
from kdtui.session.tour import STEPS, Tour
from kdtui.ui.widgets.keys import Keymap
from tests.support.terminal import Terminal
from tests.support.world import World, spec, virtual_clock


def test_the_demo_forwards_a_port_and_an_apply_mends_its_bad_image():
    with Terminal(["--demo"]) as terminal:
        terminal.shows("] goes to the next one", "cannot pull search:1")
        port = terminal.until(lambda screen: re.search(r":(\d+) → web-", screen))[1]
        assert urllib.request.urlopen(f"http://127.0.0.1:{port}").read().startswith(b"Hello from web-")
        terminal.press("a")
        terminal.shows("+        image: search:2", "y applies it")
        terminal.press("y")
        terminal.shows("✓ Deployment/search  1/1", "index loaded", "2/11 Each failure")


def test_the_demo_writes_nothing_to_the_real_config():
    config = Path(os.environ["XDG_CONFIG_HOME"], "kdtui/config.yaml")
    config.parent.mkdir(parents=True)
    config.write_text(before := "specs: [{name: earlier, context: demo, watches: [sts/db]}]\n")
    Path("kdtui.yaml").write_text(team := "specs: [{name: ours, watches: [deploy/web], forwards: [':http']}]\n")
    with Terminal(["--demo"]) as terminal:
        terminal.shows("✓ earlier", "✗ worker")
        assert "ours" not in terminal.text
        terminal.press("Gx")
        terminal.shows("○ worker")
        terminal.press("Tlight\rE")
        terminal.shows("The demo saves nothing, so it has no file to edit.")
        terminal.press("nmine\tdeploy/web\x14")
        terminal.shows("for this demo only")
        terminal.press("\r")
        terminal.shows("Logs · mine")
    assert {path.name: path.read_text() for path in Path().rglob("*.yaml")} == {
        "config.yaml": before,
        "kdtui.yaml": team,
    }


@pytest.mark.looptime
async def test_tips_wait_for_the_user_and_fit_80_columns_and_the_outage_loses_no_line():
    world, tips = World(cluster=MemoryCluster()), []
    demo = Demo(virtual_clock, world.cluster)
    world.stream_logs()
    tour = Tour(world.cluster, world.session.events)
    story = asyncio.gather(demo.play(), tour.run())
    await world.watch(spec("sts/db"))
    for number, step in enumerate(STEPS, start=1):
        await world.settle(10)
        tour.did("move.down")
        assert tour.tip == f"{number}/{len(STEPS)} {step.invitation}"
        tips.append(tour.tip)
        tour.did(step.done_by[0])
        tips.append(tour.tip)
        tour.did("viewer.close")
    story.cancel()
    await asyncio.gather(story, return_exceptions=True)
    await world.settle()
    await world.stop()
    assert tips[-1].startswith("That was the tour.")
    assert max(Keymap(dict).fill_in(tip).cell_len for tip in tips) <= 78
    assert [bool(event.problem) for event in world.heard(Connection)] == [False, True, False]
    [[run]] = world.cluster.run_logs[world.status().pods[0].node.ref.uid].values()
    assert world.log() == list(map(message_of, run.lines))
