import asyncio
from types import SimpleNamespace

import pytest

from kdtui.ui.widgets import throttle
from kdtui.ui.widgets.throttle import Throttle

pytestmark = pytest.mark.looptime(start=0)


async def starts_of_work(monkeypatch, seconds_of_work, allowed_at):
    """When a throttle that is woken all the time begins its first two pieces of work."""
    now = asyncio.get_running_loop().time
    monkeypatch.setattr(throttle, "time", SimpleNamespace(monotonic=now))
    starts, may_work = asyncio.Queue(), asyncio.Event()

    async def work():
        starts.put_nowait(now())
        await asyncio.sleep(seconds_of_work)
        paced.wake()

    paced = Throttle(work, period=0.5, may_work=may_work)
    paced.wake()
    running = asyncio.create_task(paced.run())
    await asyncio.sleep(allowed_at)
    may_work.set()
    found = [await starts.get(), await starts.get()]
    running.cancel()
    return found


async def test_long_work_takes_a_quarter_of_the_time(monkeypatch):
    assert await starts_of_work(monkeypatch, seconds_of_work=1, allowed_at=0) == pytest.approx([0, 4], abs=0.01)


async def test_waiting_to_be_allowed_earns_no_rest(monkeypatch):
    assert await starts_of_work(monkeypatch, seconds_of_work=0.01, allowed_at=10) == pytest.approx([10, 10.5], abs=0.01)
