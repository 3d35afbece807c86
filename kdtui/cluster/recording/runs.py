"""Finds the log of one run of a container among the lines that were followed, and those that were read."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from kdtui.cluster.recording.lines import lines_of
from kdtui.cluster.recording.records import LogLines, LogRead
from kdtui.model.kubernetes.pod import Run
from kdtui.model.logs.lines import LATE, stamp_of

_Parts = Sequence[LogLines | LogRead]


def log_of(run: Run, followed: Sequence[LogLines], reads: Sequence[LogRead], tail: int | None) -> list[bytes]:
    """A read may reach further back than the stream, or further on."""
    streamed = _last(_of_run(run, list(_between_restarts(followed))), tail)
    newest_first = [[read] for read in reversed(reads)]
    # The longest read of a run that has ended is the best. For one that goes on, it is the latest.
    read = _last(_of_run(run, sorted(newest_first, key=_first_line) if run.exit else newest_first), tail)
    if not streamed:
        return read
    first, last = streamed[0], max(streamed)
    lines = [*(line for line in read if line < first), *streamed, *(line for line in read if line > last)]
    return lines if tail is None else lines[max(0, len(lines) - tail) :]


def _between_restarts(followed: Sequence[LogLines]) -> Iterator[_Parts]:
    for is_restart, parts in groupby(followed, lambda part: part.mark == "restart"):
        if not is_restart and (own := [part for part in parts if not part.mark]):
            yield own


def _of_run(run: Run, candidates: Sequence[_Parts]) -> _Parts:
    """The first that begins during the run. A runtime may note the start late, so else one that begins just before."""
    if not run.started_at:
        return ()
    end = stamp_of(run.ended_at + LATE) if run.ended_at else b"~"
    for start in (run.started_at, run.started_at - LATE):
        if found := next((parts for parts in candidates if stamp_of(start) <= _first_line(parts) < end), None):
            return found
    return ()


def _first_line(parts: _Parts) -> bytes:
    return next(iter(lines_of(parts[0])), b"")


def _last(parts: _Parts, tail: int | None) -> list[bytes]:
    newest_first = []
    count = 0
    for part in reversed(parts):
        if tail is not None and count >= tail:
            break
        newest_first.append(lines_of(part))
        count += len(newest_first[-1])
    lines = [line for each in reversed(newest_first) for line in each]
    return lines if tail is None else lines[max(0, len(lines) - tail) :]
