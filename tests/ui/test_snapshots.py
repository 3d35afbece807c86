"""Pictures of keyboard journeys. After `make test ARGS=--snapshot-update`, look at each one that changed."""

import asyncio

import pytest

from kdtui.config.settings.themes import load_themes
from tests.support.boutique import LAPTOP, Boutique
from tests.support.screen import NARROW, WIDE, Scene
from tests.ui.test_replay import replaying

AVAILABLE = {"type": "Available", "status": "True"}
OPENED = ("exits 2: panic", "search:1: manifest", "worker ended", "✗ worker-")

# Each step: its keys, and what the screen shows once it has taken effect.
LOOKING = {
    "launch": ("", *OPENED),
    "spec": ("j j j j", "Logs · web · following", "request served"),
    "container": ("tab j j right j j", "/proxy · following", "No lines yet"),
    "details": ("d", "Related objects", "✓ Service/web", "Containers"),
    "unhealthy": ("escape escape escape z", "Unhealthy pods", "Logs · All · following", "worker ended"),
    "previous-run": ("tab G p", "previous run", "panic: queue"),
    "logs": ("escape escape z l t slash q u e u e enter", "paused", "/queue", "ready for"),
    "help": ("question_mark", "logs.expand"),
    "palette": ("escape colon", "Expand the record  (enter)"),
}
ACTING = {
    "why": ("G w", "Why · worker", "changed since revision 1", "goroutine 1"),
    "history": ("escape h", "current", "worked"),
    "compare": ("enter", "revision 1 → 2", "QUEUE_HOST"),
    "question": ("escape escape U", "Roll back Deployment/worker?", "any other key cancels"),
}
ERRORS = {
    "marked": ("j", "! Deployment/cart", "5xx 0% →", "cart:1.4.0 → 1.5.0", "Logs · cart", "HTTP/1.1"),
    "counted": ("tab e", "Errors · cart", "hung up"),
}
EDITING = {
    "create": ("n f r o n t tab d e p l o y slash w", "deploy/web  deploy/worker", "There is no Deployment/w "),
    "mistype": ("right tab t i e r equals_sign equals_sign equals_sign", "is invalid", "Preview · 2 pods"),
    "correct": ("backspace backspace f right", "tier=front", "Put ; between", "Preview · 2 pods"),
    "save": ("enter", "✓ front", "Logs · front · following", "request served"),
    "disable": ("x", "○ front", "✓ web", "x enables it", "Logs · front ─"),
    "undo": ("u", "✓ front", "front · following", "Deployment/web", "request served"),
}


@pytest.fixture
def picture(snap_compare):
    def compare(scene, size, journey):
        async def run_before(pilot):
            scene.pilot = pilot
            await journey()
            await scene.at_rest()

        return snap_compare(scene.app, terminal_size=size, run_before=run_before)

    return compare


async def walk(scene, steps, last, opened=OPENED):
    await scene.synced()
    await scene.shows(*opened)
    for name, (keys, *texts) in steps.items():
        await scene.press(keys)
        await scene.shows(*texts)
        if name == last:
            return


@pytest.mark.parametrize("size", [NARROW, WIDE], ids=["narrow", "wide"])
@pytest.mark.parametrize("step", LOOKING)
def test_looking_around(picture, step, size):
    scene = Scene()
    assert picture(scene, size, lambda: walk(scene, LOOKING, step))


