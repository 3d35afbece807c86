"""Log records in memory: bounded, and fair to quiet containers.

Records are made with `map` and `accumulate`, not in a loop, because a hundred thousand may come each second.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, count, islice, repeat
from operator import attrgetter

from msgspec import Struct, field

from kdtui.model.events import Subject
from kdtui.model.logs.grouping import Grouper
from kdtui.model.logs.lag import Lag
from kdtui.model.logs.lines import LogBatch, Mark, message_of

# A line weighs its length, but at least this much. So one budget bounds both lines and bytes.
LEAST_WEIGHT = 384
BUDGET = 240_000 * LEAST_WEIGHT
AFTER_EVERY_STAMP = b"~"
_MOST_TRACKS = 2000
_LEFT_BY_EVICTION = 0.96  # Of each limit. Evicting in bulk keeps its cost for each line low.


class Record(Struct, order=True, gc=False):
    """A line, and those that go on with it. Sorts by time, but never against its container's order."""

    sort_time: bytes  # The latest-stamped record of its container so far. Most often that is `raw` itself.
    serial: int  # Rises with arrival. Records that were loaded later, from further back, have negative ones.
    raw: bytes  # Its first line.
    track: "Track"
    mark: Mark | None = None
    rest: tuple[bytes, ...] = ()

    @property
    def lines(self) -> tuple[bytes, ...]:
        return (self.raw, *self.rest)

    @property
    def messages(self) -> list[str]:
        return list(map(message_of, self.lines))


class Track(Struct, eq=False):
    """One container's records, or an object's warnings and rollout steps."""

    subject: Subject
    container: str
    records: list[Record] = field(default_factory=list)
    grouper: Grouper = field(default_factory=Grouper)
    lag: Lag | None = None
    weight: int = 0
    received: int = 0  # Lines, like the next.
    evicted: int = 0
    has_beginning: bool = False  # All that the node had before its first line has been loaded.


class Changes(Struct):
    """What one reader of the buffer has yet to catch up with."""

    added: list[Record] = field(default_factory=list)
    grown: dict[int, Record] = field(default_factory=dict)  # By serial. They have more lines than before.
    retracted: list[Record] = field(default_factory=list)
    last_evicted: dict[Track, Record] = field(default_factory=dict)  # It and those before it in its track are gone.

    def survivors(self, records: list[Record]) -> list[Record]:
        last_serials = {track: record.serial for track, record in self.last_evicted.items()}
        return [each for each in records if each.track not in last_serials or each.serial > last_serials[each.track]]


class Reader(Struct):
    wake: Callable[[], None]
    changes: Changes = field(default_factory=Changes)

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, Changes()
        return changes


class _Grouped(Struct, frozen=True):
    leftover: Sequence[bytes]  # Lines that go on with a record of an earlier batch.
    firsts: Sequence[bytes]
    rests: Iterable[tuple[bytes, ...]] = repeat(())


def _grouped(lines: list[bytes], continuations: list[int]) -> _Grouped:
    if not continuations:
        return _Grouped((), lines)
    starts = sorted(set(range(len(lines))).difference(continuations))
    ends = [*starts[1:], len(lines)]
    rests = [tuple(lines[start + 1 : end]) for start, end in zip(starts, ends, strict=False)]
    return _Grouped(lines[: starts[0]] if starts else lines, [lines[start] for start in starts], rests)


