"""The buffer's lines that are in scope and pass the filters, merged by time.

A new scope or filter starts from the newest lines and works back a slice at a time, so no key waits for it.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable

from kdtui.session.history.log_buffer import Line, LogBuffer, Track

_SLICE = 3000
_FIRST_SLICE = 200  # Enough to fill the pane.


class LogView:
    def __init__(self, buffer: LogBuffer) -> None:
        self._buffer = buffer
        self.lines: list[Line] = []
        self.tracks: set[Track] = set()
        self._known: set[Track] = set()
        self._admits: Callable[[Track], bool] = lambda track: True
        self._passes: Callable[[Line], bool] | None = None
        self._regroupings = -1
        self._horizon: Line | None = None  # Lines before it have not been looked at yet.

    @property
    def is_partial(self) -> bool:
        return self._horizon is not None

    def choose_tracks(self, admits: Callable[[Track], bool]) -> None:
        self._admits, self._regroupings = admits, -1

    def choose_lines(self, passes: Callable[[Line], bool] | None) -> None:
        self._passes = passes
        self._start_over()

    def retract(self, line: Line) -> None:
        self._buffer.retract(line)
        if (index := bisect_left(self.lines, line)) < len(self.lines) and self.lines[index] is line:
            del self.lines[index]

    def pull(self) -> None:
        """Catch up with the buffer, and go one slice further back."""
        fresh, evicted = self._buffer.take_news()
        if evicted:
            end = bisect_right(self.lines, evicted)
            self.lines[:end] = [line for line in self.lines[:end] if line.serial >= line.track.floor]
        if self._regroupings != self._buffer.regroupings:
            self._regroup()
        tracks, horizon = self.tracks, self._horizon
        self._take(line for line in fresh if line.track in tracks and (horizon is None or line >= horizon))
        if horizon:
            self._take(self._slice_before(horizon))

    def complete(self) -> None:
        self.pull()
        while self.is_partial:
            self.pull()

    def _regroup(self) -> None:
        self._regroupings, existing = self._buffer.regroupings, set(self._buffer.tracks.values())
        before, self.tracks = self.tracks, set(filter(self._admits, existing))
        # A new track's lines are all fresh, and a dropped track's all evicted. Other changes reach into history.
        if (before ^ self.tracks) & self._known & existing:
            self._start_over()
        self._known = existing

    def _start_over(self) -> None:
        track = next(iter(self._buffer.tracks.values()), None)
        self.lines, self._horizon = [], Line(b"~", 0, b"", track) if track else None  # After every stamp.

    def _slice_before(self, horizon: Line) -> list[Line]:
        ends = [(track.lines, bisect_left(track.lines, horizon)) for track in self.tracks]

        def reaching_back(depth: int) -> list[list[Line]]:
            self._horizon = new = max((lines[end - depth] for lines, end in ends if end > depth), default=None)
            return [lines[bisect_left(lines, new) if new else 0 : end] for lines, end in ends]

        size = _SLICE if self.lines or self._passes else _FIRST_SLICE
        pieces = reaching_back(size)
        if (found := sum(map(len, pieces))) > 2 * size:  # Many tracks run side by side.
            pieces = reaching_back(max(1, size * size // found))
        return [line for piece in pieces for line in piece]

    def _take(self, lines: Iterable[Line]) -> None:
        """Only the stretch that they overlap is sorted again."""
        if new := sorted(filter(self._passes, lines) if self._passes else lines):
            start, end = bisect_left(self.lines, new[0]), bisect_left(self.lines, new[-1])
            self.lines[start:end] = sorted(self.lines[start:end] + new) if start < end else new
