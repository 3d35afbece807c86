from tests.support.screen import Scene
from tests.support.world import spec

HOSTILE = '[red]x [/etc/hosts] {"ids":["a"]} \x1b]52;c;evil\x07\x1bc\x9b2J'
LITERAL = '[red]x [/etc/hosts] {"ids":["a"]}'


async def test_the_cursor_sets_the_scope_and_escape_widens_it_again():
    async with Scene().running() as scene:
        await scene.shows("ready for connections", "request served", "panic: queue")
        await scene.press("j j j j")
        await scene.shows("Logs · web", "schema is up to date", but=["ready for connections", "Deployment/worker"])
        await scene.press("tab j j right j")
        await scene.shows("/migrate · following", "schema is up to date", but="request served")
        await scene.press("escape escape")
        await scene.shows("Logs · All", "ready for connections")


async def test_the_mouse_selects_a_spec():
    async with Scene().running() as scene:
        await scene.pilot.click(offset=(6, scene.row_of("✗ worker ")))
        await scene.shows("Logs · worker", but="Deployment/web")


async def test_text_from_the_cluster_is_literal_everywhere():
    scene = Scene(spec(select=[""], name="[b]"), demo=False)
    pod = scene.shop.running("[i]pod", labels={"k": HOSTILE})
    scene.shop.warn(pod, "[u]", HOSTILE)
    scene.shop.crash(pod, HOSTILE)
    async with scene.running(size=(240, 50)):
        await scene.until(lambda screen: screen.count(LITERAL) >= 4)
        await scene.press("tab c")
        await scene.shows("Copied: [i]pod", "[b]", "[u]")
        for key, title in (("d", "details"), ("p", "previous run"), ("y", "YAML")):
            await scene.press(key)
            await scene.shows(title, "[red]x [/etc/hosts]")
            assert not {"\x1b", "\x9b", "\x07"} & set(scene.text)
            await scene.press("escape")


async def test_a_rebound_key_works_and_shows_in_the_footer_help_and_palette():
    async with Scene(config="keys: {spec.new: ctrl+n, spec.edit: n}").running() as scene:
        await scene.shows("ctrl+n new  n edit")
        await scene.press("question_mark")
        await scene.until(lambda screen: "ctrl+n" in screen and "spec.new" in screen)
        await scene.press("escape colon")
        await scene.type("new spec")
        await scene.shows("New spec  (ctrl+n)", but="Quit")
        await scene.press("enter")
        await scene.shows("New spec · saves to")


async def test_the_theme_picker_previews_and_remembers():
    async with Scene().running() as scene:
        await scene.type("Tlight")
        await scene.until(lambda _: not scene.app.current_theme.dark)
        await scene.press("escape")
        await scene.until(lambda _: scene.app.current_theme.dark)
        assert not scene.config.exists()
        await scene.type("Tlight")
        await scene.press("enter")
        assert (scene.config.read_text(), scene.app.current_theme.dark) == ("version: 1\ntheme: light\n", False)


async def test_the_log_does_not_claim_to_follow_while_the_cluster_is_away():
    async with Scene().running() as scene:
        await scene.shows("Logs · All · following")
        scene.cluster.go_offline()
        await scene.shows("Logs · All · stale")
        scene.cluster.failures = {("watch", "deployments"): scene.cluster.failures[None]}
        await scene.shows("stale since", "Logs · All · following")
