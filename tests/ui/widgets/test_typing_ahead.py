"""Keys that arrive together, as over a slow link or from a paste, act in their order."""

from pathlib import Path

import pytest

from kdtui.model.kubernetes.objects import Place
from tests.support.screen import Scene
from tests.support.world import spec


@pytest.mark.parametrize(("keys", "theme"), [("T enter j", "dark"), ("T l i g x backspace h t enter j", "light")])
async def test_the_theme_picker_takes_its_choice_and_the_next_key_goes_to_the_dashboard(keys, theme):
    async with Scene().running() as scene:
        scene.burst(keys)
        await scene.shows("Logs · db")
        assert scene.config.read_text() == f"version: 1\ntheme: {theme}\n"


@pytest.mark.parametrize(
    ("keys", "place"), [("C down enter j", Place("other", "shop")), ("N j o b s enter j k", Place("demo", "jobs"))]
)
async def test_the_pickers_of_place_take_their_choice(keys, place):
    async with Scene().running() as scene:
        scene.burst(keys)
        await scene.shows(f"{place.context} · {place.namespace}", "no workloads")
        assert scene.engine.places == [place]


async def test_the_forward_picker_takes_its_choice():
    async with Scene(spec("deploy/web")).running() as scene:
        scene.burst("F colon h t t p enter j")
        await scene.shows("→ web-", "Logs · spec")


async def test_an_action_from_the_palette_comes_before_the_keys_after_it():
    async with Scene().running() as scene:
        scene.burst("colon n e w space s p e c enter x y z")
        await scene.until(lambda screen: "New spec · saves to" in screen and "xyz" in screen)


async def test_a_prompt_keeps_what_was_typed_and_the_next_key_moves_the_cursor():
    async with Scene().running() as scene:
        scene.burst("slash w x backspace o enter j")
        await scene.shows("Specs · /wo", "Logs · worker")


async def test_a_key_after_saving_acts_on_the_spec_that_was_saved():
    async with Scene(config="specs: [{name: front, watches: deploy/web}]").running() as scene:
        scene.burst("j c enter x")
        await scene.shows("○ front-copy", "✓ front ")


async def test_a_key_after_saving_is_no_part_of_a_spec_whose_manifests_must_be_read():
    Path("app.yaml").write_text("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}")
    async with Scene(config=f"specs: [{{name: front, manifests: {Path('app.yaml').absolute()}}}]").running() as scene:
        scene.burst("j c enter x")
        await scene.shows("○ front-copy ", "✓ front ")
