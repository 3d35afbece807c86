"""Collects what explains a failure: Kubernetes' warnings, and the last lines of dead runs."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from kdtui.cluster.errors import ClusterError
from kdtui.cluster.protocol import Cluster, LogRequest
from kdtui.discovery.cluster_runtime import ClusterRuntime
from kdtui.discovery.logs.whole_log import read_log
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
        """`arrived` is told the UID of each object about which there is news."""
        self._runtime = runtime
        self._arrived = arrived
        self._warnings: dict[str, dict[str, ClusterEvent]] = {}
        self._reads: dict[str, dict[tuple[str, int], asyncio.Task[tuple[str, ...]]]] = {}
        self._few_at_a_time = asyncio.Semaphore(8)
        self.reads_under_way = 0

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
        reads = self._reads.get(uid, {})
        return {key: read.result() for key, read in reads.items() if read.done() and not read.cancelled()}

    def read(self, pod: Pod, container: str, run: Run) -> asyncio.Task[tuple[str, ...]]:
        """Read the end of a dead run's log, once. It is empty if the kubelet no longer has it."""
        reads = self._reads.setdefault(pod.metadata.uid, {})
        key = (container, run.number)
        if key not in reads:
            self.reads_under_way += 1
            reads[key] = self._runtime.tasks.spawn(self._read(pod, container, run), "reading a crash's last lines")
            keep_newest(reads, _RUNS_KEPT + 2 * len(pod.statuses))
        return reads[key]

    def forget(self, uid: str) -> None:
        self._reads.pop(uid, None)

    async def _read(self, pod: Pod, container: str, run: Run) -> tuple[str, ...]:
        lines: list[bytes] = []
        try:
            async with self._few_at_a_time, asyncio.timeout(_PATIENCE):
                lines = await _last_lines(self._runtime.cluster, pod, container, run)
        except TimeoutError:
            pass
        except Exception as error:  # Others await this task, and the crash is worth telling without its lines.
            self._runtime.events.note_crash("reading a crash's last lines", error)
        self.reads_under_way -= 1
        asyncio.get_running_loop().call_soon(self._arrived, pod.metadata.uid)  # By then this task has its result.
        return tuple(message_of(line[:_LINE_LENGTH]) for line in lines)


async def _last_lines(cluster: Cluster, pod: Pod, container: str, run: Run) -> list[bytes]:
    status = next(status for status in pod.statuses if status.name == container)
    previous = status.has_left(run)
    # The kubelet may be a step ahead of the pod's status. Then the run is under the other flag.
    for flag in (previous, not previous):
        request = LogRequest(
            namespace=pod.metadata.namespace, pod=pod.metadata.name, container=container, previous=flag, tail=_LINES
        )
        with suppress(ClusterError):
            if lines := _within(run, await read_log(cluster, request)):
                return lines
    return []


def _within(run: Run, lines: list[bytes]) -> list[bytes]:
    """Those stamped during the run. No request can name one, so a response may be another's."""
    first = stamp_of(run.started_at) if run.started_at else b""
    last = stamp_of(run.ended_at + LATE) if run.ended_at else b"~"  # After every stamp.
    return [line for line in lines if first <= line < last]
