"""The tasks of one engine, or of one session. They all end with it."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from kdtui.discovery.event_bus import EventBus

_T = TypeVar("_T")


class Tasks:
    def __init__(self, events: EventBus) -> None:
        self._events = events
        self._required = asyncio.TaskGroup()
        self._optional: set[asyncio.Task[Any]] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._required = asyncio.TaskGroup()
        try:
            async with self._required:
                yield
        finally:
            while self._optional:  # One that ends may start another.
                for task in self._optional:
                    task.cancel()
                await asyncio.wait(self._optional)

    def require(self, work: Coroutine[Any, Any, _T]) -> asyncio.Task[_T]:
        """For work without which nothing on screen would be true. Its crash ends the engine."""
        return self._required.create_task(work)

    def spawn(self, work: Coroutine[Any, Any, _T], doing: str) -> asyncio.Task[_T]:
        """For all other work. Its crash becomes a note, in which `doing` reads like "forwarding a port"."""
        task = asyncio.create_task(work, name=doing)
        self._optional.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._optional.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._events.note_crash(task.get_name(), error)
