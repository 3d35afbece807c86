"""Log lines in a recording: their fields in a record, and which of them belong to one run of a container."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from functools import lru_cache
from itertools import groupby
from typing import Any

from kdtui.cluster.recording.records import LONGEST_RECORD, LogLines, LogRead
from kdtui.model.kubernetes.pod import Run
from kdtui.model.logs.lines import LATE, stamp_of

_LONGEST_PLAIN = LONGEST_RECORD // 8  # JSON may take six bytes for one.
_AFTER_THE_DAY = rb"T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d\.\d{9}Z .*+"
_LINES_OF_ONE_DAY = re.compile(rb"(2\d{3}-\d\d-\d\d)%s(?:\n\1%s)*+" % (_AFTER_THE_DAY, _AFTER_THE_DAY))
_Parts = Sequence[LogLines | LogRead]


def as_fields(lines: list[bytes]) -> Iterator[dict[str, Any]]:
    """For one record, or for several if the lines are too many."""
    joined = b"\n".join(lines)
    if len(joined) <= _LONGEST_PLAIN:
        try:
            yield {"text": joined.decode()}
        except UnicodeDecodeError:
            yield {"base64": joined}
    elif len(lines) == 1:
        yield {"base64": joined}
    else:
        yield from as_fields(lines[: len(lines) // 2])
        yield from as_fields(lines[len(lines) // 2 :])


def lines_of(record: LogLines | LogRead) -> list[bytes]:
    """Only those with a true stamp, since all that handles a line relies on it."""
    text = record.base64 or record.text.encode()
    lines = text.split(b"\n")
    return lines if _is_of_one_day(text) else list(filter(_is_of_one_day, lines))


def _is_of_one_day(text: bytes) -> bool:
    """Each of its lines has a true stamp, and all have the same date."""
    found = _LINES_OF_ONE_DAY.fullmatch(text)
    return found is not None and _is_a_day(found[1])


@lru_cache
def _is_a_day(text: bytes) -> bool:
    try:
        return bool(date.fromisoformat(text.decode()))
    except ValueError:
        return False


def log_of(run: Run, followed: Sequence[LogLines], reads: Sequence[LogRead], tail: int | None) -> list[bytes]:
    """Finds the log of one run of a container among the lines that were followed, and those that were read.

    A read may reach further back than the stream, or further on.
    """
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
    lines = [line for part_lines in reversed(newest_first) for line in part_lines]
    return lines if tail is None else lines[max(0, len(lines) - tail) :]
