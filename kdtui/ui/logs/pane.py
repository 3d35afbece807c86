"""The log pane: it follows the newest line until the user scrolls, and then holds its place."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace
from rich.text import Text
from textual import work
from textual.selection import Selection

from kdtui.discovery.boundary import contained
from kdtui.discovery.engine import Engine
from kdtui.model.errors import KdtuiError
from kdtui.model.events import ObjectEvent, Scope, container_of
from kdtui.model.log_record import Level
from kdtui.model.logs import MESSAGE, STAMP
from kdtui.model.revisions import newest_revisions
from kdtui.model.text import counted
from kdtui.model.tree import SpecStatus
from kdtui.session.history.log_buffer import Line, Track
from kdtui.session.history.log_history import LogHistory
from kdtui.ui.logs.line_filter import LineFilter, finds
from kdtui.ui.logs.line_text import expanded, line_text
from kdtui.ui.logs.margin import LogMargin
from kdtui.ui.logs.track_filter import TrackFilter
from kdtui.ui.logs.view import LogView
from kdtui.ui.viewer import Viewers
from kdtui.ui.widgets.canvas import Painted
from kdtui.ui.widgets.keys import Keymap, bindings
from kdtui.ui.widgets.pager import Pager
from kdtui.ui.widgets.prompt import Prompt
from kdtui.ui.widgets.text_filter import TextFilter
from kdtui.ui.widgets.toasts import tell

_LEVELS = (Level.NONE, Level.INFO, Level.WARN, Level.ERROR)


class _Hold(NamedTuple):
    """Where a paused pane stands. Indexes would shift as lines come and go."""

    top: Line
    cursor: Line
    last: Line  # The newest when it paused.


class LogPane(Pager[Line]):
    BINDINGS = bindings("logs")
    PLACE = "logs"

    def __init__(
        self, history: LogHistory, engine: Engine, viewers: Viewers, keymap: Keymap, wake: Callable[[], None]
    ) -> None:
        """`wake` asks for `show` to be called soon."""
        super().__init__("Logs")
        self._history = history
        self._engine = engine
        self._viewers = viewers
        self._keymap = keymap
        self._wake = wake
        self._view = LogView(history.buffer, wake)
        self._margin = LogMargin()
        self._labelled: set[Track] = set()
        self._scope_name = "All"
        self._tracks = TrackFilter()
        self._filter = LineFilter()
        self._raw = False
        self._only_newest = False
        self._held: _Hold | None = None
        self._styled = lru_cache(maxsize=256)(line_text)
        self.empty_text = ""

    def show(self, scope: Scope, name: str, statuses: Sequence[SpecStatus]) -> None:
        if name != self._scope_name or scope.uid != self._tracks.scope.uid:
            self.cursor = None
            self.left = 0
            self._held = None
        self._scope_name = name
        self._set_tracks(TrackFilter(scope, newest_revisions(statuses) if self._only_newest else None))
        self._pull()

    def show_event(self, event: ObjectEvent) -> bool:
        """Puts the cursor where it happened. False if that part of the log is not here."""
        self._only_newest = False
        self._set_tracks(TrackFilter(self._tracks.scope))
        self._set_filter(LineFilter())
        self._pull(whole=True)
        mark = self._history.mark_of(event, container_of(event))
        if mark is None or mark.track not in self._view.tracks:
            return False
        self.centre_on(self.index_of(mark, 0))
        return True

    def text_of(self, item: Line) -> Text:
        # Long lines are few, and the cache must not keep them alive.
        return (self._styled if len(item.raw) < 2**14 else line_text)(item.raw, item.mark, structured=not self._raw)

    def margin_of(self, item: Line) -> Text:
        return self._margin.of(item)

    def original(self, item: Line) -> bytes:
        text = item.raw if self._margin.timestamps else item.raw[MESSAGE:]
        return (b"--- %s ---\n" if item.mark else b"%s\n") % text

    def matches(self, item: Line) -> bool:
        return finds(self.search, item)

    def highlighted(self) -> Sequence[TextFilter]:
        return self.search, self._filter.text_filter

    def index_of(self, item: Line, hint: int) -> int:
        return min(bisect_left(self._view.lines, item), len(self.items) - 1)

    def paint(self) -> Sequence[Painted]:
        if not self._held:
            self._margin.fit(self.size.width // 4)
        self.top = min(self.top, self.last_page) if self._held else self.last_page
        painted = super().paint()
        self.retitle()
        return painted or self.wrapped("No line passes the filter." if self._filter else self.empty_text)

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
        self._set_filter(LineFilter())
        return had

    def find(self, start: int, step: int) -> None:
        anchor = self.items[max(0, min(start, len(self.items) - 1))] if self.items else None
        if anchor and self._view.is_partial:
            self._pull(whole=True)
            start = self.index_of(anchor, start)
        super().find(start, step)

    def action_top(self) -> None:
        self._pull(whole=True)
        self.go_to(0)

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
            line = self.items[-1 if self.cursor is None else self.cursor]
            source = "/".join(filter(None, (line.track.subject.ref.name, line.track.container)))
            self._viewers.show(f"{source} · {line.raw[:STAMP].decode()}", expanded(line.raw))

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

    def _has_rows_out_of_view(self, index: int, *, above: bool) -> bool:
        return self.top > (index, 0) if above else self.top < self.page_ending(index)

    def _set_tracks(self, wanted: TrackFilter) -> None:
        if wanted != self._tracks:
            self._tracks = wanted
            self._view.choose_tracks(wanted)

    def _set_text_filter(self, text_filter: TextFilter) -> None:
        self._set_filter(replace(self._filter, text_filter=text_filter))

    def _set_filter(self, wanted: LineFilter) -> None:
        if wanted != self._filter:
            self._filter = wanted
            self._view.choose_lines(wanted or None)
        self._pull()

    def _hold(self) -> None:
        if self.cursor is None or not self.items:
            self._held = None
        else:
            last = self._held.last if self._held else self.items[-1]
            self._held = _Hold(self.items[min(self.top[0], self.cursor)], self.items[self.cursor], last)

    def _pull(self, *, whole: bool = False) -> None:
        refiltering = self._view.is_partial
        if whole:
            self._view.complete()
        else:
            self._view.pull()
        self.items = self._view.lines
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
            unseen = len(self.items) - bisect_right(self._view.lines, self._held.last)
            return f"paused, {unseen:,} new" if unseen else "paused"
        if not self._engine.logs_are_live:
            return "stale" if self.items else ""
        followed, pods = self._engine.log_coverage
        if followed < pods:
            return f"following {followed:,} of {pods:,}"
        return "following" if pods else ""

    def _modes(self) -> list[str]:
        is_at_the_top = self._held and self.cursor == 0
        evicted = sum(track.evicted for track in self._view.tracks)
        return [
            f"{self._keymap.key_for('logs.history')} loads earlier lines" if is_at_the_top else "",
            f"/{self.search.text}" if self.search else "",
            f"&{self._filter.text_filter.text}" if self._filter.text_filter else "",
            f"{self._filter.level.name.lower()} and up" if self._filter.level else "",
            "filtering…" if self._filter and self._view.is_partial else "",
            "newest revision" if self._only_newest else "",
            "raw" if self._raw else "",
            "wrap" if self.wrap else "",
            f"→{self.left}" if self.left else "",
            f"{evicted:,} older dropped" if evicted else "",
        ]
