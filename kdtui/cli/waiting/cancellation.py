"""SIGTERM and SIGINT are how a pipeline cancels a job. They end the work in order, so that the report still comes."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kdtui.discovery.interruption import Interrupted, Interruption


class Cancellation:
    def __init__(self) -> None:
        self.signal: signal.Signals | None = None
        self._cancel: Callable[[], object] = lambda: None
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._heard)

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """For the time before the event loop runs, when nothing has been sent."""
        with self._by(_raise_interrupted):
            yield

    @contextmanager
    def through(self, interruption: Interruption) -> Iterator[None]:
        """From the end of this block, a signal changes nothing: the work is over, and the report is due."""
        loop = asyncio.get_running_loop()
        with self._by(lambda: loop.call_soon_threadsafe(interruption.begin)):
            yield

    @contextmanager
    def _by(self, cancel: Callable[[], object]) -> Iterator[None]:
        self._cancel = cancel
        try:
            if self.signal:
                cancel()
            yield
        finally:
            self._cancel = lambda: None

    def _heard(self, number: int, frame: object) -> None:
        """A runner sends SIGINT and then SIGTERM. The second must not cut the report short."""
        if not self.signal:
            self.signal = signal.Signals(number)
            self._cancel()


def _raise_interrupted() -> None:
    raise Interrupted
