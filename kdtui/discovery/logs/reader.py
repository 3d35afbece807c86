"""Reads one container's log, run after run, each line exactly once.

The container's state, never the end of a response, decides when a run is over.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from datetime import datetime, timedelta

from msgspec import Struct, field
from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound, Rejected
from kdtui.cluster.protocol import Cluster, LogRequest
from kdtui.discovery.backoff import Backoff, happens_within
from kdtui.discovery.cluster_runtime import ClusterRuntime
from kdtui.model.logs import LATE, MESSAGE, Cursor, LogOptions, Mark, Splitter, stamp_of, stamped
from kdtui.model.pod import ContainerStatus, Pod, Run
from kdtui.model.text import counted

Deliver = Callable[[list[bytes], Mark | None], Awaitable[None]]

_RECENT_CRASH = timedelta(minutes=10)  # A run that died this recently is shown before the current one.
_STATUS_LAG = 3  # Seconds by which a pod's status may trail its kubelet.
_ATTEMPTS = 3


class _Progress(Struct):
    """How far the current run has been read."""

    run: Run
    tail: int | None
    anchored: bool = False  # The cursor is in this run, so a new response must overlap it.
    closed: bool = False  # A followed response ended cleanly, as it does when the run ends.
    done: bool = False
    exit_told: bool = False
    unterminated: list[bytes] | None = None  # A last line with no newline, which may yet grow.


class Bookmark(Struct):
    """How far a container's log has been delivered. A new reader goes on from it."""

    since: datetime | None
    cursor: Cursor = field(default_factory=Cursor)
    progress: _Progress | None = None


async def read_log(cluster: Cluster, request: LogRequest) -> list[bytes]:
    """A whole response, as stamped lines."""
    splitter, lines = Splitter(), []
    async with aclosing(cluster.logs(request)) as chunks:
        async for chunk in chunks:
            lines += splitter.feed(chunk)
    lines += splitter.finish()
    if splitter.complaint and not lines:
        raise Rejected(splitter.complaint)
    return lines


