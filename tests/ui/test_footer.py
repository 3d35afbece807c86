import pytest

from tests.support.boutique import LAPTOP, Boutique
from tests.support.screen import NARROW, Scene


async def footer_has(scene, *hints, but=()):
    def is_so(screen):
        footer = screen.splitlines()[-1]
        return all(hint in footer for hint in hints) and not any(hint in footer for hint in but)

    await scene.until(is_so)


@pytest.mark.parametrize("size", [NARROW, LAPTOP])
async def test_the_footer_offers_what_matters_for_the_selected_row(size):
    async with Scene().running(size) as scene:
        await scene.press("G")
        await scene.shows("Logs · worker")
        await footer_has(scene, "w why", "U roll back", "p previous run", "h history", "? help", but=["a apply"])
        await scene.press("slash w e b enter G")
        await footer_has(scene, "h history", "s shell", but=["w why", "U roll back", "p previous run"])


@pytest.mark.parametrize("readonly", [False, True])
async def test_apply_is_offered_for_manifests_unless_it_is_turned_off(readonly):
    async with Boutique(manifests=True, readonly=readonly).running(LAPTOP) as scene:
        await footer_has(scene, "h history")
        assert ("a apply" in scene.text) != readonly


@pytest.mark.parametrize("keys", ["", "l"], ids=["dashboard", "full screen"])
@pytest.mark.parametrize("size", [NARROW, LAPTOP])
@pytest.mark.parametrize("lines", [1, 100])
async def test_a_toast_never_covers_the_newest_log_line(keys, size, lines):
    scene = Boutique()
    async with scene.running(size):
        await scene.press(f"j {keys}")
        newest = "x" * 40 + " the newest"
        scene.shop.log(scene.pods["accounts"], *["earlier"] * (lines - 1), newest)
        await scene.shows(newest)
        for number in range(2):
            scene.app.notify(f"toast {number} " + "word " * 30)
        await scene.shows("toast 0", "toast 1", newest)
