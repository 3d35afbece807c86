"""Events as `kdtui events` prints them: their words, and their order."""

import asyncio
from collections import deque
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model import events
from kdtui.model.events import Crashed, Event, Terminated
from kdtui.model.health.containers import last_words_of
from kdtui.model.health.wording import restart_summary
from kdtui.model.logs.crashes import crash_words

LONGEST_HOLD = 2  # Seconds, for any event.

_RunKey = tuple[str, str, int]  # A pod's UID, a container, and the number of its run.


def describe(event: events.Event, *, with_namespace: bool = False) -> str:
    if isinstance(event, events.Connection):
        return f"{event.context} is stale: {event.problem}" if event.problem else f"{event.context} is live"
    if not isinstance(event, events.ObjectEvent):
        return ""
    ref = event.subject.ref
    where = f"{ref.namespace} " if with_namespace and ref.namespace else ""
    return f"{where}{ref}  {_detail(event)}"


def headline_of_end(event: events.Terminated) -> str:
    """Empty unless it is a crash."""
    ended = event.termination.exit
    return last_words_of(ended, event.last_lines) if ended and event.is_crash else ""


def _detail(event: events.ObjectEvent) -> str:
    match event:
        case events.Restarted(restart=restart, last_lines=lines):
            headline = crash_words(lines)
            return f"{restart.container}: {restart_summary(restart)}" + (f": {headline}" if headline else "")
        case events.Terminated(termination=termination):
            headline = headline_of_end(event)
            ending = f"{termination.container}: {termination.exit or 'gone with its pod'}"
            return f"{ending}: {headline}" if headline else ending
        case events.StatusChanged(status=status):
            return f"{event.pod_status or status.state}: {status.message}"
        case events.Warned(warning=warning):
            return f"{warning.headline}: {warning.message}"
        case events.Revised():
            return f"revision {event.revision}, {event.difference}"
        case events.RolledOn(step=step):
            return step
    return ""


# Holds a crash's end for a moment, until its last lines are in. Later events wait behind it, to keep their order.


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
