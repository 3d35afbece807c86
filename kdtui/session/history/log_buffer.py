"""Log lines in memory: bounded, and fair to quiet containers.

Lines are made with `map` and `accumulate`, not in a loop, because a hundred thousand may come each second.
"""

from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate, count, islice, repeat

from msgspec import Struct, field

from kdtui.model.events import Subject
from kdtui.model.logs import LogBatch, Mark

# A line weighs its length, but at least this much. So one budget bounds both lines and bytes.
LEAST_WEIGHT = 384
BUDGET = 240_000 * LEAST_WEIGHT
AFTER_EVERY_STAMP = b"~"
_MOST_TRACKS = 2000
_LEFT_BY_EVICTION = 0.96  # Of each limit. Evicting in bulk keeps its cost for each line low.


class Line(Struct, order=True, gc=False):
    """Sorts by time, but never against its container's order."""

    sort_time: bytes  # The latest-stamped line of its container so far. Most often that is `raw` itself.
    serial: int  # Rises with arrival. Lines that were loaded later, from further back, have negative ones.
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


class Changes(Struct):
    """What one reader of the buffer has yet to catch up with."""

    added: list[Line] = field(default_factory=list)
    retracted: list[Line] = field(default_factory=list)
    last_evicted: dict[Track, Line] = field(default_factory=dict)  # It and the lines before it in its track are gone.

    def survivors(self, lines: list[Line]) -> list[Line]:
        last_serials = {track: line.serial for track, line in self.last_evicted.items()}
        return [line for line in lines if line.track not in last_serials or line.serial > last_serials[line.track]]


class Reader(Struct):
    wake: Callable[[], None]
    changes: Changes = field(default_factory=Changes)

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, Changes()
        return changes


def _weight(lines: list[bytes]) -> int:
    return LEAST_WEIGHT * len(lines) + sum([size - LEAST_WEIGHT for size in map(len, lines) if size > LEAST_WEIGHT])


def _key(subject: Subject, container: str) -> tuple[str, str, str]:
    return subject.context, subject.ref.uid, container


class LogBuffer:
    def __init__(self, budget: int = BUDGET) -> None:
        self._budget = budget
        self._weight = 0
        self._serials = count()
        self._lowest_serial = 0
        self._readers: list[Reader] = []
        self.tracks: dict[tuple[str, str, str], Track] = {}  # The least recently written first.
        self.tracks_version = 0  # Rises when tracks come, go or change their subject.

    def open_reader(self, wake: Callable[[], None]) -> Reader:
        """It collects the changes from now on, and `wake` is called after each."""
        reader = Reader(wake)
        self._readers.append(reader)
        return reader

    def track_of(self, subject: Subject, container: str) -> Track | None:
        return self.tracks.get(_key(subject, container))

    def add(self, batch: LogBatch) -> list[Line]:
        key = _key(batch.subject, batch.container)
        known = self.tracks.pop(key, None)
        track = self.tracks[key] = known or Track(batch.subject, batch.container)
        if not known or known.subject != batch.subject:
            track.subject = batch.subject
            self.tracks_version += 1
        latest_so_far = track.lines[-1].sort_time if track.lines else b""
        sort_times = islice(accumulate(batch.lines, max, initial=latest_so_far), 1, None)
        lines = list(map(Line, sort_times, self._serials, batch.lines, repeat(track), repeat(batch.mark)))
        track.lines += lines
        self._added(track, lines, _weight(batch.lines))
        return lines

    def add_earlier(self, track: Track, whole_log: list[bytes]) -> int:
        """Puts the part of a whole log that precedes the track's lines before them. Gives how long that is."""
        first_known = next((line.raw for line in track.lines if not line.mark), None)
        if first_known is None:
            earlier = whole_log
        elif first_known in whole_log:
            earlier = whole_log[: whole_log.index(first_known)]
        else:
            earlier = [raw for raw in whole_log if raw < first_known]
        self._lowest_serial -= len(earlier)
        ceiling = track.lines[0].sort_time if track.lines else AFTER_EVERY_STAMP
        sort_times = map(min, accumulate(earlier, max), repeat(ceiling))
        lines = list(map(Line, sort_times, count(self._lowest_serial), earlier, repeat(track)))
        track.lines[:0] = lines
        track.evicted = 0
        self._added(track, lines, _weight(earlier))
        return len(lines)

    def retract(self, line: Line) -> None:
        track = line.track
        if remove_line(track.lines, line):
            self._weigh(track, -_weight([line.raw]))
            for reader in self._readers:
                reader.changes.retracted.append(line)

    def _added(self, track: Track, lines: list[Line], weight: int) -> None:
        for reader in self._readers:
            reader.changes.added += lines
            reader.wake()
        self._weigh(track, weight)
        if self._weight > self._budget or len(self.tracks) > _MOST_TRACKS:
            self._evict()

    def _weigh(self, track: Track, more: int) -> None:
        track.weight += more
        self._weight += more

    def _evict(self) -> None:
        """The oldest tracks go whole. Of the rest, the heaviest are cut to one share, and the lighter lose nothing."""
        evicted = Changes()
        for key in list(self.tracks)[: -int(_MOST_TRACKS * _LEFT_BY_EVICTION)]:
            self._trim(self.tracks.pop(key), 0, evicted)
            self.tracks_version += 1
        room = int(self._budget * _LEFT_BY_EVICTION)
        lightest_first = sorted(self.tracks.values(), key=lambda track: track.weight)
        for index, track in enumerate(lightest_first):
            fair_share = room // (len(lightest_first) - index)
            self._trim(track, fair_share, evicted)
            room -= track.weight
        for reader in self._readers:
            reader.changes.added = evicted.survivors(reader.changes.added)
            for track, line in evicted.last_evicted.items():
                reader.changes.last_evicted[track] = max(line, reader.changes.last_evicted.get(track, line))

    def _trim(self, track: Track, most: int, evicted: Changes) -> None:
        """Drops a track's oldest lines until it weighs at most so much."""
        dropped = 0
        weight = track.weight
        for line in track.lines:
            if weight <= most:
                break
            size = len(line.raw)
            weight -= size if size > LEAST_WEIGHT else LEAST_WEIGHT
            dropped += 1
        if dropped:
            evicted.last_evicted[track] = track.lines[dropped - 1]
            del track.lines[:dropped]
            track.evicted += dropped
            self._weigh(track, weight - track.weight)


def remove_line(lines: list[Line], line: Line) -> bool:
    """From a sorted list. False if it was not there."""
    index = bisect_left(lines, line)
    is_there = index < len(lines) and lines[index] is line
    if is_there:
        del lines[index]
    return is_there
