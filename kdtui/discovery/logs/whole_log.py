"""Reads a log that is not followed, in one go."""

from contextlib import aclosing

from kdtui.cluster.errors import Rejected
from kdtui.cluster.protocol import Cluster, LogRequest
from kdtui.model.logs.lines import Splitter


async def read_log(cluster: Cluster, request: LogRequest, *, whole_lines: bool = False) -> list[bytes]:
    """A whole response, as stamped lines. `whole_lines` leaves out a last one that has no newline yet."""
    splitter = Splitter(is_since_a_time=request.since is not None)
    lines = []
    async with aclosing(cluster.logs(request)) as chunks:
        async for chunk in chunks:
            lines += splitter.feed(chunk)
    unterminated = splitter.finish()
    if not whole_lines:
        lines += unterminated
    if splitter.complaint and not lines:
        raise Rejected(splitter.complaint)
    return lines
