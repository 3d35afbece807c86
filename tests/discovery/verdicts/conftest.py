import asyncio
from typing import NamedTuple

import pytest

from kdtui.discovery.waiter import Terms, Waiter
from kdtui.model.health.wording import note_of
from kdtui.model.operations.applied import Manifest
from tests.support.world import spec


class Ending(NamedTuple):
    code: int
    seconds: int
    message: str
    notices: tuple


@pytest.fixture
def judge(world):
    async def judge(target=None):
        """The health, with the diagnosis's code or else the note. With no target, of what is watched already."""
        await (world.watch(spec(target)) if target else world.settle())
        verdict = world.status().verdict
        return verdict.health, verdict.diagnosis.code if verdict.diagnosis else note_of(verdict)

    return judge


@pytest.fixture
def begin_wait(world):
    async def begin_wait(target, applied=(), documents=(), **terms):
        """Gives the task of a wait that has had its first look."""

        async def timed():
            result = await waiter.run(applied, {"spec": [Manifest(document, "") for document in documents]})
            message = " ".join(finding.message for finding in result.findings.values())
            return Ending(result.exit_code, round(loop.time() - began), message, result.notices)

        loop = asyncio.get_running_loop()
        began = loop.time()
        waiter = Waiter(world.engine, Terms(**{"timeout": 30} | terms), lambda findings: None)
        task = asyncio.create_task(timed())
        await world.watch(spec(target) if isinstance(target, str) else target)
        return task

    return begin_wait


@pytest.fixture
def wait(begin_wait):
    async def wait(target, applied=(), **terms):
        return await (await begin_wait(target, applied, **terms))

    return wait
