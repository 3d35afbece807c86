"""The pane of the timeline and of kdtui's own notes, newest first, and what each of its rows says."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from datetime import datetime

from msgspec import Struct
from rich.text import Text

from kdtui.model.events import Happening, Note, Scope, Sort
from kdtui.model.health.warnings import Troubles, troubles_of, without_the_pod
from kdtui.model.time import Clock
from kdtui.model.timeline import wording
from kdtui.model.timeline.entries import TimelineEntry, timeline_of, what_came_first
from kdtui.model.tree import SpecStatus
from kdtui.session.history.event_history import EventHistory
from kdtui.ui.status_styles import WORSE_STYLE
from kdtui.ui.viewer import Viewers
from kdtui.ui.widgets.keys import bindings
from kdtui.ui.widgets.row_list import RowList
from kdtui.ui.widgets.text import joined, paragraph, plain, wrap

_ROWS_PER_DETAIL_ROW = 6  # A detail gets one row for so many of the pane's.
_LEAST_HEIGHT_FOR_A_PIN = 3
_LONGEST_SHORT_NAME = 22
_STYLES = {
    Sort.ACTION: "key",
    Sort.CONFIG: "accent",
    Sort.WRITE: "accent",
    Sort.REVISION: "accent",
    Sort.ROLLOUT: "accent",
    Sort.WARNING: "progressing",
    Sort.CRASH: "failing",
    Sort.ERROR: "progressing",
    Sort.WORSE: WORSE_STYLE,
    Sort.HINT: "progressing",
}
_TOLD_BY_THE_DETAIL = (Sort.WARNING, Sort.CRASH, Sort.WORSE)
_MAY_HEAL = (Sort.WARNING, Sort.CRASH, Sort.WORSE, Sort.HINT)


class EventRow(Struct, frozen=True, gc=False):
    key: tuple[Hashable, ...]
    time: datetime
    shown: TimelineEntry | Note

    @property
    def headline(self) -> Text:
        return self._headline(is_short=False)

    @property
    def short_headline(self) -> Text:
        """It leaves the room to the detail, which has the cause."""
        return self._headline(is_short=bool(self.detail))

    def _headline(self, *, is_short: bool) -> Text:
        if isinstance(self.shown, Note):
            return plain(f"! {self.shown.feature}: {self.shown.effect}", "progressing")
        entry, told = self.shown, self.shown.told
        name = wording.name_of(told)
        if is_short and len(name) > _LONGEST_SHORT_NAME:  # Names that start alike differ at their end.
            name = f"…{name[1 - _LONGEST_SHORT_NAME :]}"
        return joined(
            plain(wording.sign_of(told) + (" you" if told.sort is Sort.ACTION else ""), _STYLES[told.sort]),
            plain(name),
            plain(f"+{entry.objects - 1}" if entry.objects > 1 else "", "muted"),
            plain("" if is_short and told.sort in _TOLD_BY_THE_DETAIL else told.summary, _STYLES[told.sort]),
            plain(f"×{entry.count:,}" if entry.count > 1 else "", "muted"),
            plain("" if is_short else wording.writer_of(told), "muted"),
            gap=" ",
        )

    @property
    def detail(self) -> str:
        return self.shown.message if isinstance(self.shown, Note) else without_the_pod(self.shown.told.detail)

    def has_healed(self, troubles: Troubles) -> bool:
        if isinstance(self.shown, Note) or self.shown.told.sort not in _MAY_HEAL:
            return False
        return not any(troubles.include(member.subject) for member in self.shown.members)


class EventsPane(RowList[EventRow]):
    BINDINGS = bindings("events")
    PLACE = "events"

    def __init__(
        self, history: EventHistory, clock: Clock, viewers: Viewers, jump: Callable[[Happening], bool]
    ) -> None:
        """`jump` shows a happening in the log, if that part of the log is there."""
        super().__init__("Restarts and events")
        self._history = history
        self._clock = clock
        self._viewers = viewers
        self._jump = jump
        self._scope = Scope()
        self._pinned: list[Text] = []
        self._shown_version = -1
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
        news = (each for each in self._history if not each.is_of_the_install)
        in_scope = [each for each in news if self._scope.covers(each.subject, each.container)]
        timeline = timeline_of(in_scope)
        rows = [EventRow((entry.key,), entry.time, entry) for entry in timeline]
        contexts = {"", *(place.context for place in self._scope.places or ())}
        rows += (EventRow((note,), note.time, note) for note in self._history.notes if note.context in contexts)
        rows.sort(key=lambda row: row.time.replace(microsecond=0))
        if self.text_filter:
            rows = [row for row in rows if self.text_filter.passes(row.headline.plain, row.detail)]
        rows.reverse()
        self._pinned = self._pin(what_came_first(timeline), rows)
        self.set_rows(rows)

    def header(self) -> list[Text]:
        return self._pinned

    def on_resize(self) -> None:
        self.rebuild()

    def _pin(self, first: TimelineEntry | None, rows: Sequence[EventRow]) -> list[Text]:
        """What came first in an incident is below its effects, so where it is out of view it gets the top line."""
        row = next((row for row in rows if row.shown is first), None)
        if not row or self.size.height < _LEAST_HEIGHT_FOR_A_PIN:
            return []
        room = self.size.height
        for above in rows:
            room -= len(self.lines_of(above))
            if room < 0:
                return [self._on_one_line(row, plain("first:", "bold"))]
            if above is row:
                break
        return []

    def _on_one_line(self, row: EventRow, *lead: Text) -> Text:
        whole, short = (
            joined(joined(*lead, self._first_line(row, headline), gap=" "), plain(row.detail, "muted"))
            for headline in (row.headline, row.short_headline)
        )
        return whole if whole.cell_len <= self.size.width else short

    def _first_line(self, row: EventRow, headline: Text) -> Text:
        headline = plain(headline.plain, "muted") if row.has_healed(self._troubles) else headline
        is_dated = isinstance(row.shown, Note) or row.shown.first.is_dated
        time = ("" if is_dated else wording.NO_LATER) + wording.clock_time(row.time, self._clock())
        return joined(plain(time, "muted"), headline, gap=" ")

    def lines_of(self, row: EventRow) -> list[Text]:
        width, height = self.size
        if height < _ROWS_PER_DETAIL_ROW:
            return [self._on_one_line(row)]
        first = self._first_line(row, row.headline)
        detail = plain(row.detail, "muted")
        if (on_one_line := joined(first, detail)).cell_len <= width:
            return [on_one_line]
        headline, *overflow = wrap(first, width)
        lines = [headline]
        for text in filter(None, [Text().join(overflow), detail]):
            lines += paragraph(plain("  "), text, width, height // _ROWS_PER_DETAIL_ROW)
        return lines

    def activate(self) -> None:
        self.action_jump()

    def action_jump(self) -> None:
        shown = self.current.shown if self.current else None
        if not (isinstance(shown, TimelineEntry) and self._jump(shown.told)):
            self.action_details()

    def action_details(self) -> None:
        if not (row := self.current):
            return
        when = f"{row.time.astimezone():%Y-%m-%d %H:%M:%S %Z}"
        if isinstance(row.shown, Note):
            title, body = "Note", row.detail.splitlines()
        else:
            entry, now = row.shown, self._clock()
            title, body = str(entry.told.subject.ref), list(_details_of(entry, now))
            when += "" if entry.first.is_dated else ", or earlier: the cluster no longer has the exact time"
            when += f". {wording.repeats_of(entry, now)}" if entry.count > 1 else ""
        self._viewers.show(title, [row.headline, plain(when, "muted"), Text(), *map(plain, body)])


def _details_of(entry: TimelineEntry, now: datetime) -> Iterator[str]:
    told = entry.told
    if told.sort is Sort.CRASH:
        yield from told.lines or ["This run's log is no longer on the node, or was not read."]
    else:
        yield from told.detail.splitlines()
        yield from ["", *told.lines] if told.lines or len(entry.members) > 1 else ()
    for member in entry.members if len(entry.members) > 1 else ():
        words = f"{wording.clock_time(member.latest, now)} {wording.name_of(member)} {member.summary}"
        if member.sort is not Sort.CRASH:
            yield f"{words}{f' ×{member.count}' if member.count > 1 else ''}: {member.detail}"
        elif member is not told:
            yield from ["", f"──── {words} ────", *member.lines]
