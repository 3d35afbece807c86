"""The happenings and notes of a session. They outlive the objects that they are about."""

from collections import defaultdict
from collections.abc import Iterator

from kdtui.discovery.runtime import EventBus
from kdtui.model.bounds import keep_newest
from kdtui.model.events import Event, Happening, Note, Rewound, Sort
from kdtui.model.timeline.entries import latest_changes
from kdtui.model.timeline.happenings import happening_of, joined

_MOST_OF_A_SORT = 1000  # So that a storm of warnings cannot push out the crashes.


class EventHistory:
    def __init__(self, events: EventBus) -> None:
        self._kept: dict[Sort, dict[str, Happening]] = defaultdict(dict)
        self._notes: dict[tuple[str, str], Note] = {}  # By context and message.
        self._latest_changes: dict[str, Happening] | None = None
        self.version = 0  # Rises with each change.
        events.subscribe(self._heard)

    def __iter__(self) -> Iterator[Happening]:
        return (happening for kept in self._kept.values() for happening in kept.values())

    @property
    def notes(self) -> list[Note]:
        return list(self._notes.values())

    @property
    def latest_changes(self) -> dict[str, Happening]:
        """By the UID of each object that a change concerns. It is the same object until there is another change."""
        if self._latest_changes is None:
            self._latest_changes = latest_changes(self)
        return self._latest_changes

    def _heard(self, event: Event) -> None:
        if isinstance(event, Rewound):
            self._kept.clear()
            self._notes.clear()
            self._latest_changes = None
        elif isinstance(event, Note):
            self._notes[event.context, event.message] = event
            keep_newest(self._notes, _MOST_OF_A_SORT)
        elif happening := happening_of(event):
            self._keep(happening)
        else:
            return
        self.version += 1

    def _keep(self, happening: Happening) -> None:
        kept = self._kept[happening.sort]
        earlier = kept.pop(happening.key, None)
        kept[happening.key] = joined(earlier, happening) if earlier else happening
        keep_newest(kept, _MOST_OF_A_SORT)
        if happening.is_a_change:
            self._latest_changes = None
