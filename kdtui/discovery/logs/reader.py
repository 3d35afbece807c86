"""Reads one container's log, run after run, each line exactly once. `bookmark.py` has the states."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from datetime import datetime

from msgspec import Struct

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound, NotSaved, Rejected
from kdtui.cluster.protocol import LogRequest
from kdtui.discovery.backoff import Backoff, happens_within
from kdtui.discovery.logs.bookmark import (
    Begin,
    Bookmark,
    MoveOn,
    Read,
    Replays,
    RunProgress,
    RunState,
    as_reported,
    next_step,
)
from kdtui.discovery.logs.fetcher import Fetcher
from kdtui.discovery.runtime import ClusterRuntime
from kdtui.model.events import LOGS
from kdtui.model.kubernetes.pod import ContainerStatus, Pod, Run
from kdtui.model.logs.lines import LATE, MESSAGE, LogBatch, LogOptions, Mark, stamp_of, stamped
from kdtui.model.text import counted

_STATUS_LAG = 3  # Seconds by which a pod's status may trail its kubelet.
_ATTEMPTS = 3
_FIRST_RETRY_SECONDS = 0.25  # A first failure is most often just a cut.

Deliver = Callable[[list[bytes], Mark | None], Awaitable[None]]
Sink = Callable[[LogBatch], Awaitable[None]]
"""While it waits, the stream reads no further, so a slow reader loses nothing."""
ContainerKey = tuple[str, str, str]
"""A context, a pod's UID, and a container's name."""
KeptLines = Callable[[ContainerKey, bytes, int], list[bytes]]
"""Gives the last of a container's lines after a stamp, so many at most."""


class Subscription(Struct, frozen=True):
    """Who takes the lines, and which ones."""

    sink: Sink
    options: LogOptions
    launched: datetime  # By this machine's clock.
    kept_lines: KeptLines | None = None  # Set if the sink keeps them.


class _AnotherRun(Exception):
    """No request can name a run, and this response turns out to be a newer one's."""


class _Pauses:
    """How long to wait before asking again. They start over when a response proves to be a good one."""

    def __init__(self) -> None:
        self.after_failure = Backoff(2, 60)
        self.after_close = Backoff(1, 15)
        self.failures = 0
        self.marked_error = ""

    def reset(self) -> None:
        self.forget_failures()
        self.after_close.reset()
        self.marked_error = ""

    def forget_failures(self) -> None:
        self.failures = 0
        self.after_failure.reset()


