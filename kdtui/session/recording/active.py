"""One recording, from its start to its end: gathers the records, and writes them once a second."""

import asyncio
import math
import threading
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from kdtui.cluster.recording import records
from kdtui.cluster.recording.encoder import RecordEncoder
from kdtui.cluster.recording.recording_cluster import RecordingCluster
from kdtui.cluster.recording.writer import RecordingWriter
from kdtui.config.workspace import Workspace
from kdtui.discovery.engine import Engine
from kdtui.discovery.recall import Recaller
from kdtui.discovery.runtime import Tasks
from kdtui.model.errors import KdtuiError
from kdtui.model.events import ITSELF, Changed, Event, ObjectEvent, Settled
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.time import Clock
from kdtui.model.tree import SpecStatus
from kdtui.session.history.event_history import EventHistory
from kdtui.session.history.log_buffer import LogBuffer
from kdtui.session.recording.notes import LogNotes, StoryNotes

_TICK_SECONDS = 5
_SECONDS_TO_COMPLETE = 20
_SECONDS_FOR_LAST_LINES = 0.5
_CRASHED_LINES = 500


class ActiveRecording:
    def __init__(
        self,
        path: Path,
        clock: Clock,
        engine: Engine,
        recaller: Recaller,
        workspace: Workspace,
        event_history: EventHistory,
        log_buffer: LogBuffer,
        *,
        follows_logs: bool,
    ) -> None:
        self._clock = clock
        self._started = clock()
        self._writer: RecordingWriter | None = RecordingWriter(path, self._started)
        self.path = self._writer.path
        self._engine = engine
        self._recaller = recaller
        self._workspace = workspace
        self._follows_logs = follows_logs
        self._unwritten: list[records.Record] = []
        self._writing = threading.Lock()
        self._latest = 0.0
        self._written_at = 0.0
        self._clusters: dict[str, RecordingCluster] = {}
        self._skews: dict[str, timedelta] = {}
        self._revisions_read: dict[Ref, int | None] = {}  # With the generation that each had then.
        self._changed = set(engine.names())
        self._begins_late = engine.synced.is_set()
        self._is_synced = False
        self._lookups: set[asyncio.Task[None]] = set()
        self._listing: asyncio.Task[None] | None = None
        self.tasks = Tasks(engine.events)
        self.logs = LogNotes(self.now, self._keep)
        self._story = StoryNotes(self.now, self._began, self._keep)
        engine.follow_configuration()
        engine.show_neighbours()  # Else its replay could not tell a broken Service from none.
        recaller.begin(with_logs=False)
        self._unsubscribe = engine.events.subscribe(self._heard)
        self.logs.add_earlier(log_buffer)
        self._story.add_earlier(event_history, engine.connections)
        for counted in engine.inspector.counted_errors():
            self._story.heard(counted)

    def now(self) -> float:
        """It never goes back, even if this machine's clock does."""
        self._latest = max(self._latest, round((self._clock() - self._started).total_seconds(), 3))
        return self._latest

    def _began(self, context: str) -> datetime:
        return self._engine.clock(context) - timedelta(seconds=self.now())

    def record_from(self, context: str, cluster: RecordingCluster) -> None:
        self._clusters[context] = cluster
        cluster.encoder = RecordEncoder(context, self.now, self._keep)

    def catch_up(self) -> None:
        if self._begins_late:
            self._look_up(self._ask_again())

    async def write(self, next_in: float) -> None:
        """In a thread, since compressing a flood takes a while. Raises `KdtuiError` if it cannot."""
        if self._writer:
            self._take_stock()
            self.logs.flush(next_in)
            if not self._unwritten and self.now() - self._written_at >= _TICK_SECONDS:
                self._keep(records.Tick(time=self.now()))
            if self._unwritten:
                self._written_at = self.now()
            if self._begins_late and (self._listing is None or self._listing.done()):
                self._listing = self.tasks.spawn(self._list_again(), "recording")
            await asyncio.to_thread(self._write_out)
        if self._writer and self._writer.has_dropped_lines:
            message = f"{self.path} is full, so its oldest log lines make room. It keeps all objects and crashes."
            self._engine.events.note("", ITSELF, message, effect="dropping old lines")

    async def complete(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_COMPLETE):
                await self._engine.synced.wait()
                if self._engine.is_serving:
                    await self._engine.settled()
                    await self._recaller.is_done.wait()
                    self._take_stock()
                    await asyncio.gather(*self._lookups, return_exceptions=True)
                    if self._follows_logs:
                        await asyncio.sleep(_SECONDS_FOR_LAST_LINES)
                    else:
                        await self._engine.logs_drained()

    def end(self) -> None:
        self._unsubscribe()
        self._take_stock(may_ask=False)
        for cluster in self._clusters.values():
            cluster.encoder = None
        self.logs.flush(next_in=math.inf)
        self._keep(records.End(time=self.now()))
        self._write_out()
        with self._writing:
            if self._writer:
                self._writer.close()
            self._writer = None

    def _keep(self, record: records.Record) -> None:
        self._unwritten.append(record)

    def _write_out(self) -> None:
        with self._writing:
            count = len(self._unwritten)  # The loop may be adding more.
            batch = self._unwritten[:count]
            del self._unwritten[:count]
            writer, self._writer = self._writer, None  # A writer that fails is not put back, so it is not used again.
            if writer and batch:
                writer.write(batch)
            self._writer = writer

    def _heard(self, event: Event) -> None:
        if isinstance(event, Changed):
            self._changed |= event.specs
        elif isinstance(event, Settled) and not self._begins_late:
            self._note_sync()
        else:
            self._story.heard(event)
        if (
            isinstance(event, ObjectEvent) and event.subject.specs
        ):  # Its object may be gone again before the next look at the specs.
            self._keep_what_is_used(event.subject.context, [event.subject.ref])

    def _keep_what_is_used(self, context: str, refs: Iterable[Ref]) -> None:
        if (cluster := self._clusters.get(context)) and cluster.encoder:
            cluster.encoder.keep_what_is_used(refs)

    def _take_stock(self, *, may_ask: bool = True) -> None:
        self._note_skews()
        view = self._story.new_view(self._workspace, self._engine.places)
        changed, self._changed = self._changed, set()
        chosen = {spec.name for spec in self._workspace.specs}
        for status in filter(None, map(self._engine.status, sorted(changed))):
            self._keep_what_is_used(status.context, status.used_objects)
            self._story.look_at_health(status)
            if status.name in chosen:  # A replay makes its own automatic specs.
                self._story.look_at_spec(status)
            if may_ask:
                self._ask_for_revisions(status)
        if view:  # After its objects, so that a file that is cut among them does not show the rest as missing.
            self._keep(view)

    def _note_sync(self) -> None:
        if not self._is_synced:
            self._is_synced = True
            self._keep(records.Synced(time=self.now()))

    def _note_skews(self) -> None:
        for context, cluster in self._clusters.items():
            if cluster.clock_skew != self._skews.get(context, timedelta()):
                # The first counts from the start, which is before the server had said its time.
                time = self.now() if context in self._skews else 0
                self._skews[context] = cluster.clock_skew
                self._keep(records.Skew(time=time, context=context, seconds=cluster.clock_skew.total_seconds()))

    def _ask_for_revisions(self, status: SpecStatus) -> None:
        """A Deployment's are its ReplicaSets, which are watched."""
        for node in (node for root in status.roots for node in root.walk()):
            generation = node.entry.metadata.generation
            has_own_revisions = node.ref.is_a(kinds.STATEFUL_SET, kinds.DAEMON_SET) and node.entry.object
            is_new = self._revisions_read.get(node.ref, -1) != generation
            if has_own_revisions and is_new and node.entry.resource.get("status.observedGeneration") == generation:
                self._revisions_read[node.ref] = generation
                self._look_up(self._read_revisions(status.context, node.ref))

    def _look_up(self, work: Coroutine[Any, Any, None]) -> None:
        task = self.tasks.spawn(work, "recording")
        self._lookups.add(task)
        task.add_done_callback(self._lookups.discard)

    async def _read_revisions(self, context: str, ref: Ref) -> None:
        with suppress(KdtuiError):  # The replay says that it has none.
            await self._engine.operator.history(context, ref)

    async def _list_again(self) -> None:
        for cluster in list(self._clusters.values()):
            await cluster.list_what_is_watched()

    async def _ask_again(self) -> None:
        await self._list_again()
        self._note_sync()
        for cluster in list(self._clusters.values()):
            await cluster.read_again()
        for status in self._engine.statuses():
            await self._read_crashed_runs(status)

    async def _read_crashed_runs(self, status: SpecStatus) -> None:
        for pod in filter(None, (listed.node.pod for listed in status.pods)):
            for container in pod.containers:
                if run := container.crash:
                    with suppress(KdtuiError):
                        await self._engine.inspector.log_of_run(
                            status.context, pod, container.name, run, tail=_CRASHED_LINES
                        )
