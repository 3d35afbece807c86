from datetime import timedelta

from tests.support.screen import Scene
from tests.support.world import START, spec


async def test_an_age_moves_on_with_no_event():
    now = START + timedelta(seconds=30)
    scene = Scene(spec(select=[""]), demo=False, clock=lambda: now)
    scene.shop.running("pod")
    async with scene.running():
        await scene.shows(" 30s")
        for seconds, age in ((34, " 34s"), (100, " 100s"), (190, " 3m"), (250, " 4m")):
            now = START + timedelta(seconds=seconds)
            scene.app.screen.updater.show_time_passing()
            await scene.shows(age)