class ContainerReader:
    def __init__(
        self,
        runtime: ClusterRuntime,
        subscription: Subscription,
        pod: Pod,
        name: str,
        bookmark: Bookmark,
        deliver: Deliver,
    ) -> None:
        self._runtime = runtime
        self._options = subscription.options
        self._launched = subscription.launched + runtime.cluster.clock_skew
        self._pod = pod
        self._name = name
        self._bookmark = bookmark
        self._deliver = deliver
        self._pod_is_gone = False
        self._status_changed = asyncio.Event()
        self._pauses = _Pauses()
        self._fetcher = Fetcher(runtime.cluster, bookmark, self._status_changed)

    def update(self, pod: Pod, *, gone: bool) -> None:
        before = self._phase
        self._pod = pod
        self._pod_is_gone = gone
        if self._phase != before:
            self._status_changed.set()

    async def run(self) -> None:
        """Returns when no more can come."""
        while True:
            if self._options.follow:
                await self._runtime.live.wait()  # Asking sooner would fail, or go by a status that is out of date.
            self._status_changed.clear()
            match next_step(self._bookmark.progress, self._status, self._options, self._launched):
                case Begin(run):
                    self._begin(run)
                case Read(progress, run):
                    progress.run = run
                    await self._attempt(progress)
                case MoveOn(progress, later):
                    await self._move_on(progress, later)
                case None if self._pod_is_gone or self._pod.finished or not self._options.follow:
                    return
                case None:
                    await self._status_changed.wait()

    @property
    def _status(self) -> ContainerStatus:
        return next((status for status in self._pod.statuses if status.name == self._name), ContainerStatus())

    @property
    def _phase(self) -> object:
        """All that the next step depends on."""
        status = self._status
        return status.container_id, status.restart_count, status.state.name, self._pod.finished, self._pod_is_gone

    def _begin(self, run: Run) -> None:
        is_history = run.started_at is None or run.started_at <= self._launched
        self._bookmark.progress = RunProgress(run, tail=self._options.tail if is_history else None)
        # When a pod is deleted, the kubelet reports an end even for a container that never started.
        if self._pod.deleting and not (run.started_at or run.container_id):
            self._bookmark.progress.state = RunState.DONE
        self._fetcher = Fetcher(self._runtime.cluster, self._bookmark, self._status_changed)
        self._pauses.reset()

    async def _move_on(self, progress: RunProgress, later: Run) -> None:
        progress.run = as_reported(progress.run, self._status) or progress.run
        await self._abandon(progress, "the end of the previous run is no longer on the node")
        missed = max(0, later.number - progress.run.number - 1)  # The count may have started over.
        if missed:
            await self._mark(Mark.GAP, f"{counted(missed, 'run')} no longer on the node", later.started_at)
        exit_is_untold = progress.run.exit and not progress.exit_marked and not missed
        cause = f": {progress.run.exit}" if exit_is_untold else ""
        await self._mark(Mark.RESTART, f"restarted ({later.number}){cause}", later.started_at)
        self._begin(later)

    async def _attempt(self, progress: RunProgress) -> None:
        if self._pod_is_gone:
            await self._abandon(progress, "the pod was deleted before its log was read to the end")
            return
        try:
            await self._read(progress)
        except _AnotherRun:
            pass  # The status has changed, so the next step differs.
        except TimeoutError:
            # If the pod went while its open stream was silent, it had nothing more to say.
            progress.state = RunState.DRAINED if self._pod_is_gone else RunState.OPEN
        except NotSaved as error:
            await self._abandon(progress, str(error))
        except ClusterError as error:
            await self._failed(progress, error)

    async def _read(self, progress: RunProgress) -> None:
        log = LogRequest(
            namespace=self._pod.metadata.namespace,
            pod=self._pod.metadata.name,
            container=self._name,
            follow=self._options.follow and not progress.run.exit,
            previous=self._status.has_left(progress.run),
        )
        try:
            await self._deliver_response(progress, log)
        finally:
            if self._fetcher.ended_quietly:
                self._pauses.reset()
        if not log.follow:
            await self._finish(progress)
            return
        progress.state = RunState.DRAINED
        if not (self._pod.deleting or self._pod_is_gone):
            await happens_within(self._status_changed, self._pauses.after_close.next())
        elif await happens_within(self._status_changed, _STATUS_LAG):
            await self._finish(progress)  # A deleting pod's run is read again only if the pod shows that it still runs.

    async def _deliver_response(self, progress: RunProgress, log: LogRequest) -> None:
        """Raises `TimeoutError` if it has stalled."""
        replays = Replays()
        is_first = True
        async with aclosing(self._fetcher.new_lines(log, progress)) as batches:
            async for lines in batches:
                if is_first:
                    await self._check_continuity(progress, lines[0])
                    is_first = False
                progress.state = RunState.OPEN
                progress.has_lines = True
                progress.unterminated = []
                self._pauses.reset()
                if log.follow:
                    await self._deliver_without_replays(lines, replays)
                else:
                    await self._deliver_lines(lines)

    async def _deliver_without_replays(self, lines: list[bytes], replays: Replays) -> None:
        cursor = self._bookmark.cursor
        while lines:
            fresh, replayed = replays.split(lines)
            await self._deliver_lines(fresh)
            if not replayed:
                return
            await self._mark(Mark.GAP, "earlier lines may be missing: the log was rotated faster than it was read")
            cursor.rewind()  # A replay overlaps what was delivered, just as a new response does.
            lines = cursor.unseen(replayed)

    async def _deliver_lines(self, lines: list[bytes]) -> None:
        if lines:
            self._bookmark.cursor.advance(lines)
            await self._deliver(lines, None)

    async def _check_continuity(self, progress: RunProgress, first_line: bytes) -> None:
        """A response that does not fit is a newer run's if the status soon says so. If not, the log was rotated."""
        ended_at = progress.run.ended_at
        lacks_overlap = progress.has_lines and not self._bookmark.cursor.replayed
        starts_too_late = not progress.has_lines and ended_at is not None and first_line > stamp_of(ended_at + LATE)
        if not (lacks_overlap or starts_too_late):
            return
        # A run that was drained has most likely ended, so its status gets longer to say so.
        patience = 5 * _STATUS_LAG if progress.state is RunState.DRAINED else _STATUS_LAG
        if await happens_within(self._status_changed, patience):
            raise _AnotherRun
        if lacks_overlap:
            gap = first_line[:MESSAGE] + b"lines may be missing: the log was rotated on the node"
            await self._deliver([gap], Mark.GAP)

    async def _failed(self, progress: RunProgress, error: ClusterError) -> None:
        """Ends the run if asking again is of no use, and else waits before the next attempt."""
        pauses = self._pauses
        pauses.failures += 1
        pause = pauses.after_failure.next() if pauses.failures > 1 else _FIRST_RETRY_SECONDS
        log_is_absent = isinstance(error, Rejected | NotFound)
        out_of_attempts = pauses.failures >= _ATTEMPTS
        if not log_is_absent:
            progress.state = RunState.OPEN
        if isinstance(error, Forbidden):
            self._runtime.note(LOGS, str(error))
            progress.state = RunState.OPEN if self._options.follow else RunState.DONE
        elif log_is_absent and progress.run.exit:
            if out_of_attempts:
                await self._abandon(progress, "this run's log is no longer on the node")
        elif out_of_attempts and not self._options.follow:
            self._runtime.note(LOGS, f"Cannot read the log of {self._pod.metadata.name}: {error}")
            progress.state = RunState.DONE
        elif pauses.failures > 1 and self._runtime.live.is_set() and str(error) != pauses.marked_error:
            pauses.marked_error = str(error)
            await self._mark(Mark.ERROR, f"cannot read the log, retrying: {error}")
        if self._options.follow and not self._runtime.live.is_set():
            pauses.forget_failures()  # The whole cluster is away, and the reader waits for its return instead.
        elif progress.state is not RunState.DONE:
            await happens_within(self._status_changed, pause)

    async def _abandon(self, progress: RunProgress, loss: str) -> None:
        if progress.state is RunState.OPEN:
            await self._mark(Mark.GAP, loss, progress.run.ended_at)
        if progress.state is not RunState.DONE:
            await self._finish(progress)

    async def _finish(self, progress: RunProgress) -> None:
        progress.state = RunState.DONE
        await self._deliver_lines(progress.unterminated)
        ended = progress.run.exit
        if ended and ended.exit_code and not self._pod.deleting:
            progress.exit_marked = True
            await self._mark(Mark.EXIT, f"{self._name} ended: {ended}", ended.finished_at)

    async def _mark(self, mark: Mark, text: str, time: datetime | None = None) -> None:
        since = self._bookmark.since
        if not (time and since and time < since.replace(microsecond=0)):  # A run's times have only whole seconds.
            await self._deliver([stamped(time or self._runtime.clock(), text)], mark)
