"""The log lines of a session, with its warnings and rollout steps among them."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import cache

from kdtui.discovery.inspector import Inspector
from kdtui.discovery.runtime import EventBus
from kdtui.model.bounds import keep_newest
from kdtui.model.events import Event, Happening, ObjectEvent, Rewound, RolledOn, Warned
from kdtui.model.health.warnings import is_an_echo
from kdtui.model.logs.lag import next_lag
from kdtui.model.logs.lines import SECONDS_END, LogBatch, Mark, stamp_of, stamped, time_of
from kdtui.model.rollouts.wording import progress_words
from kdtui.session.history.log_buffer import LogBuffer, Record, Track

_MOST_WARNINGS_FOLDED = 2000


class LogHistory:
    def __init__(self, events: EventBus, clock: Callable[[str], datetime], tail: int | None) -> None:
        """`clock` gives the time in a context. `tail` is how many lines of its past each container starts with."""
        self._clock = clock
        self._tail = tail
        self.buffer = LogBuffer()
        self._warning_lines: dict[str, Record] = {}  # By the warning's UID.
        events.subscribe(self._heard)

    async def receive(self, batch: LogBatch) -> None:
        """Never holds a stream back: the buffer evicts instead."""
        self.buffer.add(batch)
        track = self.buffer.track_of(batch.subject, batch.container)
        if track and batch.lines and not batch.mark:
            track.lag = next_lag(track.lag, self._clock(batch.subject.context), time_of(batch.lines[-1]))

    def lag_of(self, tracks: Iterable[Track]) -> timedelta:
        """The lag of the track that is furthest behind."""
        clock = cache(self._clock)
        return max((track.lag.at(clock(track.subject.context)) for track in tracks if track.lag), default=timedelta())

    def may_lack_earlier(self, track: Track) -> bool:
        """The node may have lines from before its first."""
        is_cut = self._tail is not None and track.received >= self._tail and not track.has_beginning
        return bool(track.container) and (is_cut or track.evicted > 0)

    def mark_of(self, event: Happening) -> Record | None:
        """The line that kdtui added where it last happened."""
        track = self.buffer.track_of(event.subject, event.container)
        second = stamp_of(event.latest)[:SECONDS_END]
        return (
            next((record for record in track.records if record.mark and record.raw >= second), None) if track else None
        )

    async def load_earlier(self, track: Track, inspector: Inspector) -> int:
        """All that the node has of a container's log. Gives how many lines that added."""
        whole_log = await inspector.log(track.subject.context, track.subject.ref, track.container)
        return self.buffer.add_earlier(track, whole_log)

    def _heard(self, event: Event) -> None:
        if isinstance(event, RolledOn):
            self._add_mark(event, progress_words(event.progress), Mark.ROLLOUT)
        elif isinstance(event, Warned) and not is_an_echo(event.warning):
            self._add_warning(event)
        elif isinstance(event, Rewound):
            self._warning_lines.clear()
            self.buffer.clear()

    def _add_warning(self, event: Warned) -> None:
        """A warning that repeats moves down to its latest time, with its count."""
        warning = event.warning
        if earlier := self._warning_lines.pop(warning.metadata.uid, None):
            self.buffer.retract(earlier)
        text = f"{warning.headline}: {warning.message}"
        self._warning_lines[warning.metadata.uid] = self._add_mark(event, text, Mark.WARNING)
        keep_newest(self._warning_lines, _MOST_WARNINGS_FOLDED)

    def _add_mark(self, event: ObjectEvent, text: str, mark: Mark) -> Record:
        [line] = self.buffer.add(LogBatch(event.subject, "", [stamped(event.time, text)], mark))
        return line
