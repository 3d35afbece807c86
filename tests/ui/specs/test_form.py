import threading
from pathlib import Path

import pytest

from kdtui.config.manifests import sources
from kdtui.config.saved.store import ConfigStore
from tests.support.screen import Scene
from tests.support.world import spec

SAVED = "specs:\n  - name: front  # mine\n    watches: deploy/web\n"


async def test_editing_an_automatic_spec_saves_it():
    async with Scene().running() as scene:
        await scene.press("G e enter")
        await scene.until(lambda _: scene.config.exists())
        entry = "  - name: worker\n    context: demo\n    namespace: shop\n    watches: [deployment/worker]\n"
        expected = f"version: 1\nspecs:\n{entry}"
        assert scene.config.read_text() == expected
        await scene.synced()
        assert [status.name for status in scene.engine.statuses()] == ["worker", "db", "report", "search", "web"]


async def test_editing_a_spec_from_the_command_line_saves_it_in_its_place():
    async with Scene(spec(select="app=web", name="app=web")).running() as scene:
        await scene.press("j e end ctrl+u")
        await scene.type("front")
        await scene.press("enter")
        await scene.shows("✓ front", but="app=web")
        assert [str(it) for it in ConfigStore(scene.config).specs["front"].selectors] == ["app=web"]


async def test_duplicate_delete_and_undo():
    async with Scene(config=SAVED).running() as scene:
        await scene.press("j c enter")
        await scene.shows("✓ front-copy")
        await scene.press("D")
        await scene.shows(but="✓ front-copy")
        await scene.press("u")
        await scene.shows("✓ front-copy")
        await scene.press("u u")
        await scene.shows("nothing to undo")
        assert scene.config.read_text() == SAVED


@pytest.mark.parametrize(
    ("line", "typed", "completed"),
    [
        (1, "cronjob/ datab", "cronjob/ database/"),
        (1, "deploy/wo", "deploy/worker"),
        (2, "tier", "tier=front"),
        (6, "ot", "other"),
        (10, "pro", "proxy"),
    ],
)
async def test_the_form_completes_from_the_cluster(line, typed, completed):
    async with Scene().running() as scene:
        await scene.press("n" + " down" * line + " end ctrl+u")
        await scene.type(typed)
        await scene.until(lambda screen: completed in screen.splitlines()[2 + line])
        await scene.press("right")
        assert scene.app.focused.value == completed


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.chmod(0o444), "read-only"),
        (lambda path: path.write_text(SAVED + "    disabled: true\n"), "has been changed"),
    ],
)
async def test_a_refused_save_says_why_and_keeps_what_was_typed(spoil, words):
    async with Scene(config=SAVED).running(size=(240, 40)) as scene:
        await scene.press("j e end")
        await scene.type("-typed")
        spoil(scene.config)
        scene.workspace.reload_config()
        on_disk = scene.config.read_text()
        await scene.press("enter")
        await scene.shows(words, "front-typed")
        assert scene.config.read_text() == on_disk


async def test_a_broken_config_is_named_until_it_is_mended():
    async with Scene(config=SAVED).running(size=(240, 40)) as scene:
        for text, broken in ((SAVED.replace("watches", "wathces"), True), (SAVED, False)):
            scene.config.write_text(text)
            scene.workspace.reload_config()
            await scene.until(
                lambda screen, broken=broken: ("did you mean watches?" in screen) is broken and "✓ front" in screen
            )


async def test_manifests_are_read_off_the_loop_and_only_once_their_line_is_left(monkeypatch):
    def files_at(path):
        looks.append((path.name, threading.current_thread() is threading.main_thread()))
        return real(path)

    looks, real = [], sources.files_at
    Path("k8s").mkdir()
    Path("k8s/web.yaml").write_text("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}")
    async with Scene().running() as scene:
        monkeypatch.setattr(sources, "files_at", files_at)
        await scene.press("n a down down down down")
        await scene.type(str(Path("k8s").absolute()))
        await scene.at_rest()
        assert {name for name, _ in looks} <= {"config.yaml", "kdtui.yaml", "themes"}
        await scene.press("down")
        await scene.shows("Preview · 2 pods")
        await scene.press("enter")
        await scene.shows("Logs · a · following", "Deployment/web")
        assert {look for look in looks if look[0] not in ("config.yaml", "kdtui.yaml", "themes")} == {("k8s", False)}


async def test_saving_refuses_manifests_that_do_not_load():
    async with Scene().running(size=(240, 40)) as scene:
        scene.burst("n a down down down down n o enter")
        await scene.shows("Cannot read", "No such file")
        assert not scene.config.exists()


async def test_the_preview_shares_the_session_s_watches_and_waits_for_a_whole_namespace():
    scene = Scene()
    scene.shop.namespace = "payments"
    scene.shop.deployment(pods=3)
    async with scene.running():
        await scene.shows("request served")
        before = scene.cluster.requests.copy()
        scene.burst("n down d e p l o y slash w e b")
        await scene.shows("Preview · 2 pods")
        assert (scene.cluster.requests - before)["watch", "pods"] == 0
        scene.burst("down down down down end ctrl+u p a y m e n t s")
        await scene.shows("Preview · 3 pods")
        made = scene.cluster.requests - before
        assert (made["watch", "pods"], made["list", "namespaces"]) == (1, 1)
        await scene.press("escape")
        await scene.until(lambda _: scene.cluster.open["pods"] == 1)


async def test_an_outside_change_is_merged_into_the_form():
    async with Scene(config=SAVED).running() as scene:
        await scene.press("j e end")
        await scene.type("-typed")
        scene.config.write_text(theirs := SAVED.replace("deploy/web", "sts/db"))
        await scene.press("enter")
        await scene.shows("merged in here", "sts/db")
        await scene.press("enter")
        await scene.shows("✓ front-typed")
        assert scene.config.read_text().split() == theirs.replace("front", "front-typed").split()
