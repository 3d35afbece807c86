"""What the log pane shows: the lines and notes that have arrived, and those of them that are in scope."""

from kdtui.discovery.engine import Engine
from kdtui.model.bounds import keep_newest
from kdtui.model.events import ObjectEvent, RolledOn, Scope, Warned
from kdtui.model.kinds import POD
from kdtui.model.logs import LogBatch, Mark, stamp_of, stamped
from kdtui.session.history.log_buffer import Line, LogBuffer, Track
from kdtui.ui.logs.view import LogView

_MOST_FOLDED = 2000


class LogFeed:
    def __init__(self) -> None:
        self._buffer = LogBuffer()
        self.view = LogView(self._buffer)
        self.scope = Scope()
        self.newest: frozenset[str] | None = None  # If set, only pods that are, or are under, one of these UIDs.
        self._folded: dict[str, Line] = {}

    def add(self, batch: LogBatch) -> None:
        self._buffer.add(batch)

    def annotate(self, event: Warned | RolledOn) -> None:
        """A warning that repeats moves down to its latest time, with its count."""
        if isinstance(event, RolledOn):
            self._note(event, event.step, Mark.ROLLOUT)
            return
        warning, key = event.warning, event.warning.metadata.uid
        if earlier := self._folded.pop(key, None):
            self.view.retract(earlier)
        self._folded[key] = self._note(event, f"{warning.headline}: {warning.message}", Mark.WARNING)
        keep_newest(self._folded, _MOST_FOLDED)

    def narrow(self, scope: Scope, newest: frozenset[str] | None) -> None:
        if (scope, newest) != (self.scope, self.newest):
            self.scope, self.newest = scope, newest
            self.view.choose_tracks(self._admits)

    def mark_of(self, event: ObjectEvent, container: str) -> Line | None:
        track = self._buffer.tracks.get((event.subject.context, event.subject.ref.uid, container))
        if not track or track not in self.view.tracks:
            return None
        second = stamp_of(event.time)[:19]
        return next((line for line in track.lines if line.mark and line.raw >= second), None)

    async def load_earlier(self, engine: Engine, track: Track) -> int:
        """All that the node has of a container's log. Gives how many lines that added."""
        inspector = await engine.inspect(track.subject.context)
        history = await inspector.log(track.subject.ref, track.container)
        self.view.pull()
        return self._buffer.add_earlier(track, history)

    def _note(self, event: ObjectEvent, text: str, mark: Mark) -> Line:
        [line] = self._buffer.add(LogBatch(event.subject, "", [stamped(event.time, text)], mark))
        return line

    def _admits(self, track: Track) -> bool:
        subject, newest = track.subject, self.newest
        if newest is not None and subject.ref.is_a(POD) and newest.isdisjoint({subject.ref.uid, *subject.above}):
            return False
        return self.scope.covers(subject, track.container)
