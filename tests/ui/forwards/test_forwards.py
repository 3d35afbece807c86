import socket

import pytest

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


@pytest.mark.parametrize("renaming", ["", "end 2"], ids=["same name", "another name"])
async def test_a_saved_forward_keeps_its_local_port_and_its_connections(renaming):
    async with Scene(spec("deploy/web")).running() as scene:
        await scene.type("jF:http")
        await scene.press("enter")
        await scene.shows("→ web-")
        port = scene.engine.forwards.statuses[0].port
        with socket.create_connection(("127.0.0.1", port)):
            await scene.shows("Forwards · ×1")
            await scene.press("e")
            await scene.shows("Edit spec", f"{port}:http")
            await scene.press(f"{renaming} enter")
            await scene.shows("Specs")
            await scene.at_rest()
            [running] = scene.engine.forwards.statuses
            assert (running.port, running.connections, running.error) == (port, 1, "")
        assert f'forwards: ["{port}:http"]' in scene.config.read_text()
        await scene.press("x")
        await scene.shows(but="Forwards")


async def test_another_spec_that_declares_the_same_ports_does_not_take_a_forward_over():
    async with Scene().running() as scene:
        await scene.type("jjjjF:http")
        await scene.press("enter")
        await scene.shows("→ web-")
        port = scene.engine.forwards.statuses[0].port
        scene.config.write_text(f'specs: [{{name: other, watches: sts/db, forwards: ["{port}:http"]}}]')
        await scene.until(lambda _: len(scene.engine.forwards.statuses) == 2)
        assert [(each.spec, each.port) for each in scene.engine.forwards.statuses] == [("web", port), ("other", 0)]
