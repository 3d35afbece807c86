"""The log pane: it follows the newest line until the user scrolls, and then holds its place."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

from rich.text import Text
from textual import work
from textual.selection import Selection

from kdtui.model.errors import KdtuiError
from kdtui.model.events import ObjectEvent, RolledOn, Scope, Warned
from kdtui.model.logs import MESSAGE, STAMP, LogBatch, Mark, stamp_of, stamped, time_of
from kdtui.model.record import Level
from kdtui.model.text import counted, printable
from kdtui.model.tree import SpecStatus
from kdtui.model.wording import short_name
from kdtui.model.workload import newest_revisions
from kdtui.ui.canvas import Painted
from kdtui.ui.footer import ask
from kdtui.ui.host import host_of, tell
from kdtui.ui.keys import bindings, key_for
from kdtui.ui.log_buffer import Line, LogBuffer, Track
from kdtui.ui.log_filter import LineFilter, finds
from kdtui.ui.log_text import expanded, line_text
from kdtui.ui.log_view import LogView
from kdtui.ui.look import joined, plain, pod_style
from kdtui.ui.pager import Pager
from kdtui.ui.sieve import Sieve
from kdtui.ui.viewer import Viewer

_LEVELS = (Level.NONE, Level.INFO, Level.WARN, Level.ERROR)
_MOST_FOLDED = 2000


class LogPane(Pager[Line]):
    BINDINGS = bindings("logs")
    PLACE = "logs"

    def __init__(self, wake: Callable[[], None]) -> None:
        """`wake` asks for `show` to be called soon."""
        super().__init__("Logs")
        self._wake = wake
        self._buffer = LogBuffer()
        self._view = LogView(self._buffer)
        self._scope, self._scope_name = Scope(), "All"
        self._filter = LineFilter()
        self._newest: frozenset[str] | None = None
        self._raw = self._timestamps = False
        self._held: tuple[Line, Line, Line] | None = None  # The top line, the cursor's, and the last when it paused.
        self._folded: dict[str, Line] = {}
        self._labels: dict[Track, str] = {}
        self._label_width = 0
        self._styled = lru_cache(maxsize=256)(line_text)
        self.empty_text = ""

    async def receive(self, batch: LogBatch) -> None:
        self._buffer.add(batch)
        self._wake()

    def annotate(self, event: Warned | RolledOn) -> None:
        """A warning that repeats moves down to its latest time, with its count."""
        if isinstance(event, RolledOn):
            self._buffer.add(LogBatch(event.subject, "", [stamped(event.time, event.step)], Mark.ROLLOUT))
            return
        warning, key = event.warning, event.warning.metadata.uid
        if earlier := self._folded.pop(key, None):
            self._view.retract(earlier)
        text = f"{warning.headline}: {warning.message}"
        [self._folded[key]] = self._buffer.add(LogBatch(event.subject, "", [stamped(event.time, text)], Mark.WARNING))
        if len(self._folded) > _MOST_FOLDED:
            del self._folded[next(iter(self._folded))]

    def show(self, scope: Scope, name: str, statuses: Sequence[SpecStatus]) -> None:
        newest = None if self._newest is None else newest_revisions(statuses)
        if (scope, newest) != (self._scope, self._newest):
            if name != self._scope_name or scope.uid != self._scope.uid:
                self.cursor, self._held, self.left = None, None, 0
            self._scope, self._newest = scope, newest
            self._view.choose_tracks(self._admits)
        self._scope_name = name
        self._pull()

    def show_event(self, event: ObjectEvent, container: str) -> bool:
        """Put the cursor where it happened. False if that part of the log is not here."""
        self._newest = None
        self._view.choose_tracks(self._admits)
        self._set_filter(LineFilter())
        self._pull(whole=True)
        track = self._buffer.tracks.get((event.subject.context, event.subject.ref.uid, container))
        marks = (line for line in (track.lines if track and track in self._view.tracks else ()) if line.mark)
        second = stamp_of(event.time)[:19]
        if found := next((line for line in marks if line.raw >= second), None):
            self.centre_on(self.index_of(found, 0))
        return found is not None

    def text_of(self, item: Line) -> Text:
        # Long lines are few, and the cache must not keep them alive.
        return (self._styled if len(item.raw) < 2**14 else line_text)(item.raw, item.mark, structured=not self._raw)

    def margin_of(self, item: Line) -> Text:
        label, width = self._labels.get(item.track, ""), self._label_width
        label = label.ljust(width) if len(label) <= width else f"…{label[len(label) - width + 1 :]}"
        time = f"{time_of(item.raw).astimezone():%H:%M:%S.%f}"[:-3] + " " if self._timestamps else ""
        return joined(
            plain(time, "muted"), plain(label and f"{label} ", pod_style(item.track.subject.ref.name)), gap=""
        )

    def original(self, item: Line) -> bytes:
        text = item.raw if self._timestamps else item.raw[MESSAGE:]
        return (b"--- %s ---\n" if item.mark else b"%s\n") % text

    def matches(self, item: Line) -> bool:
        return finds(self.search, item)

    def highlighted(self) -> Sequence[Sieve]:
        return self.search, self._filter.sieve

    def index_of(self, item: Line, hint: int) -> int:
        return min(bisect_left(self._view.lines, item), len(self.items) - 1)

    def paint(self) -> Sequence[Painted]:
        if not self._held:
            self._label_width = min(max(map(len, self._labels.values()), default=0), self.size.width // 4)
        self.top = min(self.top, self.last_page) if self._held else self.last_page
        painted = super().paint()
        self.caption(*self._modes())
        return painted or self.wrapped("No line passes the filter." if self._filter else self.empty_text)

    def move(self, steps: int) -> None:
        if self.cursor is None or abs(steps) > 1:
            self.scroll_rows(0 if steps == -1 else steps)  # The first step up only pauses.
        elif self.top > (self.cursor, 0) if steps < 0 else self.top < self.page_ending(self.cursor):
            self.scroll_rows(steps)  # Part of a wrapped line is still to be read.
        else:
            self.go_to(self.cursor + steps)

    def scroll_rows(self, steps: int) -> None:
        if self.items and (steps <= 0 or self._held):
            before, self.top = self.top, min(self.shifted(self.top, steps), self.last_page)
            last = self.shifted(self.top, self.size.height - 1)[0]
            cursor = last if self.cursor is None else self.cursor + steps * (self.top == before)
            self.cursor = max(self.top[0], min(cursor, last))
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
            self.app.push_screen(Viewer.of(f"{source} · {line.raw[:STAMP].decode()}", expanded(line.raw)))

    async def action_filter(self) -> None:
        await ask(
            self, "filter", self._filter.sieve, lambda sieve: self._set_filter(replace(self._filter, sieve=sieve))
        )

    def action_flip(self) -> None:
        self.search, sieve = self._filter.sieve, self.search
        self._set_filter(replace(self._filter, sieve=sieve))

    def action_level(self) -> None:
        self._set_filter(replace(self._filter, level=_LEVELS[(_LEVELS.index(self._filter.level) + 1) % len(_LEVELS)]))

    def action_newest(self) -> None:
        self._newest = frozenset() if self._newest is None else None
        self._view.choose_tracks(self._admits)
        self._wake()

    def action_raw(self) -> None:
        self._raw = not self._raw
        self.moved()

    def action_timestamps(self) -> None:
        self._timestamps = not self._timestamps
        self.moved()

    def action_history(self) -> None:
        self._load_history()

    @work(exclusive=True, group="history")
    async def _load_history(self) -> None:
        added, problem = 0, ""
        for track in [track for track in self._view.tracks if track.container]:
            try:
                inspector = await host_of(self).engine.inspect(track.subject.context)
                history = await inspector.log(track.subject.ref, track.container)
            except KdtuiError as error:
                problem = f" Not for every container: {error}"
            else:
                self._pull()
                added += self._buffer.add_earlier(track, history)
                self._pull()
        tell(self, f"Loaded {counted(added, 'earlier line')}.{problem}")

    def _admits(self, track: Track) -> bool:
        subject, newest = track.subject, self._newest
        current = (
            newest is None
            or subject.ref.kind != "Pod"
            or subject.ref.uid in newest
            or not newest.isdisjoint(subject.above)
        )
        return current and self._scope.covers(subject, track.container)

    def _set_filter(self, wanted: LineFilter) -> None:
        if wanted != self._filter:
            self._filter = wanted
            self._view.choose_lines(wanted or None)
        self._pull()

    def _hold(self) -> None:
        if self.cursor is None or not self.items:
            self._held = None
        else:
            last = self._held[2] if self._held else self.items[-1]
            self._held = self.items[min(self.top[0], self.cursor)], self.items[self.cursor], last

    def _pull(self, *, whole: bool = False) -> None:
        tracks, refiltering = self._view.tracks, self._view.is_partial
        if whole:
            self._view.complete()
        else:
            self._view.pull()
        self.items = self._view.lines
        if self._held:
            top, self.cursor = (max(0, self.index_of(line, 0)) for line in self._held[:2])
            self.top = top, self.top[1] * (not refiltering)
            if refiltering and self.items:
                self.top = min(max(self.top, self.page_ending(self.cursor)), (self.cursor, 0))
        if self._view.tracks is not tracks:
            self._labels = _labels(self._view.tracks)
        if self._view.is_partial:
            self._wake()
        self.repaint()

    def _modes(self) -> list[str]:
        followed, pods = host_of(self).engine.log_coverage
        following = f"following {followed:,} of {pods:,}" if followed < pods else "following"
        unseen = len(self.items) - bisect_right(self._view.lines, self._held[2]) if self._held else 0
        evicted = sum(track.evicted for track in self._view.tracks)
        return [
            f"Logs · {self._scope_name}",
            following if self._held is None else f"paused{f', {unseen:,} new' if unseen else ''}",
            f"{key_for('logs.history', host_of(self).keymap)} loads earlier lines"
            if self._held and self.cursor == 0
            else "",
            f"/{self.search.text}" if self.search else "",
            f"&{self._filter.sieve.text}" if self._filter.sieve else "",
            f"{self._filter.level.name.lower()} and up" if self._filter.level else "",
            "filtering…" * (self._view.is_partial and bool(self._filter)),
            "newest revision" * (self._newest is not None),
            "raw" * self._raw,
            "wrap" * self.wrap,
            f"→{self.left}" if self.left else "",
            f"{evicted:,} older dropped" if evicted else "",
        ]


def _labels(tracks: set[Track]) -> dict[Track, str]:
    """No more of each name than tells it from the others in view."""
    containers = Counter(track.subject.ref.uid for track in tracks if track.container)
    several = len({track.subject.ref.uid for track in tracks}) > 1

    def label(track: Track) -> str:
        ref = track.subject.ref
        return "/".join(filter(None, (short_name(ref.name) * several, track.container * (containers[ref.uid] > 1))))

    return {track: printable(label(track)) for track in tracks}
