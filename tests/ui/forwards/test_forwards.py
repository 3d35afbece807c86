import socket

from tests.support.screen import Scene
from tests.support.world import Shop, spec


async def test_after_a_switch_of_context_a_forward_says_where_it_leads_and_can_be_stopped():
    scene = Scene()
    Shop(scene.other, scene.shop.clock).deployment("web")
    async with scene.running():
        await scene.type("jjjjF:http")
        await scene.press("enter")
        await scene.shows("→ web-", but="in demo")
        await scene.press("C down enter")
        await scene.shows("other · shop", "web-1-0", "in demo · shop")
        assert [forward.pod[:8] for forward in scene.engine.forwards.statuses] == ["web-kfvc"]
        await scene.press("g F")
        await scene.until(lambda screen: any("Stop web" in it and "in demo · shop" in it for it in screen.splitlines()))
        await scene.press("enter")
        await scene.shows(but="Forwards")
        assert scene.engine.forwards.statuses == []


async def test_a_key_starts_and_stops_a_forward():
    async with Scene(spec("deploy/web")).running() as scene:
        await scene.type("F:http")
        await scene.press("enter")
        await scene.shows("Forwards", "→ web-")
        with socket.create_connection(("127.0.0.1", scene.engine.forwards.statuses[0].port)):
            await scene.shows("Forwards · ×1")
        await scene.type("FStop")
        await scene.press("enter")
        await scene.shows(but="Forwards")
        assert scene.engine.forwards.statuses == []


async def test_saving_a_spec_keeps_the_forward_that_was_started_by_hand():
    async with Scene(spec("deploy/web")).running() as scene:
        await scene.type("jF:9000")
        await scene.press("enter")
        await scene.shows("→ web-")
        await scene.press("e")
        await scene.shows("Edit spec", ":9000")
        await scene.press("enter")
        await scene.shows("Specs")
        assert 'forwards: [":9000"]' in scene.config.read_text()
