"""The pane of restarts, warnings and notes, newest first."""

from collections.abc import Callable, Hashable

from msgspec import Struct
from rich.text import Text

from kdtui.model.events import (
    Acted,
    Crashed,
    Hinted,
    Note,
    ObjectEvent,
    Restarted,
    Revised,
    RolledOn,
    Scope,
    Warned,
    container_of,
)
from kdtui.model.objects import Ref
from kdtui.model.records.summary import crash_words
from kdtui.model.wording import restart_summary, short_name
from kdtui.session.history.event_history import EventHistory, Noteworthy, key_of
from kdtui.ui.viewer import Viewers
from kdtui.ui.widgets.keys import bindings
from kdtui.ui.widgets.row_list import RowList
from kdtui.ui.widgets.styles import joined, plain
from kdtui.ui.widgets.wrapping import paragraph, wrap

_ROWS_PER_DETAIL_ROW = 6  # A detail gets one row for so many of the pane's.


class EventRow(Struct, frozen=True):
    event: Noteworthy
    headline: Text
    detail: str = ""

    @property
    def key(self) -> tuple[Hashable, ...]:
        return (key_of(self.event),)


def _row(event: Noteworthy) -> EventRow:
    match event:
        case Note():
            return EventRow(event, plain(f"! {event.feature}: {event.effect}", "progressing"), event.message)
        case Restarted():
            return _crash_row(event, "↻", restart_summary(event.restart))
        case Crashed():
            return _crash_row(event, "✗", str(event.run.exit))
        case Warned(warning=warning):
            name = _name(event.subject.ref)
            headline = joined(plain("⚠", "progressing"), name, plain(warning.headline, "progressing"), gap=" ")
            return EventRow(event, headline, warning.message)
    return _change_row(event)


def _change_row(event: RolledOn | Revised | Hinted | Acted) -> EventRow:
    name = event.subject.ref.name
    match event:
        case RolledOn(step=step):
            return EventRow(event, joined(plain("»", "accent"), name, plain(step, "accent"), gap=" "))
        case Revised():
            headline = joined(plain("»", "accent"), name, plain(f"revision {event.revision}", "accent"), gap=" ")
            return EventRow(event, headline, event.difference.words)
        case Hinted(hint=hint):
            return EventRow(event, joined(plain("?", "progressing"), name, gap=" "), hint)
        case Acted(words=words):
            return EventRow(event, joined(plain("● you", "key"), _name(event.subject.ref), gap=" "), words)


def _crash_row(event: Restarted | Crashed, sign: str, summary: str) -> EventRow:
    pod = _name(event.subject.ref)
    container = container_of(event)
    where = pod if pod.startswith(container) else f"{pod}/{container}"
    last_words = crash_words(event.last_lines)
    return EventRow(event, joined(plain(sign, "failing"), where, plain(summary, "failing"), gap=" "), last_words)


def _name(ref: Ref) -> str:
    return short_name(ref.name) if ref.kind == "Pod" else str(ref)


class EventsPane(RowList[EventRow]):
    BINDINGS = bindings("events")
    PLACE = "events"

    def __init__(self, history: EventHistory, viewers: Viewers, jump: Callable[[ObjectEvent], bool]) -> None:
        """`jump` shows an event in the log, if that part of the log is there."""
        super().__init__("Restarts and events")
        self._history = history
        self._viewers = viewers
        self._jump = jump
        self._scope = Scope()
        self._shown_version = -1
        self._rows: dict[int, EventRow] = {}  # By the event's identity.
        self.empty_text = "None so far."

    def show(self, scope: Scope) -> None:
        if self._history.version != self._shown_version or scope != self._scope:
            self._scope = scope
            self.rebuild()

    def rebuild(self) -> None:
        self._shown_version = self._history.version
        events = [event for event in self._history if self._is_in_scope(event)]
        events.sort(key=lambda event: (event.time, type(event).__name__), reverse=True)
        self._rows = {id(event): self._rows.get(id(event)) or _row(event) for event in events}
        self.set_rows([row for row in self._rows.values() if self.text_filter.passes(row.headline.plain, row.detail)])

    def lines_of(self, row: EventRow) -> list[Text]:
        width, height = self.size
        first = joined(plain(f"{row.event.time.astimezone():%H:%M:%S}", "muted"), row.headline, gap=" ")
        detail = plain(row.detail, "muted")
        on_one_line = joined(first, detail)
        if on_one_line.cell_len <= width or height < _ROWS_PER_DETAIL_ROW:
            return [on_one_line]
        headline, *overflow = wrap(first, width)
        lines = [headline]
        for text in filter(None, [Text().join(overflow), detail]):
            lines += paragraph(plain("  "), text, width, height // _ROWS_PER_DETAIL_ROW)
        return lines

    def activate(self) -> None:
        self.action_jump()

    def action_jump(self) -> None:
        event = self.current.event if self.current else None
        if not (isinstance(event, ObjectEvent) and self._jump(event)):
            self.action_details()

    def action_details(self) -> None:
        if not (row := self.current):
            return
        event = row.event
        when = plain(f"{event.time.astimezone():%Y-%m-%d %H:%M:%S %Z}", "muted")
        title = "Note" if isinstance(event, Note) else str(event.subject.ref)
        body = row.detail.splitlines()
        if isinstance(event, Restarted | Crashed):
            body = list(event.last_lines) or ["The node no longer had this run's log."]
        self._viewers.show(title, [row.headline, when, Text(), *map(plain, body)])

    def _is_in_scope(self, event: Noteworthy) -> bool:
        if isinstance(event, Note):
            return not event.context or any(place.context == event.context for place in self._scope.places or ())
        return self._scope.covers(event.subject, container_of(event))
