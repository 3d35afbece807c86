import asyncio
import re
import urllib.request

import pytest

from kdtui.cluster.memory.cluster import MemoryCluster
from kdtui.cluster.memory.demo import Demo
from kdtui.model.events import Connection
from kdtui.model.logs import message_of
from kdtui.session.tour import guide
from kdtui.ui.widgets.keys import Keymap
from tests.support.terminal import Terminal
from tests.support.world import World, spec, virtual_clock


def test_the_demo_forwards_a_port_and_an_apply_mends_its_bad_image():
    with Terminal(["--demo"]) as terminal:
        terminal.shows("z shows only what is unhealthy", "cannot pull search:1")
        port = terminal.until(lambda screen: re.search(r":(\d+) → web-", screen))[1]
        assert urllib.request.urlopen(f"http://127.0.0.1:{port}").read().startswith(b"Hello from web-")
        terminal.press("a")
        terminal.shows("+        image: search:2")
        terminal.press("y")
        terminal.shows("✓ Deployment/search  1/1", "index loaded")


@pytest.mark.looptime
async def test_within_a_minute_each_tip_fits_80_columns_and_an_outage_loses_no_line():
    world, tips = World(cluster=MemoryCluster()), []
    demo = Demo(virtual_clock, world.cluster)
    world.stream_logs()
    story = asyncio.gather(demo.play(), guide(world.cluster, tips.append))
    await world.watch(spec("sts/db"))
    await world.settle(59)
    story.cancel()
    await asyncio.gather(story, return_exceptions=True)
    await world.settle()
    await world.stop()
    assert any(tip.startswith("11/11") for tip in tips)
    assert max(Keymap(dict).fill_in(tip).cell_len for tip in tips) <= 78
    assert [bool(event.problem) for event in world.heard(Connection)] == [False, True, False]
    [[run]] = world.cluster.run_logs[world.status().pods[0].node.ref.uid].values()
    assert world.log() == list(map(message_of, run.lines))
