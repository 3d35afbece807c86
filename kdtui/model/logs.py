"""Log lines as the kubelet stamps them, and the cursor that delivers each exactly once.

A line stays `bytes` from socket to screen: a 30-byte UTC stamp, a space, then the message.
Such lines sort by time as they are, and only those that someone looks at get decoded.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from msgspec import Struct

from kdtui.model.events import Subject

STAMP = 30
MESSAGE = STAMP + 1
LONGEST_LINE = 16 * 2**20
LATE = timedelta(seconds=2)  # A run's end has whole seconds, and its last lines may be stamped after it.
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
    most_pods: int = 100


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
    try:
        second = stamp_of(datetime.fromisoformat((found[1] + found[3]).decode()))[:19]
    except (ValueError, OverflowError):
        return None
    return b"%s.%sZ %s" % (second, (found[2] or b"").ljust(9, b"0"), line[found.end() :])


class Splitter:
    """Cuts one response into lines, wherever its chunks end."""

    def __init__(self) -> None:
        self._open = bytearray()
        self.complaint = ""  # The kubelet reports some errors inside a 200, as text with no stamp.

    def feed(self, chunk: bytes) -> list[bytes]:
        *lines, rest = chunk.split(b"\n")
        if lines:
            self._extend(lines[0])
            lines[0] = self._take()
        self._extend(rest)
        return self._checked(lines)

    def finish(self) -> list[bytes]:
        """The last line, if it lacks a newline."""
        return self._checked([self._take()]) if self._open else []

    def _extend(self, piece: bytes) -> None:
        self._open += piece[: MESSAGE + LONGEST_LINE + 1 - len(self._open)]

    def _take(self) -> bytes:
        line, self._open = bytes(self._open), bytearray()
        return line if len(line) <= MESSAGE + LONGEST_LINE else line[: MESSAGE + LONGEST_LINE] + _CUT

    def _checked(self, lines: list[bytes]) -> list[bytes]:
        if {line[STAMP - 1 : MESSAGE] for line in lines} <= {b"Z "}:
            return lines
        checked = []
        for line in lines:
            if fixed := in_utc(line):
                checked.append(fixed)
            else:
                self.complaint = line[:500].decode(errors="replace")
        return checked


class Cursor:
    """A place in a container's log that a new request can find again.

    The API resumes only from a whole second, so a request replays lines. Stamps repeat and step back, so
    the place is counted: after the `ties`-th line with the highest stamp, and `trailing` lines more.
    """

    def __init__(self) -> None:
        self._high = b""
        self._ties = self._trailing = 0
        self._ties_to_skip = self._trailing_to_skip = 0
        self.replayed = False  # The current response overlaps what was delivered, so nothing fell between.

    def rewind(self) -> datetime | None:
        """Prepare for a new response, and give the time to ask it from."""
        self._ties_to_skip, self._trailing_to_skip = self._ties, self._trailing
        self.replayed = False
        return time_of(self._high) - _OVERLAP if self._high else None

    def unseen(self, lines: list[bytes]) -> list[bytes]:
        """Drop the replayed lines."""
        for index, line in enumerate(lines):
            if not (self._ties_to_skip or self._trailing_to_skip) or line[:STAMP] > self._high:
                self._ties_to_skip = self._trailing_to_skip = 0
                return lines[index:]
            self.replayed = True
            if self._ties_to_skip:
                self._ties_to_skip -= line.startswith(self._high)
            else:
                self._trailing_to_skip -= 1
        return []

    def advance(self, lines: list[bytes]) -> None:
        """Move past lines that are being delivered."""
        stamps = [line[:STAMP] for line in lines]
        highest = max(stamps, default=b"")
        if not stamps or highest < self._high:
            self._trailing += len(stamps)
            return
        self._ties = stamps.count(highest) + (self._ties if highest == self._high else 0)
        self._high, self._trailing = highest, stamps[::-1].index(highest)
