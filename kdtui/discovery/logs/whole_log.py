"""Reads a log that is not followed, in one go: a whole response, or the lines of one run."""

import math
from contextlib import aclosing
from datetime import datetime, timedelta

from msgspec.structs import replace

from kdtui.cluster.errors import NotFound, NotSaved, Rejected
from kdtui.cluster.protocol import Cluster, LogRequest
from kdtui.model.kubernetes.pod import ContainerStatus, Pod, Run
from kdtui.model.logs.lines import LATE, Splitter, stamp_of


async def read_log(
    cluster: Cluster, request: LogRequest, *, whole_lines: bool = False, most_bytes: float = math.inf
) -> list[bytes]:
    """A whole response, as stamped lines. `whole_lines` leaves out a last one that has no newline yet."""
    splitter = Splitter(is_since_a_time=request.since is not None)
    lines = []
    received = 0
    async with aclosing(cluster.logs(request)) as chunks:
        async for chunk in chunks:
            received += len(chunk)
            if received > most_bytes:
                raise Rejected("The log is too large to read.")
            lines += splitter.feed(chunk)
    unterminated = splitter.finish()
    if not whole_lines:
        lines += unterminated
    if splitter.complaint and not lines:
        raise Rejected(splitter.complaint)
    return lines


async def read_run(
    cluster: Cluster, pod: Pod, container: str, run: Run, tail: int, *, most_bytes: float = math.inf
) -> list[bytes]:
    """The end of one run's log. Raises `ClusterError`.

    No request can name a run, and the kubelet may be a step ahead of the pod's status. Then a run that has ended is
    under the other flag, and the lines' stamps tell which response is the right one.
    """
    status = next(status for status in pod.statuses if status.name == container)
    previous = status.has_left(run)
    request = LogRequest(
        namespace=pod.metadata.namespace,
        pod=pod.metadata.name,
        container=container,
        previous=previous,
        tail=tail,
        is_evidence=True,
    )
    refusal = None
    for attempt in (request, replace(request, previous=not previous)) if run.exit else (request,):
        try:
            if lines := _within(run, status, await read_log(cluster, attempt, most_bytes=most_bytes)):
                return lines
        except (NotFound, NotSaved, Rejected) as error:
            refusal = error if attempt is request else refusal
    if refusal:
        raise refusal
    return []


def _within(run: Run, status: ContainerStatus, lines: list[bytes]) -> list[bytes]:
    earliest = _earliest_line(run, status)
    first = stamp_of(earliest) if earliest else b""
    last = stamp_of(run.ended_at + LATE) if run.ended_at else b"~"  # After every stamp.
    return [line for line in lines if first <= line < last]


def _earliest_line(run: Run, status: ContainerStatus) -> datetime | None:
    """A start is noted after it has happened, so lines may be stamped before it, but not within the run before."""
    if not run.started_at:
        return None
    ends = [other.ended_at for other in status.runs if other.number < run.number and other.ended_at]
    after_the_run_before = [end + timedelta(seconds=1) for end in ends]  # An end has only whole seconds.
    return min(run.started_at, max([run.started_at - LATE, *after_the_run_before]))
