"""What all parts of an engine share: its events, its tasks, and the boundary that contains a bug."""

import asyncio
import logging
import traceback
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct, field

from kdtui.cluster.errors import ClusterError
from kdtui.cluster.protocol import Cluster, Context
from kdtui.model.bounds import keep_newest
from kdtui.model.errors import KdtuiError
from kdtui.model.events import ITSELF, Event, Note
from kdtui.model.time import Clock, Timers

log = logging.getLogger(__name__)
Listener = Callable[[Event], None]

_MOST_NOTES = 1000
_T = TypeVar("_T")


# The failure boundary: a bug in one part becomes a sentence, and the other parts go on.


class InternalError(ClusterError):
    """A bug. It is a `ClusterError`, so the part that met it fails and retries as it would after a bad answer."""

    exit_code = 1
    reason = "InternalError"


def describe_crash(doing: str, error: BaseException) -> str:
    """Names the exception and its line, and logs its trace. Its own text is left out, since it may quote a token."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = traceback.extract_tb(error.__traceback__)
    name = type(error).__name__
    log.debug("%s while %s\n%s", name, doing, "".join(frames.format()))
    where = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return f"kdtui met an internal error while {doing} ({name}{where}). --debug logs the trace."


@contextmanager
def contained(doing: str) -> Iterator[None]:
    """Turns an unexpected exception into an `InternalError`. `doing` reads like "watching pods"."""
    try:
        yield
    except KdtuiError:
        raise
    except Exception as error:
        raise InternalError(describe_crash(doing, error)) from None


class EventBus:
    """Carries events to subscribers. One that raises harms neither the sender nor the others."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._listeners: list[Listener] = []
        self._notes: dict[tuple[str, str], Note] = {}  # By context and message.

    @property
    def notes(self) -> list[Note]:
        return list(self._notes.values())

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Listeners must not block. Gives the function that ends the subscription."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def publish(self, event: Event) -> None:
        for listener in list(self._listeners):
            try:
                listener(event)
            except Exception as error:
                self.note_crash("handling an event", error)

    def note(self, context: str, feature: str, message: str, effect: str = "turned off") -> None:
        """Tells the user once, however many streams run into it."""
        if (context, message) in self._notes:
            return
        note = Note(self._clock(), context, feature, message, effect)
        self._notes[context, message] = note
        keep_newest(self._notes, _MOST_NOTES)
        self.publish(note)

    def note_crash(self, doing: str, error: BaseException) -> None:
        self.note("", ITSELF, describe_crash(doing, error), effect="internal error")


class Tasks:
    """The tasks of one engine, or of one session. They all end with it."""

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


class ClusterRuntime(Struct, frozen=True, eq=False):
    """What all parts that serve one cluster share."""

    context: Context
    cluster: Cluster
    local_clock: Clock
    timers: Timers
    tasks: Tasks
    events: EventBus
    live: asyncio.Event = field(default_factory=asyncio.Event)  # Set while the pod watches are up to date.
    caught_up: asyncio.Event = field(default_factory=asyncio.Event)  # Set while there is no backlog or half a list.

    def clock(self) -> datetime:
        """The server's time, by which every object, event and log line is stamped."""
        return self.local_clock() + self.cluster.clock_skew

    def note(self, feature: str, message: str, effect: str = "turned off") -> None:
        self.events.note(self.context.name, feature, message, effect)
