"""Waits on conditions. The limits are generous: they end a broken test, and time nothing."""

import asyncio
import time


def until(condition, seconds=90, explain=lambda: ""):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"never came true\n{explain()}"
        time.sleep(0.05)
    return value


async def eventually(condition, seconds=60):
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    while not (value := condition()):
        assert loop.time() < deadline, "never came true"
        await asyncio.sleep(0.02)
    return value
