"""The log pane: it follows the newest line until the user scrolls, and then holds its place."""

import asyncio
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace
from rich.text import Text
from textual import work
from textual.selection import Selection

from kdtui.discovery.runtime import contained
from kdtui.model.bounds import keep_newest
from kdtui.model.errors import KdtuiError
from kdtui.model.events import Happening, Scope
from kdtui.model.logs.lines import MESSAGE, MOST_ON_A_NODE, STAMP
from kdtui.model.logs.record import Level
from kdtui.model.rollouts.revisions import newest_revisions
from kdtui.model.text import counted
from kdtui.model.time import brief
from kdtui.model.tree import SpecStatus
from kdtui.session.history.log_buffer import Record, Track
from kdtui.session.options import Mode
from kdtui.session.session import Session
from kdtui.ui.logs.painting import LogMargin, line_text, record_texts, whole_record
from kdtui.ui.logs.view import LogView, RecordFilter, TrackFilter, finds
from kdtui.ui.viewer import Viewers
from kdtui.ui.widgets.canvas import Painted
from kdtui.ui.widgets.keys import Keymap, bindings
from kdtui.ui.widgets.pager import Pager
from kdtui.ui.widgets.prompt import Prompt, TextFilter
from kdtui.ui.widgets.toasts import tell

_LEVELS = (Level.NONE, Level.INFO, Level.WARN, Level.ERROR)
_MOST_REMEMBERED = 256


class _Hold(NamedTuple):
    """Where a paused pane stands. Indexes would shift as lines come and go."""

    top: Record
    cursor: Record
    last: Record  # The newest when it paused.


