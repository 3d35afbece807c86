"""Log lines as the kubelet stamps them, and the cursor that delivers each exactly once.

A line stays `bytes` from socket to screen: a 30-byte UTC stamp, a space, then the message.
Such lines sort by time as they are, and only those that someone looks at get decoded.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from itertools import dropwhile

from msgspec import Struct

from kdtui.model.events import Subject

STAMP = 30
MESSAGE = STAMP + 1
LONGEST_LINE = 16 * 2**20
MOST_ON_A_NODE = 50
LATE = timedelta(seconds=2)  # A run's end has whole seconds, and its last lines may be stamped after it.
SECONDS_END = 19  # Where a stamp's fraction starts.
_LONGEST_STAMPED = MESSAGE + LONGEST_LINE
_CUT = b" [cut at 16 MiB]"
_ANY_STAMP = re.compile(rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)(?: |$)")

# stdout and stderr are stamped separately, so their merge can step back in time.
_OVERLAP = timedelta(seconds=2)


class Mark(StrEnum):
    """A line that kdtui adds among the application's."""

    EXIT = "exit"
    RESTART = "restart"
    GAP = "gap"
    ERROR = "error"
    WARNING = "warning"
    ROLLOUT = "rollout"


class LogBatch(Struct, frozen=True):
    """Consecutive lines of one container. An empty batch only says that `subject` changed."""

    subject: Subject
    container: str
    lines: list[bytes]
    mark: Mark | None = None


class LogOptions(Struct, frozen=True, kw_only=True):
    """What a command or the dashboard asks of every stream."""

    tail: int | None = None  # For pods that existed at the start. Later ones are read whole.
    since: timedelta | None = None
    follow: bool = True
    previous: bool = False
    admits: Callable[[str], bool] = lambda container: True
    admits_pod: Callable[[str], bool] = lambda pod: True
    most_pods: int = 100
    # Following a container takes one of its node's inotify instances, of often 128. Without one, a pod cannot start.
    most_on_a_node: int | None = MOST_ON_A_NODE


def stamp_of(time: datetime) -> bytes:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}000Z".encode()


def stamped(time: datetime, message: str) -> bytes:
    return b"%s %s" % (stamp_of(time), message.encode(errors="replace"))


def time_of(line: bytes) -> datetime:
    return datetime.fromisoformat(line[:STAMP].decode())


def message_of(line: bytes) -> str:
    return line[MESSAGE:].decode(errors="replace")


def in_utc(line: bytes) -> bytes | None:
    """The line with its stamp in the standard form. None if it has none: the kubelet itself is speaking."""
    found = _ANY_STAMP.match(line)
    if not found:
        return None
    whole_seconds, fraction, zone = found.groups(b"")
    try:
        stamp = stamp_of(datetime.fromisoformat((whole_seconds + zone).decode()))
    except (ValueError, OverflowError):
        return None
    return b"%s.%sZ %s" % (stamp[:SECONDS_END], fraction.ljust(9, b"0"), line[found.end() :])


class Splitter:
    """Cuts one response into lines, wherever its chunks end."""

    def __init__(self, *, is_since_a_time: bool = False) -> None:
        self._is_since_a_time = is_since_a_time
        self._open = bytearray()  # The line whose newline has not come yet.
        self.complaint = ""  # The kubelet reports some errors inside a 200, as text with no stamp.

    def feed(self, chunk: bytes) -> list[bytes]:
        *lines, rest = chunk.split(b"\n")
        if lines:
            self._extend(lines[0])
            lines[0] = self._take_line()
        self._extend(rest)
        # CRI-O stamps each part of a line anew, so a time can fall inside one. The rest then comes with no stamp.
        # Its line began before what was asked for. A complaint differs in that no newline ends it.
        return self._checked(lines, may_complain=not self._is_since_a_time)

    def finish(self) -> list[bytes]:
        """The last line, if it lacks a newline."""
        return self._checked([self._take_line()], may_complain=True) if self._open else []

    def _extend(self, piece: bytes) -> None:
        room = _LONGEST_STAMPED + 1 - len(self._open)  # One byte over the limit shows that a line was cut.
        self._open += piece[:room]

    def _take_line(self) -> bytes:
        line = bytes(self._open)
        self._open = bytearray()
        if len(line) > _LONGEST_STAMPED:
            return line[:_LONGEST_STAMPED] + _CUT
        return line

    def _checked(self, lines: list[bytes], *, may_complain: bool) -> list[bytes]:
        """With standard stamps. A line that has no stamp is left out, and may become the complaint."""
        stamp_endings = {line[STAMP - 1 : MESSAGE] for line in lines}
        if stamp_endings <= {b"Z "}:
            return lines
        checked = []
        for line in lines:
            if fixed := in_utc(line):
                checked.append(fixed)
            elif may_complain:
                self.complaint = line[:500].decode(errors="replace")
        return checked


