import pytest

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
        scene.workspace.reload()
        on_disk = scene.config.read_text()
        await scene.press("enter")
        await scene.shows(words, "front-typed")
        assert scene.config.read_text() == on_disk


async def test_a_broken_config_is_named_until_it_is_mended():
    async with Scene(config=SAVED).running(size=(240, 40)) as scene:
        for text, broken in ((SAVED.replace("watches", "wathces"), True), (SAVED, False)):
            scene.config.write_text(text)
            scene.workspace.reload()
            await scene.until(
                lambda screen, broken=broken: ("did you mean watches?" in screen) is broken and "✓ front" in screen
            )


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