def _weight(lines: Sequence[bytes]) -> int:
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

    def last_lines(self, key: tuple[str, str, str], after: bytes, most: int) -> list[bytes]:
        """Of the container's latest records, so many at most, the lines that are stamped later than `after`."""
        track = self.tracks.get(key)
        records = track.records if track else []
        first = max(len(records) - most, bisect_left(records, after + AFTER_EVERY_STAMP, key=attrgetter("sort_time")))
        return [line for record in records[first if after else -most :] if not record.mark for line in record.lines]

    def add(self, batch: LogBatch) -> list[Record]:
        track = self._track_for(batch)
        grouped = self._group(track, batch)
        if grouped.leftover:
            last = track.records[-1]
            last.rest += tuple(grouped.leftover)
            for reader in self._readers:
                reader.changes.grown[last.serial] = last
        latest_so_far = track.records[-1].sort_time if track.records else b""
        sort_times = islice(accumulate(grouped.firsts, max, initial=latest_so_far), 1, None)
        fields = (sort_times, self._serials, grouped.firsts, repeat(track), repeat(batch.mark), grouped.rests)
        records = list(map(Record, *fields))
        track.records += records
        track.received += len(batch.lines)
        self._added(track, records, _weight(batch.lines))
        return records

    def add_earlier(self, track: Track, whole_log: list[bytes]) -> int:
        """Puts the part of a whole log that precedes the track's records before them. Gives how long that is."""
        first_known = next((record.raw for record in track.records if not record.mark), None)
        if first_known is None:
            earlier = whole_log
        elif first_known in whole_log:
            earlier = whole_log[: whole_log.index(first_known)]
        else:
            earlier = [raw for raw in whole_log if raw < first_known]
        grouped = _grouped(earlier, [index for index in Grouper().continuations(earlier) if index])
        self._lowest_serial -= len(grouped.firsts)
        ceiling = track.records[0].sort_time if track.records else AFTER_EVERY_STAMP
        sort_times = map(min, accumulate(grouped.firsts, max), repeat(ceiling))
        serials = count(self._lowest_serial)
        records = list(map(Record, sort_times, serials, grouped.firsts, repeat(track), repeat(None), grouped.rests))
        track.records[:0] = records
        track.evicted = 0
        track.has_beginning = True
        self._added(track, records, _weight(earlier))
        return len(earlier)

    def retract(self, record: Record) -> None:
        track = record.track
        if remove_record(track.records, record):
            self._weigh(track, -_weight(record.lines))
            for reader in self._readers:
                reader.changes.retracted.append(record)

    def clear(self) -> None:
        evicted = Changes()
        self._drop_tracks(list(self.tracks), evicted)
        self._tell_of(evicted)

    def _track_for(self, batch: LogBatch) -> Track:
        key = _key(batch.subject, batch.container)
        known = self.tracks.pop(key, None)
        track = self.tracks[key] = known or Track(batch.subject, batch.container)
        if not known or known.subject != batch.subject:
            track.subject = batch.subject
            self.tracks_version += 1
        return track

    def _group(self, track: Track, batch: LogBatch) -> _Grouped:
        if batch.mark:  # What follows a restart or a gap is no part of what came before.
            track.grouper = Grouper()
            return _Grouped((), batch.lines)
        continuations = track.grouper.continuations(batch.lines)
        can_go_on = bool(track.records) and not track.records[-1].mark
        return _grouped(batch.lines, continuations if can_go_on else [index for index in continuations if index])

    def _added(self, track: Track, records: list[Record], weight: int) -> None:
        for reader in self._readers:
            reader.changes.added += records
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
        self._drop_tracks(list(self.tracks)[: -int(_MOST_TRACKS * _LEFT_BY_EVICTION)], evicted)
        room = int(self._budget * _LEFT_BY_EVICTION)
        lightest_first = sorted(self.tracks.values(), key=lambda track: track.weight)
        for index, track in enumerate(lightest_first):
            fair_share = room // (len(lightest_first) - index)
            self._trim(track, fair_share, evicted)
            room -= track.weight
        self._tell_of(evicted)

    def _drop_tracks(self, keys: list[tuple[str, str, str]], evicted: Changes) -> None:
        for key in keys:
            self._trim(self.tracks.pop(key), 0, evicted)
            self.tracks_version += 1

    def _tell_of(self, evicted: Changes) -> None:
        for reader in self._readers:
            changes = reader.changes
            changes.added = evicted.survivors(changes.added)
            changes.grown = {record.serial: record for record in evicted.survivors(list(changes.grown.values()))}
            for track, record in evicted.last_evicted.items():
                changes.last_evicted[track] = max(record, changes.last_evicted.get(track, record))

    def _trim(self, track: Track, most: int, evicted: Changes) -> None:
        """Drops a track's oldest records until it weighs at most so much."""
        dropped = 0
        weight = track.weight
        for record in track.records:
            if weight <= most:
                break
            size = len(record.raw)
            weight -= size if size > LEAST_WEIGHT else LEAST_WEIGHT
            if record.rest:
                weight -= _weight(record.rest)
                track.evicted += len(record.rest)
            dropped += 1
        if dropped:
            evicted.last_evicted[track] = track.records[dropped - 1]
            del track.records[:dropped]
            track.evicted += dropped
            self._weigh(track, weight - track.weight)


def remove_record(records: list[Record], record: Record) -> bool:
    """From a sorted list. False if it was not there."""
    index = bisect_left(records, record)
    is_there = index < len(records) and records[index] is record
    if is_there:
        del records[index]
    return is_there
