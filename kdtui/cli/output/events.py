"""Events as `kdtui events` prints them: their words, and their order."""

import asyncio
from collections import deque
from collections.abc import Callable

from kdtui.model import events
from kdtui.model.events import Event, Terminated
from kdtui.model.health.containers import last_words_of
from kdtui.model.health.wording import change_words, restart_summary
from kdtui.model.kubernetes.pod import Restart
from kdtui.model.logs.crashes import crash_words
from kdtui.model.rollouts.wording import progress_words
from kdtui.model.timeline.entries import timeline_of
from kdtui.model.timeline.wording import message_of

LONGEST_HOLD = 2  # Seconds, for any event.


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
    return last_words_of(ended, event.last_lines) if ended and event.reading else ""


def _detail(event: events.ObjectEvent) -> str:
    match event:
        case events.Crashed(restart=Restart() as restart, last_lines=lines):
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
            return f"revision {event.revision}, {change_words(event.difference)}"
        case events.Reconfigured():
            return event.words
        case events.RolledOn(progress=progress):
            return progress_words(progress)
        case events.Happening():
            [entry] = timeline_of([event])
            repeats = f" ×{entry.count:,}" if entry.count > 1 else ""
            return message_of(entry) + repeats + ("" if event.is_dated else " (then, or earlier)")
    return ""


class EventOrder:
    """Holds a crash's end for a moment, until its last lines are in. Later events wait behind it, in their order."""

    def __init__(self, report: Callable[[Event], None]) -> None:
        self._report = report
        self._queue: deque[Event] = deque()
        self._held: set[asyncio.Future[tuple[str, ...]]] = set()

    def heard(self, event: Event) -> None:
        self._queue.append(event)
        if isinstance(event, Terminated) and event.reading and not event.reading.done():
            self._held.add(event.reading)
            event.reading.add_done_callback(self._release)
            asyncio.get_running_loop().call_later(LONGEST_HOLD, self._release, event.reading)
        self._report_those_ready()

    def flush(self) -> None:
        self._held.clear()
        self._report_those_ready()

    def _release(self, reading: asyncio.Future[tuple[str, ...]]) -> None:
        self._held.discard(reading)
        self._report_those_ready()

    def _report_those_ready(self) -> None:
        while self._queue and not (isinstance(self._queue[0], Terminated) and self._queue[0].reading in self._held):
            self._report(self._queue.popleft())
