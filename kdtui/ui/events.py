"""The pane of restarts, warnings and notes, newest first, and what each of its rows says."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace
from rich.text import Text

from kdtui.model.events import (
    Acted,
    Crashed,
    Hinted,
    Note,
    ObjectEvent,
    Reconfigured,
    Revised,
    RolledOn,
    Scope,
    Subject,
    Warned,
    Worsened,
    container_of,
)
from kdtui.model.health.warning_groups import Troubles, WarningGroup, troubles_of, warning_groups
from kdtui.model.health.wording import WORSE, hint_words, restart_summary, short_name
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.logs.crashes import crash_words
from kdtui.model.rollouts.wording import progress_words
from kdtui.model.tree import SpecStatus
from kdtui.session.history.event_history import EventHistory, Noteworthy, key_of
from kdtui.ui.status_styles import WORSE_STYLE
from kdtui.ui.viewer import Viewers
from kdtui.ui.widgets.keys import bindings
from kdtui.ui.widgets.row_list import RowList
from kdtui.ui.widgets.text import joined, paragraph, plain, wrap

Single = Crashed | RolledOn | Revised | Reconfigured | Hinted | Worsened | Acted | Note
"""An event that has a row to itself."""

_ROWS_PER_DETAIL_ROW = 6  # A detail gets one row for so many of the pane's.


class EventRow(Struct, frozen=True):
    key: tuple[Hashable, ...]
    event: Noteworthy
    time: datetime
    headline: Text
    detail: str = ""
    warnings: Sequence[Warned] = ()  # All that the row stands for.
    earlier: Sequence["EventRow"] = ()  # The crashes that it repeats.

    def has_healed(self, troubles: Troubles) -> bool:
        subjects: list[Subject] = [warned.subject for warned in self.warnings]
        if isinstance(self.event, Crashed | Hinted | Worsened):
            subjects.append(self.event.subject)
        return bool(subjects) and not any(map(troubles.include, subjects))


def row_of(event: Single) -> EventRow:
    detail = ""
    match event:
        case Note():
            parts = [plain(f"! {event.feature}: {event.effect}", "progressing")]
            detail = event.message
        case Crashed():
            pod = name_of(event.subject.ref)
            where = pod if pod.startswith(event.container) else f"{pod}/{event.container}"
            sign = "↻" if event.restart else "✗"
            summary = restart_summary(event.restart) if event.restart else str(event.run and event.run.exit)
            parts = [plain(sign, "failing"), plain(where), plain(summary, "failing")]
            detail = crash_words(event.last_lines)
        case RolledOn(subject=subject):
            parts = [plain("»", "accent"), plain(subject.ref.name), plain(progress_words(event.progress), "accent")]
        case Revised(subject=subject):
            parts = [plain("»", "accent"), plain(subject.ref.name), plain(f"revision {event.revision}", "accent")]
            detail = event.difference.words
        case Reconfigured(subject=subject):
            parts = [plain("✎", "accent"), plain(str(subject.ref))]
            detail = event.words
        case Hinted(subject=subject):
            parts = [plain("?", "progressing"), plain(subject.ref.name)]
            detail = "; ".join(map(hint_words, event.hints))
        case Worsened(subject=subject):
            parts = [plain(WORSE, WORSE_STYLE), plain(subject.ref.name), plain("ready, but worse", WORSE_STYLE)]
            detail = event.words
        case Acted(subject=subject):
            parts = [plain("● you", "key"), plain(name_of(subject.ref))]
            detail = event.words
    return EventRow((key_of(event),), event, event.time, joined(*parts, gap=" "), detail)


def without_repeated_crashes(rows: Iterable[EventRow]) -> list[EventRow]:
    """`rows` come newest first. Of a container's crashes that ended alike, the latest stands for all."""
    latest: dict[Hashable, EventRow] = {}
    for row in rows:
        if not isinstance(row.event, Crashed):
            latest.setdefault(row.key, row)
            continue
        run = row.event.run
        exit_code = run.exit.exit_code if run and run.exit else None
        ending = (row.event.subject.ref.uid, container_of(row.event), exit_code, row.detail)
        if first := latest.get(ending):
            latest[ending] = replace(first, earlier=(*first.earlier, row))
        else:
            latest[ending] = replace(row, key=(ending,))
    return list(latest.values())


