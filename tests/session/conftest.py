from pathlib import Path

import pytest

from tests.support.world import a_world


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.looptime(start=0))


@pytest.fixture
async def world():
    async with a_world() as world:
        yield world


@pytest.fixture
def shop(world):
    return world.shop
