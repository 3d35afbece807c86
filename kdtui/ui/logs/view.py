"""The buffer's lines that are in scope and pass the filters, merged by time.

A new scope or filter starts from the newest lines and works back a slice at a time, so no key waits for it.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable

from kdtui.session.history.log_buffer import AFTER_EVERY_STAMP, Changes, Line, LogBuffer, Track, remove_line

_SLICE = 3000
_FIRST_SLICE = 200  # Enough to fill the pane.


class LogView:
    def __init__(self, buffer: LogBuffer, wake: Callable[[], None] = lambda: None) -> None:
        """`wake` is called when there is something to `pull`."""
        self._buffer = buffer
        self._reader = buffer.open_reader(wake)
        self.lines: list[Line] = []
        self.tracks: set[Track] = set()
        self._known_tracks: set[Track] = set()
        self._tracks_version: int | None = None  # Of the buffer, when `tracks` were last chosen.
        self._admits: Callable[[Track], bool] = lambda track: True
        self._passes: Callable[[Line], bool] | None = None
        self._horizon: Line | None = None  # Lines before it have not been looked at yet.
        self._start_over()

    @property
    def is_partial(self) -> bool:
        return self._horizon is not None

    def choose_tracks(self, admits: Callable[[Track], bool]) -> None:
        self._admits = admits
        self._tracks_version = None

    def choose_lines(self, passes: Callable[[Line], bool] | None) -> None:
        self._passes = passes
        self._start_over()

    def pull(self) -> None:
        """Catches up with the buffer, and goes one slice further back."""
        changes = self._reader.take_changes()
        self._drop_evicted(changes)
        if self._tracks_version != self._buffer.tracks_version:
            self._choose_tracks_again()
        tracks, horizon = self.tracks, self._horizon
        self._merge(line for line in changes.added if line.track in tracks and (horizon is None or line >= horizon))
        for line in changes.retracted:
            remove_line(self.lines, line)
        if horizon:
            self._merge(self._slice_before(horizon))

    def complete(self) -> None:
        self.pull()
        while self.is_partial:
            self.pull()

    def _drop_evicted(self, changes: Changes) -> None:
        if changes.last_evicted:
            end = bisect_right(self.lines, max(changes.last_evicted.values()))
            self.lines[:end] = changes.survivors(self.lines[:end])

    def _choose_tracks_again(self) -> None:
        self._tracks_version = self._buffer.tracks_version
        existing = set(self._buffer.tracks.values())
        before, self.tracks = self.tracks, set(filter(self._admits, existing))
        # A new track's lines are all just added, and a dropped track's all evicted. Other changes reach into history.
        if (before ^ self.tracks) & self._known_tracks & existing:
            self._start_over()
        self._known_tracks = existing

    def _start_over(self) -> None:
        any_track = next(iter(self._buffer.tracks.values()), None)
        self.lines = []
        self._horizon = Line(AFTER_EVERY_STAMP, 0, b"", any_track) if any_track else None

    def _slice_before(self, horizon: Line) -> list[Line]:
        """Moves the horizon back, and gives the lines that it passes."""
        size = _SLICE if self.lines or self._passes else _FIRST_SLICE
        self._horizon, lines = self._reach_back(horizon, size)
        if len(lines) > 2 * size:  # Many tracks run side by side, so each gives fewer.
            self._horizon, lines = self._reach_back(horizon, max(1, size * size // len(lines)))
        return lines

    def _reach_back(self, horizon: Line, depth: int) -> tuple[Line | None, list[Line]]:
        """The horizon at which the busiest track gives `depth` lines, and the lines of all tracks after it."""
        ends = [(track.lines, bisect_left(track.lines, horizon)) for track in self.tracks]
        new_horizon = max((lines[end - depth] for lines, end in ends if end > depth), default=None)
        passed: list[Line] = []
        for lines, end in ends:
            passed += lines[bisect_left(lines, new_horizon) if new_horizon else 0 : end]
        return new_horizon, passed

    def _merge(self, lines: Iterable[Line]) -> None:
        """Only the stretch that they overlap is sorted again."""
        new = sorted(filter(self._passes, lines) if self._passes else lines)
        if new:
            start = bisect_left(self.lines, new[0])
            end = bisect_left(self.lines, new[-1])
            self.lines[start:end] = sorted(self.lines[start:end] + new) if start < end else new
