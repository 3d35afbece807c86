"""Repaints soon after a change, never often, and not at all while nothing changes."""

import time
from collections.abc import Callable

from textual.message_pump import MessagePump

_LEAST_PAUSE = 0.05
_IDLE_SHARE = 3  # After slow work the pause is this many times as long, which leaves time for keys.


class Pacer:
    def __init__(self, owner: MessagePump, work: Callable[[], None]) -> None:
        self._owner, self._work = owner, work
        self._due = False
        self._earliest = 0.0

    def wake(self) -> None:
        if not self._due and self._owner.is_running:
            self._due = True
            self._owner.set_timer(max(0.001, self._earliest - time.monotonic()), self._run)

    def _run(self) -> None:
        self._due, start = False, time.monotonic()
        self._earliest = start + _LEAST_PAUSE
        self._work()
        self._earliest = start + max(_LEAST_PAUSE, (time.monotonic() - start) * _IDLE_SHARE)
