"""The restarts, warnings, rollout steps and notes of a session. They outlive the objects that they are about."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from msgspec.structs import replace

from kdtui.discovery.runtime import EventBus
from kdtui.model.bounds import keep_newest
from kdtui.model.events import Acted, Crashed, Event, Hinted, Note, Restarted, Revised, Rewound, RolledOn, Warned
from kdtui.model.kubernetes.kinds import POD

Noteworthy = Crashed | Restarted | Warned | RolledOn | Revised | Hinted | Acted | Note

_MOST_OF_A_TYPE = 1000  # So that a storm of warnings cannot push out the restarts.


def key_of(event: Noteworthy) -> Hashable:
    """Events with one key are about one matter, and only the latest is kept."""
    match event:
        case Revised():
            return event.subject.ref.uid, event.revision
        case Hinted(subject=subject):
            replicas = subject.above if subject.ref.is_a(POD) else None  # They behave alike.
            return replicas or subject.ref.uid, "hint"
        case Note() | Acted():
            return event
        case Restarted():
            return event.subject.ref.uid, event.restart.container, event.restart.count
        case Crashed():  # The key of the restart that will follow it.
            return event.subject.ref.uid, event.container, event.run.number + 1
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
        kept = self._kept[Restarted if isinstance(event, Crashed) else type(event)]
        key = key_of(event)
        known = kept.get(key)
        if isinstance(event, Crashed) and isinstance(known, Crashed | Restarted):
            event = replace(
                known, last_lines=event.last_lines
            )  # Its restart says more, but may have come without them.
        kept.pop(key, None)
        kept[key] = event
        keep_newest(kept, _MOST_OF_A_TYPE)
        self.version += 1
