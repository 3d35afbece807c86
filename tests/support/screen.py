"""The dashboard on the demo's opening scene, with a clock that the test moves."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta
from itertools import count
from pathlib import Path

from textual import events
from textual.geometry import Size
from textual.keys import key_to_character

from kdtui.cluster.memory.cluster import MemoryContexts
from kdtui.cluster.memory.demo import NAMESPACE, Demo
from kdtui.session.options import FromContexts, Mode, SessionOptions, Targets
from kdtui.ui.app import KdtuiApp
from kdtui.ui.specs.form import Preview
from tests.support.world import START, FlakyCluster, Shop

NARROW, WIDE = (80, 24), (150, 40)


def key_event(key):
    return events.Key(key, "/" if key == "slash" else key_to_character(key))


@asynccontextmanager
async def as_it_really_runs(app, size):
    """Through `run_async`, as for users. Textual's `run_test` sets the event loop up in another way."""
    started = asyncio.get_running_loop().create_future()

    async def hand_over(pilot):
        started.set_result(pilot)

    running = asyncio.create_task(app.run_async(headless=True, size=size, auto_pilot=hand_over))
    await asyncio.wait([started, running], return_when=asyncio.FIRST_COMPLETED)
    try:
        with app._context():
            await started.result()._wait_for_screen()
            yield started.result()
    finally:
        app.exit()
        await running
        if app._exception:
            raise app._exception


class Scene:
    def __init__(self, *targets, demo=True, worse_cart=False, config="", clock=None, **options):
        self.now, self.cluster = START - timedelta(minutes=3), FlakyCluster()
        self.demo = Demo(clock or self._ticking, self.cluster) if demo else None
        if worse_cart:
            self.now = START
            self.demo.add_a_worse_cart()
        self.shop = Shop(self.cluster, self._ticking)
        self.shop._serial = count(10_000)
        self.now = START
        self.config = Path("config.yaml").absolute()
        if config:
            self.config.write_text(config)
        self.other = FlakyCluster()
        contexts = MemoryContexts({"demo": self.cluster, "other": self.other}, NAMESPACE)
        options = SessionOptions(
            source=FromContexts(contexts, Mode.DEMO if demo else Mode.REAL),
            targets=Targets(specs=targets),
            config=str(self.config),
            clock=clock or (lambda: START + timedelta(seconds=30)),
            **options,
        )
        self.open(KdtuiApp(options))

    def open(self, app):
        self.app = app
        self.session = app.session
        self.engine, self.workspace = self.session.engine, self.session.workspace
        self.pilot = None

    def _ticking(self):
        """No two lines get the same stamp, so their order on screen is fixed."""
        self.now += timedelta(milliseconds=10)
        return self.now

    @asynccontextmanager
    async def running(self, size=WIDE):
        async with as_it_really_runs(self.app, size) as self.pilot:
            await self.synced()
            yield self
            assert [note.message for note in self.session.events.notes if "internal error" in note.message] == []

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def synced(self):
        """Until the panes have all that the engine has, so that a key finds every row."""
        await self.engine.synced.wait()
        await self.until(lambda _: self.app.screen_stack[0].updater.trees.is_idle)
        await self.until(lambda screen: "Loading" not in screen and "connecting" not in screen.partition("\n")[0])

    async def at_rest(self):
        """Until no task is ready to run, no repaint is due, and there is no toast."""
        if self.engine.synced.is_set() and not self.session.player:
            await self.session.recaller.is_done.wait()
        self.app.clear_notifications()
        throttles = [self.app.screen_stack[0].updater.trees, self.app.screen_stack[0].updater.logs]
        throttles += [preview.throttle for preview in self.app.screen.query(Preview)]

        async def is_at_rest():
            await self.pilot.pause(0)  # Every widget has handled its messages.
            for _ in range(100):
                await asyncio.sleep(0)
                if not asyncio.get_running_loop()._ready:
                    return all(each.is_idle for each in throttles) and not self.app.screen.query("Toast")
            return False

        deadline = asyncio.get_running_loop().time() + 20
        while not await is_at_rest():
            assert asyncio.get_running_loop().time() < deadline, f"never came to rest\n{self.text}"
            await self.pilot.pause(0.01)

    async def until(self, condition):
        deadline = asyncio.get_running_loop().time() + 20
        while not (value := condition(self.text)):
            assert asyncio.get_running_loop().time() < deadline, f"never came true\n{self.text}"
            await self.pilot.pause(0.03)
        return value

    async def shows(self, *texts, but=()):
        unwanted = [but] if isinstance(but, str) else but
        await self.until(lambda screen: all(it in screen for it in texts) and not any(it in screen for it in unwanted))

    async def press(self, keys):
        await self.pilot.press(*keys.split())

    def burst(self, keys):
        """With no pause between them, as a terminal delivers keys that were typed ahead."""
        for key in keys.split():
            self.app.post_message(key_event(key))

    def resize(self, width, height):
        """As the pilot does, but with no pause after it."""
        size = self.app._driver._size = Size(width, height)
        self.app.post_message(events.Resize(size, size))

    async def type(self, text):
        await self.pilot.press(*text)

    def row_of(self, text):
        return next(index for index, line in enumerate(self.text.splitlines()) if text in line)
