"""Where a reader stands in a container's log, and the rules for which run it reads next.

Each run goes through these states. The container's status, never the end of a response, decides when it is done.

            a followed response ends cleanly
      OPEN ─────────────────────────────────▶ DRAINED
        │  ◀─────────────────────────────────    │
        │       more lines, or a broken request  │ the run has ended, or is no longer on the node
        │                                        ▼
        └─────────────────────────────────────▶ DONE
          read to its end; or lost, with a gap
"""

from array import array
from collections import deque
from datetime import datetime, timedelta
from enum import Enum, auto

from msgspec import Struct, field
from msgspec.structs import replace

from kdtui.model.kubernetes.pod import ContainerStatus, Run
from kdtui.model.logs.lines import STAMP, Cursor, LogOptions, stamp_of, time_of

_RECENT_CRASH = timedelta(minutes=10)  # A run that died this recently is shown before the current one.
_BLOCK_LINES = 1024
_MOST_BLOCKS = 256  # 2 MiB, for more lines than a log file of the usual 10 MiB can hold.
_LONGEST_MEMORY = timedelta(minutes=5)


class RunState(Enum):
    OPEN = auto()  # The node may have lines that are not delivered yet.
    DRAINED = auto()  # All that the node had is delivered. If the log vanishes now, nothing is lost.
    DONE = auto()


class RunProgress(Struct):
    run: Run
    tail: int | None  # How much history to ask for. None once a response has begun, since the rest is then new.
    state: RunState = RunState.OPEN
    has_lines: bool = False  # Some are delivered, so the cursor is in this run and a new response must overlap it.
    exit_marked: bool = False
    unterminated: list[bytes] = field(default_factory=list)  # A last line with no newline, which may yet grow.


class Bookmark(Struct):
    """How far a container's log has been delivered. A new reader goes on from it."""

    since: datetime | None
    cursor: Cursor = field(default_factory=Cursor)
    progress: RunProgress | None = None


class Begin(Struct, frozen=True):
    """Start on the container's first run to be shown."""

    run: Run


class Read(Struct, frozen=True):
    """Ask for more of the run in progress. `run` is how the kubelet now reports it."""

    progress: RunProgress
    run: Run


class MoveOn(Struct, frozen=True):
    """Leave a run for a later one."""

    progress: RunProgress
    later: Run


Step = Begin | Read | MoveOn


def next_step(
    progress: RunProgress | None, status: ContainerStatus, options: LogOptions, launched: datetime
) -> Step | None:
    """None while there is nothing to read."""
    if progress is None:
        first = _first_run(status, options, launched)
        return Begin(first) if first else None
    reported = as_reported(progress.run, status)
    if reported and progress.state is not RunState.DONE:
        return Read(progress, reported)
    later = next((run for run in status.runs if _is_later(run, reported or progress.run)), None)
    # Without following, the output ends with the run that was alive when it was read.
    was_alive = progress.state is RunState.DONE and not (reported or progress.run).exit
    if not later or options.previous or (was_alive and not options.follow):
        return None
    return MoveOn(progress, later)


def as_reported(run: Run, status: ContainerStatus) -> Run | None:
    """How the kubelet now reports a run, if it still does."""
    for reported in reversed(status.runs):
        if _is_same(reported, run):
            return replace(reported, container_id=reported.container_id or run.container_id)
    return None


def _is_same(one: Run, other: Run) -> bool:
    """The count starts over when a node forgets its containers, so it decides only if an ID is missing."""
    if one.container_id and other.container_id:
        return one.container_id == other.container_id
    return one.number == other.number


def _is_later(run: Run, known: Run) -> bool:
    if _is_same(run, known):
        return False
    if run.number > known.number:
        return True
    # The count has started over, unless this is a dead run from before the known one.
    if not run.exit:
        return True
    if run.started_at is None or known.started_at is None:
        return False
    return run.started_at > known.started_at


def _first_run(status: ContainerStatus, options: LogOptions, launched: datetime) -> Run | None:
    if not status.runs:
        return None
    oldest, newest = status.runs[0], status.runs[-1]
    if options.previous:
        return oldest if status.last_state.terminated else None
    died_recently = oldest.ended_at is not None and oldest.ended_at > launched - _RECENT_CRASH
    # Once the newest run has ended too, it is the dead one, and the kubelet prunes the one before.
    return oldest if died_recently and not newest.exit else newest


class _Block(Struct):
    """Consecutive lines, as their hashes."""

    highest: bytes = b""  # Of the stamps in this block and before it.
    hashes: "array[int]" = field(default_factory=lambda: array("q"))


class Replays:
    """Finds where a followed response starts to repeat itself. It is given the response's new lines, in their order.

    The kubelet opens a log's current file once for each rotation. If a reader lags through two of them, the kubelet
    skips the file between and sends the current one twice. Stamps also step back between stdout and stderr, and when a
    node's clock is set. So a replay is a step back to a line that has come before, with the same stamp and bytes.
    """

    def __init__(self) -> None:
        self._blocks = deque([_Block()], maxlen=_MOST_BLOCKS)
        self._last_stamp = b""

    def split(self, lines: list[bytes]) -> tuple[list[bytes], list[bytes]]:
        """The lines before a replay begins, and those from there on."""
        start = 0
        for index in self._steps_back(lines):
            self._remember(lines[start:index])
            start = index
            if self._has_come(lines[index]):
                return lines[:index], lines[index:]
        self._remember(lines[start:])
        return lines, []

    def _steps_back(self, lines: list[bytes]) -> list[int]:
        stamps = [self._last_stamp, *[line[:STAMP] for line in lines]]
        if stamps == sorted(stamps):
            return []
        return [index for index in range(len(lines)) if stamps[index + 1] < stamps[index]]

    def _remember(self, lines: list[bytes]) -> None:
        """The stamps of `lines` do not step back."""
        if not lines:
            return
        if len(self._blocks[-1].hashes) >= _BLOCK_LINES:
            self._begin_block()
        self._last_stamp = lines[-1][:STAMP]
        block = self._blocks[-1]
        block.highest = max(block.highest, self._last_stamp)
        block.hashes.extend(map(hash, lines))

    def _begin_block(self) -> None:
        highest = self._blocks[-1].highest
        self._blocks.append(_Block(highest))
        oldest_kept = stamp_of(time_of(highest) - _LONGEST_MEMORY)
        while self._blocks[0].highest < oldest_kept:
            self._blocks.popleft()

    def _has_come(self, line: bytes) -> bool:
        for block in reversed(self._blocks):
            if block.highest < line[:STAMP]:
                return False
            if hash(line) in block.hashes:
                return True
        return False
