import pytest

from kdtui.model.health.alerts import Alerts
from tests.support.world import a_world, spec, virtual_clock

pytestmark = pytest.mark.looptime


class Watcher:
    def __init__(self, world):
        self.world, self.alerts = world, Alerts()
        self.pod = world.shop.running("pod")

    async def hears(self, seconds):
        heard = []
        for _ in range(seconds // 3):
            await self.world.settle(3)
            heard += self.alerts.look(self.world.engine.statuses(), virtual_clock(), is_loading=False)
        return heard

    def break_it(self):
        self.world.shop.wait(self.pod, "CreateContainerConfigError", message="no such key")


@pytest.mark.parametrize(("seconds_well", "is_news"), [(60, False), (330, True)])
async def test_a_failure_is_told_once_and_a_relapse_only_after_a_while(seconds_well, is_news):
    async with a_world() as world:
        watcher = Watcher(world)
        await world.watch(spec("pod/pod"))
        watcher.break_it()
        assert len(await watcher.hears(330)) == 1
        world.shop.start(watcher.pod)
        assert await watcher.hears(seconds_well) == []
        watcher.break_it()
        assert bool(await watcher.hears(9)) == is_news


async def test_what_fails_only_for_a_moment_is_no_news():
    async with a_world() as world:
        watcher = Watcher(world)
        await world.watch(spec("pod/pod"))
        watcher.break_it()
        heard = await watcher.hears(6)
        world.shop.start(watcher.pod)
        assert heard + await watcher.hears(30) == []
