"""Reads one container's log for its errors: its history once, and after that what is new.

It asks again and again, and follows nothing. So a wait takes no inotify instance from a node, and a flood of lines is
sampled, at a fixed cost.
"""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError
from kdtui.cluster.protocol import LogRequest
from kdtui.discovery.logs.streams import LogStreams
from kdtui.discovery.logs.whole_log import read_log
from kdtui.discovery.runtime import ClusterRuntime
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.logs.grouping import parts_of
from kdtui.model.logs.lines import STAMP, stamp_of, time_of
from kdtui.model.logs.tally import Source, Tally

_LINES_PER_READ = 2000
_BYTES_OF_A_READ = 16 * 2**20  # At most, however long its lines are.
_BYTES_OF_A_START = 2**18
_SECONDS_PER_READ = 5
_LINES_PER_PART = 20
_SECONDS_PER_TURN = 0.001  # A key needs several turns of the loop before it is painted, and waits in each.
_SECONDS_BETWEEN_TURNS = 0.002  # Beside a dashboard.


class Sampling:
    """What all samplers of one cluster share."""

    def __init__(self, runtime: ClusterRuntime, streams: LogStreams | None) -> None:
        self.runtime = runtime
        self.streams = streams
        self._few_reads_at_a_time = asyncio.Semaphore(8)
        self._one_count_at_a_time = asyncio.Lock()

    async def read(self, request: LogRequest) -> list[bytes]:
        """Raises `ClusterError` or `TimeoutError`."""
        async with self._few_reads_at_a_time, asyncio.timeout(_SECONDS_PER_READ):
            return await read_log(self.runtime.cluster, request, whole_lines=True, most_bytes=_BYTES_OF_A_READ)

    async def count(self, tally: Tally, source: Source, lines: Sequence[bytes]) -> None:
        async with self._one_count_at_a_time:
            turn_began = time.perf_counter()
            for part in parts_of(lines, _LINES_PER_PART):
                tally.add(source, part)
                if time.perf_counter() - turn_began > _SECONDS_PER_TURN:
                    await asyncio.sleep(_SECONDS_BETWEEN_TURNS if self.streams else 0)
                    turn_began = time.perf_counter()


class Sampler:
    def __init__(
        self,
        sampling: Sampling,
        pod: Pod,
        latest: Callable[[], Pod | None],
        container: str,
        revision: str,
        tally: Tally,
    ) -> None:
        """`latest` gives the pod as it is now, for as long as it is there."""
        self._sampling = sampling
        self._runtime = sampling.runtime
        self._last_seen = pod
        self._latest = latest
        self._container = container
        self._tally = tally
        self._request = LogRequest(namespace=pod.metadata.namespace, pod=pod.metadata.name, container=container)
        self._key = (sampling.runtime.context.name, pod.metadata.uid, container)
        self._counted = b""  # The latest stamp that is.
        self._read_at: datetime | None = None
        self.revision = revision
        self.is_done = False  # Its pod is shutting down, and all before that is counted.

    @property
    def has_read(self) -> bool:
        return self._read_at is not None

    @property
    def pod(self) -> Pod:
        self._last_seen = self._latest() or self._last_seen
        return self._last_seen

    async def read(self, bytes_of_history: int) -> ClusterError | TimeoutError | None:
        """Gives what kept it from reading, if anything did."""
        now = self._runtime.clock()
        was_stopping = self.pod.deleting
        try:
            lines, is_cut = await (self._new_lines() if self._read_at else self._history(bytes_of_history))
        except (ClusterError, TimeoutError) as error:
            return error
        await self._count(lines, None if is_cut else self._read_at, now)
        if is_cut and not self._read_at and self._runtime.context.has_log_times:
            await self._count_its_start(before=lines[0])
        self._read_at = now
        self.is_done = was_stopping
        return None

    async def _history(self, most_bytes: int) -> tuple[list[bytes], bool]:
        """With whether there are earlier lines. No request can ask for a log's last bytes, so a first one measures."""
        try:
            lines = await self._sampling.read(replace(self._request, tail=_LINES_PER_READ))
        except (ClusterError, TimeoutError):
            if lines := self._streamed_lines():  # The pod has gone before the request came.
                return lines, False
            raise
        if len(lines) < _LINES_PER_READ:
            return lines, False
        affordable = most_bytes * len(lines) // sum(map(len, lines))
        if affordable > len(lines):
            with suppress(ClusterError, TimeoutError):
                lines = await self._sampling.read(replace(self._request, tail=affordable))
        return lines, len(lines) >= affordable

    async def _count_its_start(self, before: bytes) -> None:
        """It shows which errors the program logs only while it warms up."""
        with suppress(ClusterError, TimeoutError):
            first_lines = await self._sampling.read(replace(self._request, most_bytes=_BYTES_OF_A_START))
            if lines := [line for line in first_lines if line < before]:
                await self._count(lines, None, time_of(lines[-1]))

    async def _new_lines(self) -> tuple[list[bytes], bool]:
        """With whether there were more. Where the dashboard follows the log, they cost no request."""
        if self._sampling.streams and self._sampling.streams.is_following(self._key):
            lines = self._streamed_lines()
        else:
            since = time_of(self._counted) if self._counted else None
            answer = await self._sampling.read(replace(self._request, since=since, tail=_LINES_PER_READ))
            lines = [line for line in answer if line[:STAMP] > self._counted]
        return lines, len(lines) >= _LINES_PER_READ

    def _streamed_lines(self) -> list[bytes]:
        streams = self._sampling.streams
        return streams.kept_lines(self._key, self._counted, _LINES_PER_READ) if streams else []

    async def _count(self, lines: list[bytes], start: datetime | None, end: datetime) -> None:
        """With no `start`, the lines are all that is known to be read. What a pod logs as it shuts down is left out."""
        pod = self.pod
        source = source_of(pod, self._container)
        self._counted = max(self._counted, max(lines, default=b"")[:STAMP])
        if stop := _told_to_stop(pod):
            last = stamp_of(stop)
            lines = [line for line in lines if line < last]
            end = min(end, stop)
        await self._sampling.count(self._tally, source, lines)
        start = start or (time_of(lines[0]) if lines else None)
        self._tally.cover(source, start.timestamp() if start else source.started, end.timestamp())


def source_of(pod: Pod, container: str) -> Source:
    status = next(status for status in pod.statuses if status.name == container)
    started = status.runs[-1].started_at if status.runs else None
    started = started or pod.metadata.created
    if pod.ready:
        ready = max(started, pod.ready_since).timestamp()
    else:  # One that is leaving is no longer ready, and does not say since when it was.
        ready = started.timestamp() if pod.deleting else math.inf
    return Source(pod.metadata.name, container, started.timestamp(), ready)


def _told_to_stop(pod: Pod) -> datetime | None:
    """Its deletionTimestamp is the end of its grace period."""
    due = pod.metadata.deletion_timestamp
    return due and due - timedelta(seconds=pod.spec.termination_grace_period_seconds)
