"""A cluster that answers from saved files, and refuses what they cannot know."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from datetime import datetime
from typing import Protocol

import msgspec

from kdtui.cluster.errors import NotSaved
from kdtui.cluster.memory.cluster import MemoryCluster
from kdtui.cluster.protocol import LogRequest, Query
from kdtui.model.errors import InputError
from kdtui.model.kubernetes.kinds import EVENT, POD, Kind
from kdtui.model.kubernetes.pod import ContainerStatus, Pod
from kdtui.model.logs.lines import LATE, stamp_of
from kdtui.model.time import LONG_AGO

_WHOLE_SECONDS = len("2006-01-02T15:04:05")


class Logs(Protocol):
    def lines(self, namespace: str, pod: str, container: str, tail: int | None) -> Iterator[list[tuple[int, bytes]]]:
        """Batches of lines, each with a rising position below 10⁹. Raises `InputError` if there is no such log."""


class DumpCluster(MemoryCluster):
    def __init__(self, logs: Logs | None) -> None:
        super().__init__()
        self._logs = logs
        self.saved_kinds: set[Kind] = {POD, EVENT}  # Of any other, nobody can say that an object does not exist.

    async def logs(self, request: LogRequest) -> AsyncGenerator[bytes]:
        """A dump's lines have no times. These stamps only order them and tie them to their run, and are never shown."""
        pod = msgspec.json.decode(self._stored(POD, request.namespace, request.pod), type=Pod)
        status = next((each for each in pod.statuses if each.name == request.container), ContainerStatus())
        if not self._logs:
            raise NotSaved("the saved cluster has no logs")
        # During a back-off, the run that ended is both the latest and the previous one.
        if request.previous and not status.state.waiting:
            raise NotSaved("a dump has no log of a previous run")
        second = stamp_of(_time_in_latest_run(status))[:_WHOLE_SECONDS]
        try:
            for batch in self._logs.lines(request.namespace, request.pod, request.container, request.tail):
                yield b"".join([b"%s.%09dZ %s\n" % (second, position, line) for position, line in batch])
                await asyncio.sleep(0)
        except InputError as error:
            raise NotSaved(str(error)) from None

    def _admit(self, verb: str, query: Query) -> None:
        if query.kind not in self.saved_kinds:
            raise NotSaved(f"The saved cluster leaves out {query.kind.plural}.")
        super()._admit(verb, query)


def _time_in_latest_run(status: ContainerStatus) -> datetime:
    """Its start, or as soon after as a line cannot be taken for a late one of the run before."""
    if not status.runs:
        return LONG_AGO
    *earlier, latest = status.runs
    time = max([latest.started_at or LONG_AGO, *(run.ended_at + LATE for run in earlier if run.ended_at)])
    return min(time, latest.ended_at or time)
