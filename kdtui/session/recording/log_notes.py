"""Gathers each container's lines, so that a few seconds of them are one record."""

from collections.abc import Callable
from itertools import groupby
from operator import attrgetter
from typing import Any

from msgspec import Struct

from kdtui.cluster.recording import records
from kdtui.cluster.recording.lines import as_fields
from kdtui.model.logs.lines import LogBatch
from kdtui.session.history.log_buffer import LogBuffer

_Key = tuple[str, str, str]  # Context, UID and container.


class _Gathered(Struct):
    lines: list[bytes]
    began: float  # When the first of them came.
    time: float  # And the last.


class LogNotes:
    def __init__(self, now: Callable[[], float], keep: Callable[[records.Record], None]) -> None:
        self._now = now
        self._keep = keep
        self._pods: set[str] = set()
        self._gathered: dict[_Key, _Gathered] = {}

    def add_earlier(self, buffer: LogBuffer) -> None:
        """A track with no container has warnings and rollout steps, which a replay finds out again."""
        for track in (track for track in buffer.tracks.values() if track.container):
            for mark, found in groupby(track.records, attrgetter("mark")):
                self.add(
                    LogBatch(track.subject, track.container, [line for each in found for line in each.lines], mark)
                )

    def add(self, batch: LogBatch) -> None:
        if not batch.lines:
            return
        subject, now = batch.subject, self._now()
        if subject.ref.uid not in self._pods:
            self._pods.add(subject.ref.uid)
            self._keep(records.FollowedPod(time=now, context=subject.context, ref=subject.ref, specs=subject.specs))
        key = (subject.context, subject.ref.uid, batch.container)
        if batch.mark:
            if key in self._gathered:
                self._write(key, self._gathered.pop(key))
            self._write(key, _Gathered(batch.lines, now, now), batch.mark.value)
        elif gathered := self._gathered.get(key):
            gathered.lines += batch.lines
            gathered.time = now
        else:
            self._gathered[key] = _Gathered([*batch.lines], now, now)

    def flush(self, next_in: float) -> None:
        """Writes the lines that cannot wait for the next flush, in so many seconds."""
        too_early = self._now() + next_in - records.LOG_SECONDS
        for key in [key for key, gathered in self._gathered.items() if gathered.began < too_early]:
            self._write(key, self._gathered.pop(key))

    def _write(self, key: _Key, gathered: _Gathered, mark: Any = None) -> None:
        context, uid, container = key
        for fields in as_fields(gathered.lines):
            self._keep(
                records.LogLines(time=gathered.time, context=context, uid=uid, container=container, mark=mark, **fields)
            )
