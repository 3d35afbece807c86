"""Ends a command's work early and in order, as when a pipeline cancels its job, so that it can still report."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from kdtui.model.errors import KdtuiError


class Interrupted(KdtuiError):
    def __init__(self) -> None:
        super().__init__("kdtui was cancelled.")


class Interruption:
    def __init__(self) -> None:
        self._began: float | None = None
        self._graces: dict[asyncio.Timeout, float] = {}

    def begin(self) -> None:
        if self._began is None:
            self._began = asyncio.get_running_loop().time()
            for timeout, grace in self._graces.items():
                timeout.reschedule(self._began + grace)

    def check(self) -> None:
        if self._began is not None:
            raise Interrupted

    @asynccontextmanager
    async def cuts_short(self, grace: float = 0) -> AsyncIterator[None]:
        """The block raises `Interrupted` if it is still waiting `grace` seconds after the interruption began."""
        timeout = asyncio.timeout_at(None if self._began is None else self._began + grace)
        try:
            async with timeout:
                self._graces[timeout] = grace
                yield
        except TimeoutError:
            if timeout.expired():
                raise Interrupted from None
            raise
        finally:
            del self._graces[timeout]
