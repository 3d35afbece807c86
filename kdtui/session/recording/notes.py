"""What a recording keeps besides the cluster's answers: log lines, specs, actions and marks."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from kdtui.cluster.recording import records
from kdtui.cluster.recording.lines import as_fields
from kdtui.config.workspace import Workspace
from kdtui.model.events import (
    Acted,
    Connection,
    Counted,
    Crashed,
    Event,
    Happening,
    Note,
    ObjectEvent,
    Reconfigured,
    Revised,
    Sort,
    WaitFailed,
    Worsened,
)
from kdtui.model.health.wording import cause_of
from kdtui.model.kubernetes.objects import Place
from kdtui.model.kubernetes.pod import Run
from kdtui.model.logs.crashes import crash_words
from kdtui.model.logs.lines import LogBatch
from kdtui.model.tree import SpecState, SpecStatus
from kdtui.model.verdict import Health
from kdtui.session.history.event_history import EventHistory
from kdtui.session.history.log_buffer import LogBuffer
from kdtui.session.recording.specs import recorded

_Key = tuple[str, str, str]  # Context, UID and container.


class _Gathered(Struct):
    lines: list[bytes]
    began: float  # When the first of them came.
    time: float  # And the last.


class LogNotes:
    """Gathers each container's lines, so that a few seconds of them are one record."""

    def __init__(self, now: Callable[[], float], keep: Callable[[records.Record], None]) -> None:
        self._now = now
        self._keep = keep
        self._pods: set[str] = set()
        self._gathered: dict[_Key, _Gathered] = {}

    def add_earlier(self, buffer: LogBuffer) -> None:
        """A track with no container has warnings and rollout steps, which a replay finds out again."""
        for track in buffer.tracks.values():
            if track.container:
                for mark, group in groupby(track.records, attrgetter("mark")):
                    lines = [line for record in group for line in record.lines]
                    self.add(LogBatch(track.subject, track.container, lines, mark))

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


class StoryNotes:
    """Records what no watch says: the specs, the past, actions, staleness, and the moments that are worth a mark."""

    def __init__(
        self, now: Callable[[], float], began: Callable[[str], datetime], keep: Callable[[records.Record], None]
    ) -> None:
        """`began` gives the start of the recording, by the clock of a context's server."""
        self._began = began
        self._now = now
        self._keep = keep
        self._view: records.View | None = None
        self._specs: dict[str, records.RecordedSpec] = {}
        self._failing: set[str] = set()
        self._worse: set[tuple[str, str]] = set()  # By a workload's UID and its revision.
        self._stale: set[str] = set()

    def add_earlier(self, history: EventHistory, connections: Iterable[Connection]) -> None:
        earlier: list[Event] = [*connections, *history.notes, *history]
        for event in earlier:
            self.heard(event)

    def heard(self, event: Event) -> None:
        match event:
            case Connection():
                self._connection(event)
            case Happening():
                self._happened(event)
            case Note(time, context, feature, message, effect) if context:
                now = self._now()
                self._keep(
                    records.Noted(time=now, context=context, at=time, feature=feature, message=message, effect=effect)
                )
            case Acted():
                self._keep(records.Action(**self._about(event), words=event.words, failed=event.failed))
                self._mark("action", f"{event.subject.ref}: {event.words}")
            case Counted(subject=subject):
                self._keep(
                    records.Errors(time=self._now(), context=subject.context, ref=subject.ref, errors=event.errors)
                )
            case Worsened(subject=subject) if (subject.ref.uid, event.revision) not in self._worse:
                self._worse.add((subject.ref.uid, event.revision))
                self._mark("failure", f"{subject.ref} is ready, but worse: {event.words}", subject.specs)
            case WaitFailed(spec, words):
                self._mark("failure", f"the wait gave up on {spec}: {words}", (spec,))
            case Revised():
                self._mark("rollout", f"{event.subject.ref} revision {event.revision}: {event.difference.words}")
            case Reconfigured():
                self._mark("rollout", f"{event.subject.ref}: {event.words}")
            case Crashed(run=Run() as run, restart=None):
                self._mark(
                    "crash",
                    f"{event.subject.ref.name}: {crash_words(event.last_lines) or run.exit}",
                    event.subject.specs,
                )

    def new_view(self, workspace: Workspace, places: Sequence[Place]) -> records.View | None:
        if not places:
            return None
        namespaces = (workspace.namespace or places[0].namespace, *workspace.more_namespaces)
        names = tuple(spec.name for spec in workspace.specs if not spec.disabled)
        is_automatic = workspace.auto_specs is not None
        view = records.View(
            time=0, context=places[0].context, namespaces=namespaces, specs=names, automatic=is_automatic
        )
        before, self._view = self._view, view
        return replace(view, time=self._now()) if view != before else None

    def look_at_health(self, status: SpecStatus) -> None:
        if status.verdict.health is not Health.FAILING:
            self._failing.discard(status.name)
        elif status.name not in self._failing:
            self._failing.add(status.name)
            self._mark("failure", f"{status.name}: {cause_of(status.verdict)}", (status.name,))

    def look_at_spec(self, status: SpecStatus) -> None:
        if status.state is SpecState.DISABLED:
            return
        spec = recorded(status, self._specs.get(status.name))
        if spec != self._specs.get(status.name):
            self._specs[status.name] = spec
            self._keep(replace(spec, time=self._now()))

    def _connection(self, event: Connection) -> None:
        if event.problem:
            self._stale.add(event.context)
        elif event.context in self._stale:
            self._stale.remove(event.context)
        else:
            return
        problem = event.problem or ""
        self._keep(records.Connection(time=self._now(), context=event.context, problem=problem, since=event.time))

    def _happened(self, happening: Happening) -> None:
        """What had happened before the recording is there from its start, however late it was found out."""
        own_fields = {name: getattr(happening, name) for name in records.FIELDS_OF_A_HAPPENING}
        record = records.Happened(**self._about(happening), **own_fields)
        if happening.time < self._began(happening.subject.context):
            self._keep(replace(record, time=0))
            return
        self._keep(record)
        if happening.sort is Sort.WRITE:
            self._mark("rollout", f"{happening.subject.ref}: {happening.detail}")

    def _about(self, event: ObjectEvent) -> dict[str, Any]:
        subject = event.subject
        where = {"context": subject.context, "ref": subject.ref, "specs": subject.specs}
        return {"time": self._now(), "at": event.time, "above": tuple(sorted(subject.above)), **where}

    def _mark(self, what: records.MarkKind, words: str, specs: tuple[str, ...] = ()) -> None:
        self._keep(records.Mark(time=self._now(), what=what, words=words, specs=specs))
