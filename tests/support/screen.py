"""The dashboard on the demo's opening scene, with a clock that the test moves."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta
from itertools import count
from pathlib import Path

from kdtui.cluster.memory.cluster import MemoryContexts
from kdtui.cluster.memory.demo import NAMESPACE, Demo
from kdtui.config.saved.store import ConfigStore
from kdtui.config.workspace import Workspace
from kdtui.discovery.engine import Engine
from kdtui.ui.app import KdtuiApp
from kdtui.ui.host import Mode
from tests.support.world import START, FlakyCluster, Shop

NARROW, WIDE = (80, 24), (150, 40)


class Scene:
    def __init__(self, *targets, demo=True, config="", clock=None, **options):
        self.now, self.cluster = START - timedelta(minutes=3), FlakyCluster()
        self.demo = Demo(clock or self._ticking, self.cluster) if demo else None
        self.shop = Shop(self.cluster, self._ticking)
        self.shop._serial = count(10_000)
        self.now = START
        self.config = Path("config.yaml").absolute()
        if config:
            self.config.write_text(config)
        self.workspace = workspace = Workspace(ConfigStore(self.config), targets, **options)
        self.engine = engine = Engine(
            MemoryContexts({"demo": self.cluster, "other": FlakyCluster()}, NAMESPACE),
            clock or (lambda: START + timedelta(seconds=30)),
        )
        engine.set_specs(workspace.specs, workspace.auto_specs)
        engine.serve_forwards()
        workspace.subscribe(lambda: engine.set_specs(workspace.specs, workspace.auto_specs))
        self.app = KdtuiApp(engine, workspace, engine.run, Mode.DEMO if demo else Mode.REAL)
        self.pilot = None

    def _ticking(self):
        """No two lines get the same stamp, so their order on screen is fixed."""
        self.now += timedelta(milliseconds=10)
        return self.now

    @asynccontextmanager
    async def running(self, size=WIDE):
        async with self.app.run_test(size=size, notifications=True) as self.pilot:
            await self.synced()
            yield self

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def synced(self):
        await self.engine.synced.wait()
        await self.until(lambda screen: "Loading" not in screen and "connecting" not in screen.partition("\n")[0])

    async def at_rest(self):
        """Until repaints that were due have happened, and with no toast."""
        self.app.clear_notifications()
        seen = []
        await self.until(lambda screen: seen.append(screen) or seen[-12:] == [screen] * 12)

    async def until(self, condition):
        deadline = asyncio.get_running_loop().time() + 20
        while not (value := condition(self.text)):
            assert asyncio.get_running_loop().time() < deadline, f"never came true\n{self.text}"
            await self.pilot.pause(0.01)
        return value

    async def shows(self, *texts, but=()):
        unwanted = [but] if isinstance(but, str) else but
        await self.until(lambda screen: all(it in screen for it in texts) and not any(it in screen for it in unwanted))

    async def press(self, keys):
        await self.pilot.press(*keys.split())

    async def type(self, text):
        await self.pilot.press(*text)

    def row_of(self, text):
        return next(index for index, line in enumerate(self.text.splitlines()) if text in line)
