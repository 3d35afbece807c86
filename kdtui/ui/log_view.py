"""The buffer's lines that are in scope and pass the filters, merged by time."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import chain

from kdtui.ui.log_buffer import Line, LogBuffer, Track

_FILTERED_PER_TURN = 3000


class LogView:
    def __init__(self, buffer: LogBuffer) -> None:
        self._buffer = buffer
        self.lines: list[Line] = []
        self.tracks: set[Track] = set()
        self.backlog: list[Line] = []  # Not yet put to the filter. The newest go first, a slice at a time.
        self._admits: Callable[[Track], bool] = lambda track: True
        self._passes: Callable[[Line], bool] | None = None
        self._evictions, self._regroupings = 0, -1

    def choose_tracks(self, admits: Callable[[Track], bool]) -> None:
        self._admits, self._regroupings = admits, -1

    def choose_lines(self, passes: Callable[[Line], bool] | None) -> None:
        self._passes, self._regroupings = passes, -1
        self.tracks, self.lines, self.backlog = set(), [], []

    def retract(self, line: Line) -> None:
        self._buffer.retract(line)
        for lines in (self.lines, self.backlog):
            if (index := bisect_left(lines, line)) < len(lines) and lines[index] is line:
                del lines[index]

    def pull(self) -> None:
        """Catch up with the buffer."""
        buffer = self._buffer
        if self._evictions != buffer.evictions:
            self._evictions, self._regroupings = buffer.evictions, -1
            self._keep(lambda lines: [line for line in lines if line.serial >= line.track.floor])
        fresh, buffer.fresh = buffer.fresh, []
        before, joined = self.tracks, set[Track]()
        if self._regroupings != buffer.regroupings:
            self._regroupings = buffer.regroupings
            self.tracks = tracks = set(filter(self._admits, buffer.tracks.values()))
            joined = tracks - before
            if before - tracks:
                self._keep(lambda lines: [line for line in lines if line.track in tracks])
        staying = before & self.tracks
        arrived = [line for line in fresh if line.track in staying]
        new = sorted(chain(arrived, *(track.lines for track in joined)))
        if self._passes:
            _merge(self.backlog, new)
            new = list(filter(self._passes, self.backlog[-_FILTERED_PER_TURN:]))
            del self.backlog[-_FILTERED_PER_TURN:]
        _merge(self.lines, new)

    def _keep(self, kept: Callable[[list[Line]], list[Line]]) -> None:
        self.lines, self.backlog = kept(self.lines), kept(self.backlog)


def _merge(lines: list[Line], new: list[Line]) -> None:
    """Only the stretch that they overlap is sorted again."""
    if new:
        start, end = bisect_left(lines, new[0]), bisect_left(lines, new[-1])
        lines[start:end] = sorted(lines[start:end] + new) if start < end else new