def row_of_warnings(group: WarningGroup) -> EventRow:
    warning = group.telling.warning
    others = len(group.uids) - 1
    headline = joined(
        plain("⚠", "progressing"),
        name_of(group.telling.subject.ref),
        plain(f"+{others}" if others else "", "muted"),
        plain(f"{warning.reason} ×{group.repeats}" if group.repeats > 1 else warning.reason, "progressing"),
        gap=" ",
    )
    return EventRow((group.key,), group.telling, group.warnings[0].time, headline, warning.message, group.warnings)


def name_of(ref: Ref) -> str:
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
        self._statuses: Sequence[SpecStatus] = ()
        self._troubles = Troubles()
        self.empty_text = "None so far."

    def show(self, scope: Scope, statuses: Sequence[SpecStatus]) -> None:
        if self._history.version != self._shown_version or scope != self._scope:
            self._scope = scope
            self.rebuild()
        if self.rows and statuses is not self._statuses:
            self._statuses = statuses
            if (troubles := troubles_of(statuses)) != self._troubles:
                self._troubles = troubles
                self.refresh_rows()

    def rebuild(self) -> None:
        self._shown_version = self._history.version
        events = [event for event in self._history if self._is_in_scope(event)]
        events.sort(key=lambda event: event.time, reverse=True)
        singles = (event for event in events if not isinstance(event, Warned))
        self._rows = {id(event): self._rows.get(id(event)) or row_of(event) for event in singles}
        crashed = {event.subject.ref.uid for event in events if isinstance(event, Crashed)}
        groups = warning_groups((event for event in events if isinstance(event, Warned)), crashed)
        rows = [*without_repeated_crashes(self._rows.values()), *map(row_of_warnings, groups)]
        rows.sort(key=lambda row: (row.time, type(row.event).__name__), reverse=True)
        self.set_rows([row for row in rows if self.text_filter.passes(row.headline.plain, row.detail)])

    def lines_of(self, row: EventRow) -> list[Text]:
        width, height = self.size
        headline = plain(row.headline.plain, "muted") if row.has_healed(self._troubles) else row.headline
        repeats = plain(f"×{len(row.earlier) + 1}" if row.earlier else "", "muted")
        first = joined(plain(f"{row.time.astimezone():%H:%M:%S}", "muted"), headline, repeats, gap=" ")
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
        when = plain(f"{row.time.astimezone():%Y-%m-%d %H:%M:%S %Z}", "muted")
        title = "Note" if isinstance(event, Note) else str(event.subject.ref)
        body = row.detail.splitlines()
        if isinstance(event, Crashed):
            body = list(event.last_lines) or ["The node no longer had this run's log."]
            for each in row.earlier:
                assert isinstance(each.event, Crashed)
                body += ["", f"──── {each.time.astimezone():%H:%M:%S} {each.headline} ────", *each.event.last_lines]
        elif isinstance(event, Worsened):
            body += ["", *event.example]
        elif len(row.warnings) > 1:
            body += ["", *map(_one_line, row.warnings)]
        self._viewers.show(title, [row.headline, when, Text(), *map(plain, body)])

    def _is_in_scope(self, event: Noteworthy) -> bool:
        if isinstance(event, Note):
            return not event.context or any(place.context == event.context for place in self._scope.places or ())
        return self._scope.covers(event.subject, container_of(event))


def _one_line(warned: Warned) -> str:
    when = f"{warned.time.astimezone():%H:%M:%S}"
    return f"{when} {name_of(warned.subject.ref)} {warned.warning.headline}: {warned.warning.message}"
