"""A seeded monkey: keys, clicks, drags and resizes with no pause between them, while the cluster changes."""

import asyncio
import random
import time
from pathlib import Path

import pytest
from textual import events
from textual.widgets._toast import ToastRack

from kdtui.config.settings.actions import ACTIONS
from kdtui.model.time import system_clock
from kdtui.ui.dashboard import Dashboard
from kdtui.ui.widgets.toasts import tell
from tests.support.screen import Scene, key_event
from tests.support.seeds import SEEDS

BOUND = sorted({key for action in ACTIONS for key in action.keys.split(",")} - {"q"})
KEYS = [*BOUND, *["enter", "escape"] * 10, *["tab", "j", "down"] * 4, "backspace", "ctrl+u", "left_parenthesis", "é"]
TEXTS = ["deploy/web", "app=web", ":80", "shop", "other", "[b]", "app.yaml", "two\nlines", ""]
SIZES = [(150, 40), (80, 24), (130, 30), (40, 10), (80, 4), (12, 4), (4, 24), (2, 8), (1, 1), (300, 90)]
CONFIG = "specs: [{name: front, watches: deploy/web, forwards: [':http']}, {name: app, manifests: app.yaml}]"


def gesture(rng, size):
    """What a terminal would send for one."""
    spot = {"x": rng.randrange(size.width), "y": rng.randrange(size.height), "delta_x": 0, "delta_y": 0}
    mouse = {"widget": None, "button": 1, "shift": False, "meta": False, "ctrl": False, **spot}
    match rng.choices(["key", "click", "drag", "wheel", "paste"], [80, 8, 8, 4, 3])[0]:
        case "click":
            return [events.MouseDown(**mouse), events.MouseUp(**mouse)] * rng.randint(1, 2)
        case "drag":
            there = mouse | {"x": rng.randrange(size.width), "y": rng.randrange(size.height)}
            return [events.MouseDown(**mouse), events.MouseMove(**there), events.MouseUp(**there), key_event("c")]
        case "wheel":
            return [rng.choice([events.MouseScrollUp, events.MouseScrollDown])(**mouse | {"button": 0})]
        case "paste":
            return [events.Paste(rng.choice(TEXTS))]
    return [key_event(rng.choice(KEYS))]


@pytest.mark.parametrize("seed", SEEDS)
async def test_no_burst_of_input_crashes_the_dashboard_or_locks_it(seed, monkeypatch):
    monkeypatch.setattr(Dashboard, "action_quit", lambda _: None)  # The palette and the footer offer it.
    rng = random.Random(seed)
    Path("app.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}")
    async with Scene(config=CONFIG, clock=system_clock).running() as scene:
        story = asyncio.create_task(scene.demo.play())
        for _ in range(10):
            for _ in range(25):
                for event in gesture(rng, scene.app.size):
                    scene.app.post_message(event)
                if rng.random() < 0.03:
                    scene.resize(*rng.choice(SIZES))
            rng.choice([scene.cluster.go_offline, *[scene.cluster.go_online] * 3])()
            await scene.pilot.pause(0)
        story.cancel()

        scene.resize(150, 40)
        scene.burst("escape " * 12 + "question_mark")
        await scene.shows("Keys", "Filter; a leading")


async def test_a_click_on_what_has_just_been_removed_is_dropped():
    async with Scene().running() as scene:
        scene.app.notify("a toast")
        await scene.shows("a toast")
        toast = scene.app.screen.query_one("Toast")
        x, y = toast.content_region.offset
        with scene.app.batch_update():  # The layout stays as it was.
            await toast.remove()
            await scene.app.on_event(events.MouseDown(None, x, y, 0, 0, 1, shift=False, meta=False, ctrl=False))
        await scene.press("j")
        await scene.shows("Logs · db")


async def test_a_toast_whose_time_ends_as_it_is_put_on_screen_locks_nothing(monkeypatch):
    mount_all = ToastRack.mount_all

    def mount_late(rack, toasts):
        monkeypatch.setattr("textual.notifications.time", lambda: time.time() + 60)
        mounting.set()
        return mount_all(rack, toasts)

    mounting = asyncio.Event()
    monkeypatch.setattr(ToastRack, "mount_all", mount_late)
    async with Scene().running() as scene:
        tell(scene.app, "a toast")
        await mounting.wait()
        await scene.until(lambda _: not scene.app.screen.query("Toast"))
        await scene.press("j")
        await scene.shows("Logs · db")


@pytest.mark.parametrize("size", [(150, 40), (80, 4)])
async def test_a_drag_from_the_log_to_anywhere_can_be_copied(size):
    async with Scene().running() as scene:
        await scene.shows("request served")
        await scene.press("l")
        scene.resize(*size)
        await scene.at_rest()
        scene.app.notify("a toast")
        for y in range(size[1]):
            for kind, row in ((events.MouseDown, size[1] // 2), (events.MouseMove, y), (events.MouseUp, y)):
                x = 5 if kind is events.MouseDown else size[0] - 10
                await scene.app.on_event(kind(None, x, row, 0, 0, 1, shift=False, meta=False, ctrl=False))
            await scene.press("c")
        assert scene.app.clipboard
