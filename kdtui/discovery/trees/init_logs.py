"""Reads the last lines of init containers that run long, now and then, and only for a few pods."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from kdtui.cluster.errors import ClusterError
from kdtui.cluster.protocol import LogRequest
from kdtui.discovery.cluster_runtime import ClusterRuntime
from kdtui.discovery.logs.whole_log import read_log
from kdtui.model.health.containers import LastLines
from kdtui.model.kubernetes.pod import Container, Pod
from kdtui.model.logs.reader import visible
from kdtui.model.masking.text import masked_lines
from kdtui.model.time import sleep

_MOST_PODS = 10
_LINES = 10
_LONGEST_LINE = 2000
_SECONDS_PER_READ = 5
_SHORTEST_PAUSE = 15
_LONGEST_PAUSE = 120


@dataclass
class _Reader:
    owner: str
    run: tuple[str, int]  # The container's name, and the run's number.
    task: asyncio.Task[None] | None = None
    lines: tuple[str, ...] = ()


class InitLogs:
    def __init__(self, runtime: ClusterRuntime, began: Callable[[], None], ended: Callable[[str], None]) -> None:
        """`began` is told of each read, and `ended` is told its pod's UID afterwards."""
        self._runtime = runtime
        self._began = began
        self._ended = ended
        self._readers: dict[str, _Reader] = {}  # By the pod's UID.

    def last_lines(self, uid: str) -> LastLines:
        reader = self._readers.get(uid)
        return {reader.run: reader.lines} if reader else {}

    def follow(self, pod: Pod, container: Container) -> bool:
        """False if there is no room for it now. The pods of one owner wait for the same thing, so one is enough."""
        uid = pod.metadata.uid
        run = (container.name, container.status.restart_count)
        if uid in self._readers and self._readers[uid].run == run:
            return True
        self.stop(uid)
        owner = next((owner.uid for owner in pod.metadata.owner_references), uid)
        if len(self._readers) >= _MOST_PODS or any(each.owner == owner for each in self._readers.values()):
            return False
        reader = self._readers[uid] = _Reader(owner, run)
        self._read_now(pod, reader, _SHORTEST_PAUSE)
        return True

    def stop(self, uid: str) -> None:
        reader = self._readers.pop(uid, None)
        if reader and reader.task:
            reader.task.cancel()

    def _read_now(self, pod: Pod, reader: _Reader, pause: float) -> None:
        self._began()
        reader.task = self._runtime.tasks.spawn(self._read(pod, reader, pause), "reading an init container's log")
        reader.task.add_done_callback(lambda _: self._ended(pod.metadata.uid))

    async def _read(self, pod: Pod, reader: _Reader, pause: float) -> None:
        """A read that fails leaves the lines of the one before."""
        metadata = pod.metadata
        request = LogRequest(
            namespace=metadata.namespace, pod=metadata.name, container=reader.run[0], tail=_LINES, is_evidence=True
        )
        with suppress(ClusterError, TimeoutError):
            async with asyncio.timeout(_SECONDS_PER_READ):
                reader.lines = _worded(await read_log(self._runtime.cluster, request))
        reader.task = self._runtime.tasks.spawn(self._read_later(pod, reader, pause), "pausing between reads of a log")

    async def _read_later(self, pod: Pod, reader: _Reader, pause: float) -> None:
        await sleep(self._runtime.timers, pause)
        self._read_now(pod, reader, min(2 * pause, _LONGEST_PAUSE))


def _worded(stamped: list[bytes]) -> tuple[str, ...]:
    messages = masked_lines([line.partition(b" ")[2].decode(errors="replace") for line in stamped])
    return tuple(text for message in messages if (text := visible(message[:_LONGEST_LINE]).strip()))
