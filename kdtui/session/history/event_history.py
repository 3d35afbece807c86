"""The restarts, warnings, rollout steps and notes of a session. They outlive the objects that they are about."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from kdtui.discovery.runtime import EventBus
from kdtui.model.bounds import keep_newest
from kdtui.model.events import (
    Acted,
    Crashed,
    Event,
    Hinted,
    Note,
    Reconfigured,
    Revised,
    Rewound,
    RolledOn,
    Warned,
    Worsened,
)
from kdtui.model.kubernetes.kinds import POD

Noteworthy = Crashed | Warned | RolledOn | Revised | Reconfigured | Hinted | Worsened | Acted | Note

_MOST_OF_A_TYPE = 1000  # So that a storm of warnings cannot push out the restarts.


def key_of(event: Noteworthy) -> Hashable:
    """Events with one key are about one thing, and only the latest is kept."""
    match event:
        case Revised():
            return event.subject.ref.uid, event.revision
        case Worsened():
            return event.subject.ref.uid, event.revision, "worse"
        case Reconfigured():
            return event.subject.ref.identity, event.time, event.edit is None
        case Hinted(subject=subject):
            replicas = subject.above if subject.ref.is_a(POD) else None  # They behave alike.
            return replicas or subject.ref.uid, "hint"
        case Note() | Acted():
            return event
        case Crashed():  # A crash and the restart that follows it are one event.
            restarts = event.restart.count if event.restart else event.run and event.run.number + 1
            return event.subject.ref.uid, event.container, restarts
        case Warned():
            return event.warning.metadata.uid
        case RolledOn():
            return event.subject.ref.uid


class EventHistory:
    def __init__(self, events: EventBus) -> None:
        self._kept: dict[type, dict[Hashable, Noteworthy]] = defaultdict(dict)
        self.version = 0  # Rises with each change.
        events.subscribe(self._heard)

    def __iter__(self) -> Iterator[Noteworthy]:
        return (event for kept in self._kept.values() for event in kept.values())

    def _heard(self, event: Event) -> None:
        if isinstance(event, Rewound):
            self._kept.clear()
            self.version += 1
        if not isinstance(event, Noteworthy):
            return
        kept = self._kept[type(event)]
        key = key_of(event)
        kept.pop(key, None)
        kept[key] = event
        keep_newest(kept, _MOST_OF_A_TYPE)
        self.version += 1
