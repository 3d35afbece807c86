"""Carries events to subscribers. One that raises harms neither the sender nor the others."""

from collections.abc import Callable

from kdtui.discovery.boundary import describe_crash
from kdtui.model.bounds import keep_newest
from kdtui.model.events import ITSELF, Event, Note
from kdtui.model.time import Clock

Listener = Callable[[Event], None]

_MOST_NOTES = 1000


class EventBus:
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
