import pytest

from tests.support.screen import Scene
from tests.support.world import spec


@pytest.fixture
def scene():
    scene = Scene(spec(select=[""]), demo=False)
    scene.pod = scene.shop.running("pod")
    scene.log = lambda *lines: scene.shop.log(scene.pod, *lines)
    return scene
