"""The pane of restarts, warnings and notes, newest first."""

from collections.abc import Hashable
from dataclasses import dataclass

from msgspec import Struct
from rich.text import Text
from textual.message import Message

from kdtui.model.bounds import keep_newest
from kdtui.model.events import Crashed, Note, ObjectEvent, Restarted, RolledOn, Scope, Warned
from kdtui.model.wording import restart_summary, short_name
from kdtui.ui.viewer import Viewer
from kdtui.ui.widgets.keys import bindings
from kdtui.ui.widgets.row_list import RowList
from kdtui.ui.widgets.styles import joined, plain
from kdtui.ui.widgets.wrapping import paragraph, wrap

Noteworthy = Crashed | Restarted | Warned | RolledOn | Note
_MOST_OF_A_TYPE = 1000  # So that a storm of warnings cannot push out the restarts.


class EventRow(Struct, frozen=True):
    key: tuple[Hashable, ...]
    event: Noteworthy
    headline: Text
    detail: str = ""


def container_of(event: ObjectEvent) -> str:
    if isinstance(event, Restarted):
        return event.restart.container
    return event.container if isinstance(event, Crashed) else ""


def _row(event: Noteworthy) -> EventRow:
    if isinstance(event, Note):
        return EventRow((event,), event, plain(f"! {event.feature}: turned off", "progressing"), event.message)
    ref = event.subject.ref
    name = short_name(ref.name) if ref.kind == "Pod" else str(ref)
    match event:
        case Restarted() | Crashed():
            container = container_of(event)
            where = name if name.startswith(container) else f"{name}/{container}"
            # A restart takes the place of the crash that led to it.
            if isinstance(event, Restarted):
                sign, summary, count = "↻", restart_summary(event.restart), event.restart.count
            else:
                sign, summary, count = "✗", str(event.run.exit), event.run.number + 1
            headline = joined(plain(sign, "failing"), where, plain(summary, "failing"), gap=" ")
            last = next((line for line in reversed(event.last_lines) if line.strip()), "")
            return EventRow(((ref.uid, container, count),), event, headline, last)
        case Warned(warning=warning):
            headline = joined(plain("⚠", "progressing"), name, plain(warning.headline, "progressing"), gap=" ")
            return EventRow((warning.metadata.uid,), event, headline, warning.message)
    return EventRow((ref.uid,), event, joined(plain("»", "accent"), ref.name, plain(event.step, "accent"), gap=" "))


class EventsPane(RowList[EventRow]):
    BINDINGS = bindings("events")
    PLACE = "events"

    @dataclass
    class Chosen(Message):
        event: ObjectEvent

    def __init__(self) -> None:
        super().__init__("Restarts and events")
        self._kept: dict[type, dict[Hashable, Noteworthy]] = {}
        self._rows: dict[int, EventRow] = {}
        self._scope = Scope()
        self._dirty = False
        self.empty_text = "None so far."

    def add(self, event: Noteworthy) -> None:
        """A repeated warning, or a rollout's next step, replaces the one before."""
        kept, key = self._kept.setdefault(Restarted if isinstance(event, Crashed) else type(event), {}), _row(event).key
        if isinstance(event, Crashed) and key in kept:
            return
        kept.pop(key, None)
        kept[key] = event
        keep_newest(kept, _MOST_OF_A_TYPE)
        self._dirty = True

    def show(self, scope: Scope) -> None:
        if self._dirty or scope != self._scope:
            self._scope = scope
            self.rebuild()

    def rebuild(self) -> None:
        self._dirty = False
        events = [event for kept in self._kept.values() for event in kept.values() if self._covers(event)]
        events.sort(key=lambda event: (event.time, type(event).__name__), reverse=True)
        self._rows = {id(event): self._rows.get(id(event)) or _row(event) for event in events}
        self.set_rows([row for row in self._rows.values() if self.text_filter.passes(row.headline.plain, row.detail)])

    def lines_of(self, row: EventRow) -> list[Text]:
        first = joined(plain(f"{row.event.time.astimezone():%H:%M:%S}", "muted"), row.headline, gap=" ")
        detail, (width, height) = plain(row.detail, "muted"), self.size
        if (whole := joined(first, detail)).cell_len <= width or height < 6:
            return [whole]
        headline, *rest = wrap(first, width)
        lines = [headline]
        for text in filter(None, [Text().join(rest), detail]):
            lines += paragraph(plain("  "), text, width, height // 6)
        return lines

    def activate(self) -> None:
        self.action_jump()

    def action_jump(self) -> None:
        if (row := self.current) and not isinstance(row.event, Note):
            self.post_message(self.Chosen(row.event))
        else:
            self.action_details()

    def action_details(self) -> None:
        if row := self.current:
            event = row.event
            about = plain(f"{event.time.astimezone():%Y-%m-%d %H:%M:%S %Z}", "muted")
            title = "Note" if isinstance(event, Note) else str(event.subject.ref)
            body = row.detail.splitlines()
            if isinstance(event, Restarted | Crashed):
                body = list(event.last_lines) or ["The node no longer had this run's log."]
            self.app.push_screen(Viewer.of(title, [row.headline, about, Text(), *map(plain, body)]))

    def _covers(self, event: Noteworthy) -> bool:
        if isinstance(event, Note):
            return any(context == event.context for context, _ in self._scope.places or ())
        return self._scope.covers(event.subject, container_of(event))