class Cursor:
    """A place in a container's log that a new request can find again.

    The API resumes only from a whole second, so a request replays lines. Stamps repeat and step back, so
    the place is counted: after the `ties`-th line with the highest stamp, and `trailing` lines more.
    """

    def __init__(self) -> None:
        self._high = b""  # The highest stamp that was delivered.
        self._ties = 0  # How many delivered lines have that stamp.
        self._trailing = 0  # How many were delivered after the last of those.
        self._delivered = 0
        self._before_ties = 0  # How many were delivered before the first line with that stamp.
        self._first_tie = 0  # That line's hash.
        self._ties_to_skip = 0  # What the current response has yet to replay of each.
        self._trailing_to_skip = 0
        self.replayed = False  # The current response overlaps what was delivered, so nothing fell between.

    @property
    def span(self) -> int:
        """How many of the last delivered lines it takes to count the place."""
        return self._delivered - self._before_ties

    @property
    def has_earlier_lines(self) -> bool:
        return self._before_ties > 0

    def is_at_the_end_of(self, tail: list[bytes]) -> bool:
        """Whether a log's last lines are all delivered. `tail` must be longer than the span, if the log is."""
        reached = self._from_high(tail)
        return not tail or (len(reached) == self.span and self._begins_at_first_tie(reached))

    def is_found_in(self, tail: list[bytes]) -> bool | None:
        """Whether a response that begins so goes back far enough to count the place. None until its lines tell."""
        reached = self._from_high(tail)
        if not reached:
            return None
        starts_before = len(reached) < len(tail)
        return starts_before and self._begins_at_first_tie(reached)

    def _from_high(self, lines: list[bytes]) -> list[bytes]:
        return list(dropwhile(lambda line: line[:STAMP] < self._high, lines))

    def _begins_at_first_tie(self, lines: list[bytes]) -> bool:
        return bool(lines) and hash(lines[0]) == self._first_tie

    def rewind(self) -> datetime | None:
        """Prepare for a new response, and give the time to ask it from."""
        self._ties_to_skip = self._ties
        self._trailing_to_skip = self._trailing
        self.replayed = False
        return time_of(self._high) - _OVERLAP if self._high else None

    def unseen(self, lines: list[bytes]) -> list[bytes]:
        """Drop the replayed lines."""
        for index, line in enumerate(lines):
            is_replaying = self._ties_to_skip or self._trailing_to_skip
            # A higher stamp is new, even if the response has left out some of the lines that were counted.
            if not is_replaying or line[:STAMP] > self._high:
                self._ties_to_skip = 0
                self._trailing_to_skip = 0
                return lines[index:]
            self.replayed = True
            if not self._ties_to_skip:
                self._trailing_to_skip -= 1
            elif line.startswith(self._high):
                self._ties_to_skip -= 1
        return []

    def advance(self, lines: list[bytes]) -> None:
        """Move past lines that are being delivered."""
        if not lines:
            return
        delivered_before = self._delivered
        self._delivered += len(lines)
        highest = max(lines)[:STAMP]  # A line begins with its stamp, so lines compare as their stamps do.
        if highest < self._high:
            self._trailing += len(lines)
            return
        ties = [index for index, line in enumerate(lines) if line >= highest]
        if highest > self._high:
            self._before_ties = delivered_before + ties[0]
            self._first_tie = hash(lines[ties[0]])
            self._high = highest
            self._ties = 0
        self._ties += len(ties)
        self._trailing = len(lines) - 1 - ties[-1]