class LogPane(Pager[Record]):
    BINDINGS = bindings("logs")
    PLACE = "logs"

    def __init__(self, session: Session, viewers: Viewers, keymap: Keymap, wake: Callable[[], None]) -> None:
        """`wake` asks for `show` to be called soon."""
        super().__init__("Logs")
        self._history = session.log_history
        self._engine = session.engine
        self._viewers = viewers
        self._keymap = keymap
        self._wake = wake
        self._has_times = session.mode is not Mode.SAVED  # The stamps of a dump's lines only order them.
        self._view = LogView(self._history.buffer, wake)
        self._margin = LogMargin()
        self._labelled: set[Track] = set()
        self._scope_name = "All"
        self._tracks = TrackFilter()
        self._filter = RecordFilter()
        self._raw = False
        self._only_newest = False
        self._held: _Hold | None = None
        self._styled = lru_cache(maxsize=256)(line_text)
        self._folded: dict[tuple[object, ...], list[Text]] = {}
        self.empty_text = ""

    def show(self, scope: Scope, name: str, statuses: Sequence[SpecStatus]) -> None:
        if name != self._scope_name or scope.uid != self._tracks.scope.uid:
            self.cursor = None
            self.left = 0
            self._held = None
        self._scope_name = name
        self._set_tracks(TrackFilter(scope, newest_revisions(statuses) if self._only_newest else None))
        self._pull()

    def show_event(self, event: Happening) -> bool:
        """Puts the cursor where it happened. False if that part of the log is not here."""
        self._only_newest = False
        self._set_tracks(TrackFilter(self._tracks.scope))
        self._set_filter(RecordFilter())
        mark = self._history.mark_of(event)
        if mark is None or mark.track not in self._view.tracks:
            return False
        self._once_whole(lambda: self.centre_on(self.index_of(mark, 0)))
        return True

    def texts_of(self, item: Record) -> Sequence[Text]:
        if item.rest:
            return self._texts_of_several(item)
        # Long lines are few, and the cache must not keep them alive.
        return [(self._styled if len(item.raw) < 2**14 else line_text)(item.raw, item.mark, structured=not self._raw)]

    def line_count(self, item: Record) -> int:
        return len(self._texts_of_several(item)) if item.rest else 1

    def margin_of(self, item: Record) -> Text:
        return self._margin.of(item)

    def original(self, item: Record) -> bytes:
        source = self._margin.source_of(item)
        form = b"%s--- %s ---\n" if item.mark else b"%s%s\n"
        return b"".join(form % (source, raw if self._margin.timestamps else raw[MESSAGE:]) for raw in item.lines)

    def extent(self, items: Sequence[Record]) -> str:
        return counted(sum(1 + len(item.rest) for item in items), "line")

    def unsearched(self) -> str:
        return f"Not searched: {self._out_of_reach()}." if self._out_of_reach() else ""

    def matches(self, item: Record) -> bool:
        return finds(self.search, item)

    def highlighted(self) -> Sequence[TextFilter]:
        return self.search, self._filter.text_filter

    def index_of(self, item: Record, hint: int) -> int:
        return min(bisect_left(self._view.records, item), len(self.items) - 1)

    def paint(self) -> Sequence[Painted]:
        if not self._held:
            self._margin.fit(self.size.width // 4)
        self.top = min(self.top, self.last_page) if self._held else self.last_page
        painted = super().paint()
        self.retitle()
        if painted or not self._filter:
            return painted or self.wrapped(self.empty_text)
        why = "Filtering…" if self._view.is_partial else f"No line matches the filter. {self.unsearched()}"
        return self.wrapped(why)

    def retitle(self) -> None:
        self.caption("Logs", self._scope_name, self._state(), *self._modes())

    def move(self, steps: int) -> None:
        if self.cursor is None or abs(steps) > 1:
            self.scroll_rows(0 if steps == -1 else steps)  # The first step up only pauses.
        elif self._has_rows_out_of_view(self.cursor, above=steps < 0):
            self.scroll_rows(steps)
        else:
            self.go_to(self.cursor + steps)

    def scroll_rows(self, steps: int) -> None:
        is_following_at_the_end = steps > 0 and not self._held
        if not self.items or is_following_at_the_end:
            return
        top_before = self.top
        self.top = min(self.shifted(self.top, steps), self.last_page)
        last_in_view = self.shifted(self.top, self.size.height - 1)[0]
        if self.cursor is None:
            cursor = last_in_view
        elif self.top == top_before:  # The view is at an end, so the cursor moves instead.
            cursor = self.cursor + steps
        else:
            cursor = self.cursor
        self.cursor = max(self.top[0], min(cursor, last_in_view))
        self.moved()

    def moved(self) -> None:
        self._hold()
        super().moved()

    def find_first(self) -> None:
        self.find(len(self.items) - 1 if self.cursor is None else self.cursor, -1)

    def selection_updated(self, selection: Selection | None) -> None:
        if selection and self.cursor is None and self.shown:  # The text must stay under the selection.
            self.cursor = self.shown[-1]
            self._hold()
        super().selection_updated(selection)

    def clear_filter(self) -> bool:
        had = super().clear_filter() or bool(self._filter)
        self._set_filter(RecordFilter())
        return had

    def find(self, start: int, step: int) -> None:
        anchor = self.items[max(0, min(start, len(self.items) - 1))] if self.items else None
        find = super().find
        self._once_whole(lambda: find(self.index_of(anchor, start) if anchor else start, step))

    def action_top(self) -> None:
        self._once_whole(lambda: self.go_to(0))

    def action_bottom(self) -> None:
        self.cursor = None
        self.moved()

    def action_pause(self) -> None:
        if self.cursor is None:
            self.move(-1)
        else:
            self.action_bottom()

    def action_expand(self) -> None:
        if self.items:
            record = self.items[-1 if self.cursor is None else self.cursor]
            source = "/".join(filter(None, (record.track.subject.ref.name, record.track.container)))
            time = f" · {record.raw[:STAMP].decode()}" if self._has_times else ""
            self._viewers.show(source + time, whole_record(record), may_reveal=True)

    async def action_filter(self) -> None:
        await Prompt(self, "filter", self._filter.text_filter, self._set_text_filter).open()

    def action_flip(self) -> None:
        was_search = self.search
        self.search = self._filter.text_filter
        self._set_text_filter(was_search)

    def action_level(self) -> None:
        self._set_filter(replace(self._filter, level=_LEVELS[(_LEVELS.index(self._filter.level) + 1) % len(_LEVELS)]))

    def action_newest(self) -> None:
        self._only_newest = not self._only_newest
        self._wake()

    def action_raw(self) -> None:
        self._raw = not self._raw
        self.moved()

    def action_timestamps(self) -> None:
        if not self._has_times:
            tell(self, "A dump's lines have no times.")
            return
        self._margin.timestamps = not self._margin.timestamps
        self.moved()

    def action_history(self) -> None:
        self._load_history()

    @work(exclusive=True, group="history")
    async def _load_history(self) -> None:
        added = 0
        problem = ""
        for track in [track for track in self._view.tracks if track.container]:
            try:
                with contained("loading a log"):
                    added += await self._history.load_earlier(track, self._engine.inspector)
            except KdtuiError as error:
                problem = f" Not for every container: {error}"
            self._pull()
        tell(self, f"Loaded {counted(added, 'earlier line')}.{problem}")

    def _once_whole(self, act: Callable[[], None]) -> None:
        """Acts once the view has reached the oldest record. If it has, the next key already finds the effect."""
        self._pull()
        if self._view.is_partial:
            self._complete_then(act)
        else:
            act()

    @work(exclusive=True, group="completing")
    async def _complete_then(self, act: Callable[[], None]) -> None:
        while self._view.is_partial:
            await asyncio.sleep(0.001)
            self._view.pull()
        self._pull()
        act()

    def _texts_of_several(self, record: Record) -> list[Text]:
        wanted = self.highlighted()
        key = (record.serial, len(record.rest), self._raw, *(each.text for each in wanted))
        if key not in self._folded:
            self._folded[key] = record_texts(record, wanted, structured=not self._raw)
            keep_newest(self._folded, _MOST_REMEMBERED)
        return self._folded[key]

    def _out_of_reach(self) -> str:
        """What the node may have, and the pane does not."""
        followed, pods = self._engine.log_coverage
        lacks_earlier = any(map(self._history.may_lack_earlier, self._view.tracks))
        is_full = any(track.evicted and track.has_beginning for track in self._view.tracks)
        remedy = "kdtui logs -i finds" if is_full else f"{self._keymap.key_for('logs.history')} loads"
        earlier = f"earlier lines, which {remedy}" if lacks_earlier else ""
        return "; ".join(filter(None, [earlier, counted(pods - followed, "pod") if followed < pods else ""]))

    def _has_rows_out_of_view(self, index: int, *, above: bool) -> bool:
        return self.top > (index, 0) if above else self.top < self.page_ending(index)

    def _set_tracks(self, wanted: TrackFilter) -> None:
        if wanted != self._tracks:
            self._tracks = wanted
            self._view.choose_tracks(wanted)

    def _set_text_filter(self, text_filter: TextFilter) -> None:
        self._set_filter(replace(self._filter, text_filter=text_filter))

    def _set_filter(self, wanted: RecordFilter) -> None:
        if wanted != self._filter:
            self._filter = wanted
            self._view.choose_records(wanted or None)
        self._pull()

    def _hold(self) -> None:
        if self.cursor is None or not self.items:
            self._held = None
        else:
            self.cursor = min(self.cursor, len(self.items) - 1)  # The rows last painted may be of a longer log.
            last = self._held.last if self._held else self.items[-1]
            self._held = _Hold(self.items[min(self.top[0], self.cursor)], self.items[self.cursor], last)

    def _pull(self) -> None:
        refiltering = self._view.is_partial
        self._view.pull()
        self.items = self._view.records
        if self._held:
            self._return_to(self._held, refiltering=refiltering)
        if self._view.tracks is not self._labelled:
            self._labelled = self._view.tracks
            self._margin.label(self._labelled)
        if self._view.is_partial:
            self._wake()
        self.repaint()

    def _return_to(self, held: _Hold, *, refiltering: bool) -> None:
        """Under a new filter the held lines may be gone, so the nearest take their place, with the cursor in view."""
        self.cursor = max(0, self.index_of(held.cursor, 0))
        self.top = (max(0, self.index_of(held.top, 0)), 0 if refiltering else self.top[1])
        if refiltering and self.items:
            self.top = min(max(self.top, self.page_ending(self.cursor)), (self.cursor, 0))

    def _state(self) -> str:
        if self._held:
            unseen = len(self.items) - bisect_right(self._view.records, self._held.last)
            return f"paused, {unseen:,} new" if unseen else "paused"
        if not self._engine.logs_are_live:
            return "stale" if self.items else ""
        followed, pods = self._engine.log_coverage
        if lag := self._history.lag_of(self._view.tracks):
            return f"{brief(lag)} behind"
        if followed < pods:
            why = f", {MOST_ON_A_NODE} containers a node" if self._engine.crowded_nodes else ""
            return f"following {followed:,} of {pods:,}{why}"
        return "following" if pods else ""

    def _modes(self) -> list[str]:
        is_at_the_top = self._held and self.cursor == 0
        out_of_reach = self._out_of_reach() if self.search or self._filter else ""
        evicted = sum(track.evicted for track in self._view.tracks)
        return [
            f"{self._keymap.key_for('logs.history')} loads earlier lines" if is_at_the_top else "",
            self.search.label("/"),
            self._filter.text_filter.label("&"),
            f"{self._filter.level.name.lower()} and up" if self._filter.level else "",
            "filtering…" if self._filter and self._view.is_partial else "",
            f"not searched: {out_of_reach}" if out_of_reach else "",
            "newest revision" if self._only_newest else "",
            "raw" if self._raw else "",
            "wrap" if self.wrap else "",
            f"→{self.left}" if self.left else "",
            f"{evicted:,} older dropped" if evicted else "",
        ]
