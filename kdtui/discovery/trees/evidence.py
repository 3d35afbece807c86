"""Collects what explains a failure: Kubernetes' warnings, and the last lines of dead runs."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from kdtui.cluster.errors import ClusterError
from kdtui.cluster.protocol import Cluster, LogRequest
from kdtui.discovery.cluster_runtime import ClusterRuntime
from kdtui.discovery.logs.reader import read_log
from kdtui.model.bounds import keep_newest
from kdtui.model.diagnosis.pod_health import LastLines
from kdtui.model.logs import LATE, message_of, stamp_of
from kdtui.model.objects import ClusterEvent
from kdtui.model.pod import Pod, Run

_LINES = 20
_LINE_LENGTH = 2000
_PATIENCE = 5
_RUNS_KEPT = 8  # For each pod.


class Evidence:
    def __init__(self, runtime: ClusterRuntime, arrived: Callable[[str], None]) -> None:
        self._runtime, self._arrived = runtime, arrived
        self._warnings: dict[str, dict[str, ClusterEvent]] = {}
        self._reads: dict[str, dict[tuple[str, int], asyncio.Task[tuple[str, ...]]]] = {}
        self._few_at_a_time = asyncio.Semaphore(8)
        self.reading = 0

    def warn(self, event: ClusterEvent, *, deleted: bool) -> None:
        uid = event.involved_object.uid
        known = self._warnings.setdefault(uid, {})
        known[event.metadata.uid] = event
        if deleted:
            del known[event.metadata.uid]
        if not known:
            del self._warnings[uid]
        self._arrived(uid)

    def warnings(self, uid: str) -> list[ClusterEvent]:
        """Newest first."""
        return sorted(self._warnings.get(uid, {}).values(), key=lambda event: event.time, reverse=True)

    def last_lines(self, uid: str) -> LastLines:
        return {key: read.result() for key, read in self._reads.get(uid, {}).items() if read.done()}

    def read(self, pod: Pod, container: str, run: Run) -> asyncio.Task[tuple[str, ...]]:
        """Read the end of a dead run's log, once. It is empty if the kubelet no longer has it."""
        reads = self._reads.setdefault(pod.metadata.uid, {})
        if (key := (container, run.number)) not in reads:
            self.reading += 1
            reads[key] = self._runtime.spawn(self._read(pod, container, run))
            keep_newest(reads, _RUNS_KEPT + 2 * len(pod.statuses))
        return reads[key]

    def forget(self, uid: str) -> None:
        self._reads.pop(uid, None)

    async def _read(self, pod: Pod, container: str, run: Run) -> tuple[str, ...]:
        status = next(each for each in pod.statuses if each.name == container)
        previous = status.has_left(run)
        lines: list[bytes] = []
        async with self._few_at_a_time:
            with suppress(TimeoutError):
                async with asyncio.timeout(_PATIENCE):
                    # The kubelet may be a step ahead of the pod's status. Then the run is under the other flag.
                    for flag in (previous, not previous):
                        lines = lines or await _lines_of(self._runtime.cluster, pod, container, run, previous=flag)
        self.reading -= 1
        asyncio.get_running_loop().call_soon(self._arrived, pod.metadata.uid)
        return tuple(message_of(line[:_LINE_LENGTH]) for line in lines)


async def _lines_of(cluster: Cluster, pod: Pod, container: str, run: Run, *, previous: bool) -> list[bytes]:
    where = pod.metadata
    request = LogRequest(namespace=where.namespace, pod=where.name, container=container, previous=previous, tail=_LINES)
    try:
        lines = await read_log(cluster, request)
    except ClusterError:
        return []
    ended = run.ended_at
    first, last = stamp_of(run.started_at) if run.started_at else b"", stamp_of(ended + LATE) if ended else b"~"
    return [line for line in lines if first <= line < last]
