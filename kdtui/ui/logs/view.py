"""The buffer's records that are in scope and pass the filters, merged by time.

A new scope or filter starts from the newest records and works back a slice at a time, so no key waits for it.
"""

import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable

from msgspec import Struct, field

from kdtui.model.events import Scope
from kdtui.model.kubernetes.kinds import POD
from kdtui.model.logs.levels import level_of_record
from kdtui.model.logs.lines import message_of
from kdtui.model.logs.record import Level
from kdtui.session.history.log_buffer import AFTER_EVERY_STAMP, Changes, LogBuffer, Record, Track, remove_record
from kdtui.ui.logs.painting import line_text
from kdtui.ui.widgets.prompt import TextFilter

_SLICE = 3000
_FIRST_SLICE = 200  # Enough to fill the pane.
_SECONDS_OF_FILTERING = 0.015  # For each pull, however slow the filter is.


def finds(text_filter: TextFilter, record: Record) -> bool:
    """Looks at each line as written. A pattern such as `path=/cart` is also tried on the first as it is shown."""
    messages = record.messages if record.rest else [message_of(record.raw)]
    if "=" in text_filter.text:
        messages.append(line_text(record.raw, record.mark, structured=True).plain)
    return text_filter.passes(*messages)


class RecordFilter(Struct, frozen=True):
    """Which log records the user wants to see."""

    text_filter: TextFilter = field(default_factory=TextFilter)
    level: Level = Level.NONE

    def __bool__(self) -> bool:
        return bool(self.text_filter or self.level)

    def __call__(self, record: Record) -> bool:
        if self.level and not record.mark and level_of_record(record.messages) < self.level:
            return False
        return not self.text_filter or finds(self.text_filter, record)


class TrackFilter(Struct, frozen=True):
    """Which containers' lines the user wants to see."""

    scope: Scope = field(default_factory=Scope)
    newest: frozenset[str] | None = None  # If set, only pods that are, or are under, one of these UIDs.

    def __call__(self, track: Track) -> bool:
        subject = track.subject
        if self.newest is not None and subject.ref.is_a(POD):
            is_newest = subject.ref.uid in self.newest or not self.newest.isdisjoint(subject.above)
            if not is_newest:
                return False
        return self.scope.covers(subject, track.container)


class LogView:
    def __init__(self, buffer: LogBuffer, wake: Callable[[], None] = lambda: None) -> None:
        """`wake` is called when there is something to `pull`."""
        self._buffer = buffer
        self._reader = buffer.open_reader(wake)
        self.records: list[Record] = []
        self.tracks: set[Track] = set()
        self._known_tracks: set[Track] = set()
        self._tracks_version: int | None = None  # Of the buffer, when `tracks` were last chosen.
        self._admits: Callable[[Track], bool] = lambda track: True
        self._passes: Callable[[Record], bool] | None = None
        self._horizon: Record | None = None  # Records before it have not been looked at yet.
        self._unfiltered: list[Record] = []  # In scope and past the horizon, but not yet put to the filter.
        self._start_over()

    @property
    def is_partial(self) -> bool:
        return self._horizon is not None or bool(self._unfiltered)

    def choose_tracks(self, admits: Callable[[Track], bool]) -> None:
        self._admits = admits
        self._tracks_version = None

    def choose_records(self, passes: Callable[[Record], bool] | None) -> None:
        self._passes = passes
        self._start_over()

    def pull(self) -> None:
        """Catches up with the buffer, and goes a little further back."""
        changes = self._reader.take_changes()
        self._drop_evicted(changes)
        if self._tracks_version != self._buffer.tracks_version:
            self._choose_tracks_again()
        self._take_in(self._in_reach(changes.added))
        for record in changes.retracted:
            self._remove(record)
        if self._passes:  # A record's new lines may decide whether it passes.
            grown = self._in_reach(list(changes.grown.values()))
            for record in grown:
                self._remove(record)
            self._take_in(grown)
        self._work_back()

    def _work_back(self) -> None:
        deadline = time.monotonic() + _SECONDS_OF_FILTERING
        while True:
            if self._horizon and not self._unfiltered:
                self._take_in(self._slice_before(self._horizon))
            self._filter_until(deadline)
            if not (self._passes and self.is_partial and time.monotonic() < deadline):
                return

    def _filter_until(self, deadline: float) -> None:
        """Puts waiting records to the filter, newest first."""
        passed = []
        while self._passes and self._unfiltered:
            record = self._unfiltered.pop()
            if self._passes(record):
                passed.append(record)
            if time.monotonic() >= deadline:
                break
        _merge(self.records, passed)

    def _in_reach(self, records: list[Record]) -> list[Record]:
        tracks, horizon = self.tracks, self._horizon
        return [record for record in records if record.track in tracks and (horizon is None or record >= horizon)]

    def _take_in(self, records: list[Record]) -> None:
        _merge(self._unfiltered if self._passes else self.records, records)

    def _remove(self, record: Record) -> None:
        remove_record(self.records, record)
        remove_record(self._unfiltered, record)

    def _drop_evicted(self, changes: Changes) -> None:
        if not changes.last_evicted:
            return
        for records in (self.records, self._unfiltered):
            end = bisect_right(records, max(changes.last_evicted.values()))
            records[:end] = changes.survivors(records[:end])

    def _choose_tracks_again(self) -> None:
        self._tracks_version = self._buffer.tracks_version
        existing = set(self._buffer.tracks.values())
        before = self.tracks
        self.tracks = set(filter(self._admits, existing))
        # A new track's records are all just added, and a dropped track's all evicted. Other changes reach into history.
        if (before ^ self.tracks) & self._known_tracks & existing:
            self._start_over()
        self._known_tracks = existing

    def _start_over(self) -> None:
        any_track = next(iter(self._buffer.tracks.values()), None)
        self.records = []
        self._unfiltered = []
        self._horizon = Record(AFTER_EVERY_STAMP, 0, b"", any_track) if any_track else None

    def _slice_before(self, horizon: Record) -> list[Record]:
        """Moves the horizon back, and gives the records that it passes."""
        size = _SLICE if self.records or self._passes else _FIRST_SLICE
        self._horizon, records = self._reach_back(horizon, size)
        if len(records) > 2 * size:  # Many tracks run side by side, so each gives fewer.
            self._horizon, records = self._reach_back(horizon, max(1, size * size // len(records)))
        return records

    def _reach_back(self, horizon: Record, depth: int) -> tuple[Record | None, list[Record]]:
        """The horizon at which the busiest track gives `depth` records, and the records of all tracks after it."""
        ends = [(track.records, bisect_left(track.records, horizon)) for track in self.tracks]
        new_horizon = max((records[end - depth] for records, end in ends if end > depth), default=None)
        passed: list[Record] = []
        for records, end in ends:
            passed += records[bisect_left(records, new_horizon) if new_horizon else 0 : end]
        return new_horizon, passed


def _merge(into: list[Record], records: list[Record]) -> None:
    """Only the stretch that they overlap is sorted again."""
    if new := sorted(records):
        start = bisect_left(into, new[0])
        end = bisect_left(into, new[-1])
        into[start:end] = sorted(into[start:end] + new) if start < end else new
