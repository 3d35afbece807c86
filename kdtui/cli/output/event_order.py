"""Holds a crash's end for a moment, until its last lines are in. Later events wait behind it, to keep their order."""

import asyncio
from collections import deque
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.events import Crashed, Event, Terminated

LONGEST_HOLD = 2  # Seconds, for any event.

_RunKey = tuple[str, str, int]  # A pod's UID, a container, and the number of its run.


class _Held(Struct):
    event: Event
    timer: asyncio.TimerHandle | None = None  # While it waits for lines of its own.


class EventOrder:
    def __init__(self, report: Callable[[Event], None]) -> None:
        self._report = report
        self._queue: deque[_Held] = deque()
        self._lacking_lines: dict[_RunKey, _Held] = {}

    def heard(self, event: Event) -> None:
        if isinstance(event, Crashed):
            self._release((event.subject.ref.uid, event.container, event.run.number), event.last_lines)
            return
        held = _Held(event)
        self._queue.append(held)
        if isinstance(event, Terminated) and event.is_crash and (run := event.termination.run):
            key = (event.subject.ref.uid, event.termination.container, run.number)
            self._release(key)  # A node can start its count over.
            held.timer = asyncio.get_running_loop().call_later(LONGEST_HOLD, self._release, key)
            self._lacking_lines[key] = held
        self._report_those_ready()

    def flush(self) -> None:
        for key in list(self._lacking_lines):
            self._release(key)

    def _release(self, key: _RunKey, last_lines: tuple[str, ...] = ()) -> None:
        held = self._lacking_lines.pop(key, None)
        if held and held.timer:
            held.timer.cancel()
            held.timer = None
            held.event = replace(held.event, last_lines=last_lines)
            self._report_those_ready()

    def _report_those_ready(self) -> None:
        while self._queue and not self._queue[0].timer:
            self._report(self._queue.popleft().event)