class ContainerReader:
    def __init__(
        self,
        runtime: ClusterRuntime,
        pod: Pod,
        name: str,
        options: LogOptions,
        launched: datetime,
        at: Bookmark,
        deliver: Deliver,
    ) -> None:
        self._runtime, self._pod, self._name = runtime, pod, name
        self._options, self._launched, self._deliver = options, launched, deliver
        self._gone = False
        self._changed = asyncio.Event()
        self._bookmark = at
        self._told_error, self._failures = "", 0
        self._failing, self._closing = Backoff(2, 60), Backoff(1, 15)
        # Logs have no heartbeat. After a silence the stream is reopened, less often the longer it lasts.
        self._silence = Backoff(15, 300)

    def update(self, pod: Pod, *, gone: bool) -> None:
        before = self._phase
        self._pod, self._gone = pod, gone
        if self._phase != before:
            self._changed.set()

    async def run(self) -> None:
        """Returns when no more can come."""
        while True:
            if self._options.follow:
                await self._runtime.live.wait()  # Asking sooner would fail, or go by a status that is out of date.
            self._changed.clear()
            if progress := await self._advance():
                await self._attempt(progress)
            elif self._gone or self._pod.finished or not self._options.follow:
                return
            else:
                await self._changed.wait()

    @property
    def _status(self) -> ContainerStatus:
        return next((each for each in self._pod.statuses if each.name == self._name), ContainerStatus())

    @property
    def _phase(self) -> object:
        return self._status.restart_count, self._status.state.name, self._pod.finished, self._gone

    async def _advance(self) -> _Progress | None:
        """The run to read now, after the marks that lead up to it."""
        runs, before = self._status.runs, self._bookmark.progress
        if before is None:
            return self._begin(runs[0]) if (runs := self._at_launch(runs)) else None
        current = next((run for run in runs if run.number == before.run.number), None)
        before.run = current or before.run
        if current and not before.done:
            return before
        later = next((run for run in runs if run.number > before.run.number), None)
        snapshot_taken = before.done and not before.run.exit and not self._options.follow
        if not later or self._options.previous or snapshot_taken:
            return None
        await self._abandon(before, "the end of the previous run is no longer on the node")
        if missed := later.number - before.run.number - 1:
            await self._mark(Mark.GAP, f"{counted(missed, 'run')} no longer on the node", later.started_at)
        cause = f": {before.run.exit}" if before.run.exit and not (before.exit_told or missed) else ""
        await self._mark(Mark.RESTART, f"restarted ({later.number}){cause}", later.started_at)
        return self._begin(later)

    def _at_launch(self, runs: list[Run]) -> list[Run]:
        if self._options.previous:
            return runs[:1] if self._status.last_state.terminated else []
        ended = runs[0].ended_at if runs else None
        # Once the current run has ended too, it is the dead one, and the kubelet prunes the one before.
        recent = ended and ended > self._launched - _RECENT_CRASH
        return runs if recent and not runs[-1].exit else runs[-1:]

    def _begin(self, run: Run) -> _Progress:
        is_history = run.started_at is None or run.started_at <= self._launched
        self._bookmark.progress = _Progress(run, self._options.tail if is_history else None)
        self._recovered()
        return self._bookmark.progress

    def _recovered(self) -> None:
        self._told_error = ""
        self._failures = self._failing.failures = self._closing.failures = self._silence.failures = 0

    async def _attempt(self, progress: _Progress) -> None:
        if self._changed.is_set():  # While the marks were being delivered.
            return
        if self._gone:
            await self._abandon(progress, "the pod was deleted before its log was read to the end")
            return
        try:
            await self._read(progress)
        except TimeoutError:
            progress.closed = self._gone
        except ClusterError as error:
            await self._failed(progress, error)

    async def _read(self, progress: _Progress) -> None:
        run, where = progress.run, self._pod.metadata
        request = LogRequest(
            namespace=where.namespace, pod=where.name, container=self._name, previous=self._status.has_left(run)
        )
        if progress.tail == 0:  # Even with no history wanted, a cut needs a place to resume from.
            self._bookmark.cursor.advance(await read_log(self._runtime.cluster, replace(request, tail=10)))
            progress.tail = None
        follow = self._options.follow and not run.exit
        since = self._bookmark.cursor.rewind() or self._bookmark.since
        request = replace(request, follow=follow, since=since, tail=progress.tail)
        splitter = Splitter()
        if not await self._pump(progress, request, splitter):
            return
        unterminated = self._bookmark.cursor.unseen(splitter.finish())
        if splitter.complaint:
            raise Rejected(splitter.complaint)
        progress.unterminated, progress.closed = unterminated, follow
        if follow:
            # A deleting pod's run is not read again, unless the pod shows that it still runs.
            deleting = self._pod.deleting or self._gone
            moved = await happens_within(self._changed, _STATUS_LAG if deleting else self._closing.next())
            if not (moved and deleting):
                return
        await self._finish(progress)

    async def _pump(self, progress: _Progress, request: LogRequest, splitter: Splitter) -> bool:
        """Deliver a response's new lines. False if it turns out to be another run's."""
        vouched, patience = False, self._silence.next()
        async with aclosing(self._runtime.cluster.logs(request)) as chunks:
            while True:
                async with asyncio.timeout(patience if request.follow else None):
                    if (chunk := await anext(chunks, None)) is None:
                        return True
                progress.tail = None  # From now on, all that is not yet delivered is new.
                if not (lines := self._bookmark.cursor.unseen(splitter.feed(chunk))):
                    continue
                if not vouched and not (vouched := await self._vouch(progress, lines[0])):
                    return False
                self._bookmark.cursor.advance(lines)
                progress.anchored, progress.closed, progress.unterminated = True, False, None
                self._recovered()
                patience = self._silence.first
                await self._deliver(lines, None)

    async def _vouch(self, progress: _Progress, first: bytes) -> bool:
        """No request can name a run. A response that does not fit is a newer run's, or follows a rotation."""
        adrift = progress.anchored and not self._bookmark.cursor.replayed
        ended = progress.run.ended_at
        too_late = not progress.anchored and ended is not None and first > stamp_of(ended + LATE)
        patience = 5 * _STATUS_LAG if progress.closed else _STATUS_LAG
        if (adrift or too_late) and await happens_within(self._changed, patience):
            return False
        if adrift:
            await self._deliver([first[:MESSAGE] + b"lines may be missing: the log was rotated on the node"], Mark.GAP)
        return True

    async def _failed(self, progress: _Progress, error: ClusterError) -> None:
        absent = isinstance(error, Rejected | NotFound)
        self._failures += 1
        pause = self._failing.next() if self._failures > 1 else 0.25  # The first is most often just a cut.
        progress.closed &= absent
        pruned = absent and progress.run.exit is not None
        if isinstance(error, Forbidden):
            self._runtime.note("logs", str(error))
            progress.done = not self._options.follow
        elif self._failures >= _ATTEMPTS and pruned:
            await self._abandon(progress, "this run's log is no longer on the node")
        elif self._failures >= _ATTEMPTS and not self._options.follow:
            self._runtime.note("logs", f"Cannot read the log of {self._pod.metadata.name}: {error}")
            progress.done = True
        elif self._failures > 1 and self._runtime.live.is_set() and str(error) != self._told_error and not pruned:
            self._told_error = str(error)
            await self._mark(Mark.ERROR, f"cannot read the log, retrying: {error}")
        if not self._runtime.live.is_set() and self._options.follow:
            self._failures = self._failing.failures = pause = 0
        if not progress.done:
            await happens_within(self._changed, pause)

    async def _abandon(self, progress: _Progress, loss: str) -> None:
        if not progress.done:
            if not progress.closed:
                await self._mark(Mark.GAP, loss, progress.run.ended_at)
            await self._finish(progress)

    async def _finish(self, progress: _Progress) -> None:
        progress.done = True
        if lines := progress.unterminated:
            self._bookmark.cursor.advance(lines)
            await self._deliver(lines, None)
        if (ended := progress.run.exit) and ended.exit_code and not self._pod.deleting:
            progress.exit_told = True
            await self._mark(Mark.EXIT, f"{self._name} ended: {ended}", ended.finished_at)

    async def _mark(self, mark: Mark, text: str, time: datetime | None = None) -> None:
        await self._deliver([stamped(time or self._runtime.clock(), text)], mark)
