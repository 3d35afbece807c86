import pytest

from tests.discovery.neighbours.conftest import deploy, service
from tests.discovery.verdicts.conftest import begin_wait
from tests.support.served import Served

__all__ = ["begin_wait", "deploy", "service"]


@pytest.fixture
async def served(shop):
    async with Served(shop).running() as served:
        yield served