@pytest.mark.parametrize(
    ("size", "theme", "keys", "last_to_come"),
    [
        pytest.param(NARROW, "dark", "", "×3  Failed", id="narrow"),
        pytest.param(LAPTOP, "light", "", "95% of its memory limit", id="laptop"),
        pytest.param(NARROW, "light", "W", "10.244.0.12", id="table-narrow"),
        pytest.param(WIDE, "dark", "W", "121Mi  95%", id="table-wide"),
    ],
)
def test_twelve_services(picture, size, theme, keys, last_to_come):
    scene = Boutique(manifests=True, config=f"theme: {theme}")
    scene.ship_a_bad_image("shipping")
    if size != NARROW:
        scene.measure(cart="121Mi")

    async def journey():
        await scene.synced()
        await scene.shows("since revision 1", "shipping is listening")
        await scene.press(keys)
        await scene.shows(last_to_come)
        if scene.cluster.samples:
            await scene.until(lambda screen: all("Mi" in line for line in screen.splitlines() if "Running" in line))

    assert picture(scene, size, journey)


@pytest.mark.parametrize("step", ACTING)
def test_undoing_a_bad_deploy(picture, step):
    scene = Scene()
    assert picture(scene, NARROW, lambda: walk(scene, ACTING, step))


@pytest.mark.parametrize("size", [NARROW, WIDE], ids=["narrow", "wide"])
@pytest.mark.parametrize("step", ERRORS)
def test_a_revision_that_is_worse(picture, step, size):
    scene = Scene(worse_cart=True)
    assert picture(scene, size, lambda: walk(scene, ERRORS, step, opened=("✗2 !1",)))


@pytest.mark.parametrize("step", EDITING)
def test_editing_a_spec(picture, step):
    scene = Scene()
    assert picture(scene, NARROW, lambda: walk(scene, EDITING, step))


@pytest.mark.parametrize("theme", [*load_themes()[0], "NO_COLOR"])
def test_themes(picture, theme, monkeypatch):
    if theme == "NO_COLOR":
        monkeypatch.setenv(theme, "1")
    scene = Scene(config=f"theme: {theme}" * (theme != "NO_COLOR"))
    assert picture(scene, (110, 32), lambda: walk(scene, LOOKING, "launch"))


either_extreme = pytest.mark.parametrize(("size", "theme"), [(NARROW, "dark"), (WIDE, "light")], ids=["narrow", "wide"])


@either_extreme
def test_stale(picture, size, theme):
    async def journey():
        await walk(scene, LOOKING, "launch")
        scene.cluster.go_offline()
        await scene.shows("stale since", "cluster is unreachable", "All · stale")

    scene = Scene(config=f"theme: {theme}")
    assert picture(scene, size, journey)


@either_extreme
def test_replay(picture, size, theme):
    scene = replaying(at="10s", config=f"theme: {theme}")
    assert picture(scene, size, lambda: scene.shows("✗ Deployment/pay", "since revision 1", "serving"))


@either_extreme
def test_empty(picture, size, theme):
    scene = Scene(demo=False, config=f"theme: {theme}")
    assert picture(scene, size, lambda: scene.shows("no workloads", "● live"))


@either_extreme
def test_loading(picture, size, theme):
    scene = Scene(config=f"theme: {theme}")
    scene.cluster.page = lambda query, token: asyncio.Event().wait()
    assert picture(scene, size, lambda: scene.shows("Loading", "connecting"))


@either_extreme
def test_crowded(picture, size, theme):
    scene = Scene(demo=False, config=f"theme: {theme}")
    for index in range(60):
        deployment, replica_set, *pods = scene.shop.deployment(f"payments-gateway-europe-{index:02}", pods=3)
        broken = index % 25 == 1
        status = dict.fromkeys(("replicas", "updatedReplicas", "fullyLabeledReplicas"), 3)
        status |= dict.fromkeys(("readyReplicas", "availableReplicas"), 2 if broken else 3)
        for owner in (deployment, replica_set):
            scene.shop.update(owner, spec={"replicas": 3}, status=status | {"conditions": [AVAILABLE]})
        if broken:
            scene.shop.crash(pods[0], "FATAL the ledger at ledger.internal:5432 refused the connection")
    whole = ("✗3 177/180", "exits 3: FAT", "51-1-0 ── ✗", "following 50 of 180")
    assert picture(scene, size, lambda: scene.shows(*whole, but="exits 3 "))
