"""The dashboard's log history: bounded, and fair to quiet containers."""

from bisect import bisect_left
from itertools import accumulate, count, islice, repeat

from msgspec import Struct, field

from kdtui.model.events import Subject
from kdtui.model.logs import LogBatch, Mark

# A line weighs its length, but at least this much. So one budget bounds both lines and bytes.
LEAST_WEIGHT = 384
BUDGET = 240_000 * LEAST_WEIGHT
_AFTER_EVICTION = 0.96  # Evicting in bulk keeps its cost for each line low.
_MOST_TRACKS = 2000


class Line(Struct, order=True, gc=False):
    """Sorts by time, but never against its container's order."""

    newest: bytes  # The latest-stamped line of its container so far; most often `raw` itself.
    serial: int
    raw: bytes
    track: "Track"
    mark: Mark | None = None


class Track(Struct, eq=False):
    """One container's lines, or an object's warnings and rollout steps."""

    subject: Subject
    container: str
    lines: list[Line] = field(default_factory=list)
    weight: int = 0
    evicted: int = 0
    floor: float = float("-inf")  # Lines with a lower serial are evicted.


def _weight(lines: list[bytes]) -> int:
    return LEAST_WEIGHT * len(lines) + sum([size - LEAST_WEIGHT for size in map(len, lines) if size > LEAST_WEIGHT])


class LogBuffer:
    def __init__(self, budget: int = BUDGET) -> None:
        self._budget, self._weight = budget, 0
        self._serials, self._earlier = count(), 0
        self.tracks: dict[tuple[str, str, str], Track] = {}  # The least recently written first.
        self._fresh: list[Line] = []
        self._evicted_up_to: Line | None = None
        self.regroupings = 0  # Rises when tracks come, go or change their subject.

    def add(self, batch: LogBatch) -> list[Line]:
        key = (batch.subject.context, batch.subject.ref.uid, batch.container)
        known = self.tracks.pop(key, None)
        self.tracks[key] = track = known or Track(batch.subject, batch.container)
        if not known or known.subject != batch.subject:
            track.subject = batch.subject
            self.regroupings += 1
        newest = islice(accumulate(batch.lines, max, initial=track.lines[-1].newest if track.lines else b""), 1, None)
        lines = list(map(Line, newest, self._serials, batch.lines, repeat(track), repeat(batch.mark)))
        track.lines += lines
        self._grow(track, lines, batch.lines)
        return lines

    def add_earlier(self, track: Track, history: list[bytes]) -> int:
        """Put the part of a whole log that precedes the track's lines before them."""
        first = next((line.raw for line in track.lines if not line.mark), None)
        if first in history:
            history = history[: history.index(first)]
        elif first:
            history = [raw for raw in history if raw < first]
        self._earlier -= len(history)
        ceiling = track.lines[0].newest if track.lines else b"~"
        newest = map(min, accumulate(history, max), repeat(ceiling))
        lines = list(map(Line, newest, count(self._earlier), history, repeat(track)))
        track.lines[:0], track.floor, track.evicted = lines, float("-inf"), 0
        self._grow(track, lines, history)
        return len(lines)

    def take_news(self) -> tuple[list[Line], Line | None]:
        """Since the last call: the lines that have come, and the latest of those that have gone."""
        news, self._fresh, self._evicted_up_to = (self._fresh, self._evicted_up_to), [], None
        return news

    def retract(self, line: Line) -> None:
        track = line.track
        if (index := bisect_left(track.lines, line)) < len(track.lines) and track.lines[index] is line:
            del track.lines[index]
            self._weigh(track, -_weight([line.raw]))
        self._fresh = [each for each in self._fresh if each is not line]

    def _grow(self, track: Track, lines: list[Line], raw: list[bytes]) -> None:
        self._fresh += lines
        self._weigh(track, _weight(raw))
        if self._weight > self._budget or len(self.tracks) > _MOST_TRACKS:
            self._evict()

    def _weigh(self, track: Track, more: int) -> None:
        track.weight += more
        self._weight += more

    def _evict(self) -> None:
        """The heaviest tracks are cut down to one share, and the lighter ones lose nothing."""
        for key in list(self.tracks)[: -int(_MOST_TRACKS * _AFTER_EVICTION)]:
            self._trim(self.tracks.pop(key), 0)
            self.regroupings += 1
        room, tracks = int(self._budget * _AFTER_EVICTION), sorted(self.tracks.values(), key=lambda it: it.weight)
        for index, track in enumerate(tracks):
            self._trim(track, room // (len(tracks) - index))
            room -= track.weight
        self._fresh = [line for line in self._fresh if line.serial >= line.track.floor]

    def _trim(self, track: Track, share: int) -> None:
        gone, excess = 0, track.weight - share
        for line in track.lines:
            if excess <= 0:
                break
            gone += 1
            excess -= size if (size := len(line.raw)) > LEAST_WEIGHT else LEAST_WEIGHT
        if gone:
            last = track.lines[gone - 1]
            track.floor, track.evicted = last.serial + 1, track.evicted + gone
            self._evicted_up_to = max(self._evicted_up_to or last, last)
            del track.lines[:gone]
            self._weigh(track, share + excess - track.weight)
