"""Counts the lines, requests and errors of one revision's pods, second by second and within fixed bounds."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Self

from msgspec import Struct, field

from kdtui.model.log_errors import FIVE_HUNDREDS
from kdtui.model.logs.answers import is_of_a_probe, route_in, status_in
from kdtui.model.logs.crashes import excerpt_of_record, readable
from kdtui.model.logs.error_patterns import Complaint, Pattern, complaint_in, message_in, pattern_of_an_answer
from kdtui.model.logs.grouping import whole_records
from kdtui.model.logs.lines import MESSAGE, SECONDS_END, time_of
from kdtui.model.logs.record import Level, level_of
from kdtui.model.masking.text import masked_lines
from kdtui.model.patterns import lazy_pattern

START_UP = timedelta(seconds=10)  # For so long after a pod is ready, its errors say nothing of its revision.
MOST_PATTERNS = 200
MOST_COUNTS = 10_000  # Each is of one second, and of the lines, the requests or one pattern.
_LEFT_BY_TRIMMING = 0.75
_MOST_REMEMBERED = 2000  # Shapes of lines whose pattern is known.
_LONGEST_SHAPE = 2000
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
_MOST_ROUTES = 20
_ERROR_FIELD = lazy_pattern(r'"(?:err|error|exception|stack)"| err(?:or)?=')

BySecond = Counter[int]
"""Counts, by the second since 1970."""


class Series(Struct):
    """What some containers logged, and when."""

    lines: BySecond = field(default_factory=Counter)  # Records, without those of probes.
    requests: BySecond = field(default_factory=Counter)
    errors: dict[Pattern, BySecond] = field(default_factory=dict)
    spans: list[tuple[float, float]] = field(default_factory=list)  # For each container, the times that were read.

    @property
    def seconds(self) -> float:
        """Those of several containers add up."""
        return sum(end - start for start, end in self.spans)

    @property
    def start(self) -> float:
        return min((start for start, _ in self.spans), default=0)

    @property
    def end(self) -> float:
        return max((end for _, end in self.spans), default=0)

    @property
    def size(self) -> int:
        return len(self.lines) + len(self.requests) + sum(map(len, self.errors.values())) + len(self.spans)

    def between(self, start: float, end: float = float("inf")) -> "Series":
        def within(counts: BySecond) -> BySecond:
            return Counter({second: count for second, count in counts.items() if start <= second < end})

        errors = {pattern: part for pattern, counts in self.errors.items() if (part := within(counts))}
        spans = [(max(start, first), min(end, last)) for first, last in self.spans if first < end and last > start]
        return Series(within(self.lines), within(self.requests), errors, spans)

    def __add__(self, other: Self) -> "Series":
        patterns = self.errors | other.errors
        errors = {each: self.errors.get(each, Counter()) + other.errors.get(each, Counter()) for each in patterns}
        return Series(self.lines + other.lines, self.requests + other.requests, errors, self.spans + other.spans)

    def cover(self, start: float, end: float) -> None:
        """A read that goes on where another ended makes that one's span longer."""
        if start >= end:
            return
        for index in reversed(range(len(self.spans))):
            if self.spans[index][1] == start:
                self.spans[index] = (self.spans[index][0], end)
                return
        self.spans.append((start, end))

    def trimmed(self) -> "Series":
        """Without its oldest seconds, if it has grown too large."""
        if self.size <= MOST_COUNTS:
            return self
        seconds = [second for counts in (self.lines, self.requests, *self.errors.values()) for second in counts]
        newest_first = sorted([*seconds, *(end for _, end in self.spans)], reverse=True)
        return self.between(newest_first[int(MOST_COUNTS * _LEFT_BY_TRIMMING)] + 1)


class Source(Struct, frozen=True):
    """A run of a container. Times are in seconds since 1970."""

    pod: str
    container: str
    started: float
    ready: float  # Infinite until it is.

    @property
    def steady_from(self) -> float:
        return self.ready + START_UP.total_seconds()


class Seen(Struct):
    """All occurrences of one pattern."""

    message: str
    is_harmful: bool
    source: Source  # Of the example.
    example: tuple[str, ...]
    first: datetime
    last: datetime
    count: int = 0
    is_in_start_up: bool = False  # Some were.
    latest_age: float = 0  # The longest that a container had been ready when it logged one.


class Tally:
    def __init__(self, *, keeps_every_second: bool = False) -> None:
        """`keeps_every_second` is for one that is given a bounded number of lines."""
        self._keeps_every_second = keeps_every_second
        self.starting = Series()
        self.steady = Series()
        self.seen: dict[Pattern, Seen] = {}
        self.lines = 0
        self.requests = 0
        self.began = float("inf")  # When the first of its containers did.
        self.oldest_age = 0.0  # The longest that a container had been ready when it was read.
        self.forgotten = 0  # No pattern that was dropped for room has come more often than this.
        self._busy_ages: set[int] = set()  # The seconds of their start-up in which containers logged.
        self._routes: set[str] = set()
        self._complaints: dict[bytes, Complaint | None] = {}  # By the shape of a line.

    @property
    def end(self) -> float:
        return max(self.starting.end, self.steady.end)

    @property
    def shows_a_start(self) -> bool:
        """It has a pod's first seconds, and those had traffic. For a pod that has run long, they are rotated away."""
        return len(self._busy_ages) > START_UP.total_seconds() / 2

    def cover(self, source: Source, start: float, end: float) -> None:
        """All that the container logged in that time is counted, even if that was nothing."""
        self.began = min(self.began, source.started)
        self.oldest_age = max(self.oldest_age, end - source.ready)
        self.starting.cover(start, min(end, source.steady_from))
        self.steady.cover(max(start, source.steady_from), end)
        self._trim()

    def add(self, source: Source, lines: Sequence[bytes]) -> None:
        """The stamped lines are consecutive, and end with a whole record."""
        self.lines += len(lines)
        steady_from = source.steady_from
        for record in whole_records(lines):
            second = _second_of(record[0][:SECONDS_END])
            series = self.steady if second >= steady_from else self.starting
            first = readable(record[0])
            status = status_in(first)
            if status and len(record) == 1 and is_of_a_probe(first):
                continue
            series.lines[second] += 1
            if source.ready <= second < steady_from:
                self._busy_ages.add(int(second - source.ready))
            if status:
                self._add_an_answer(status, first, record, source, series)
            elif complaint := self._complaint_in(record):
                self._count(complaint, record, source, series)
        self._trim()

    def _add_an_answer(self, status: int, line: str, record: Sequence[bytes], source: Source, series: Series) -> None:
        """Its line may also tell an error in words. A trace on stderr may follow any line of stdout."""
        may_tell_more = level_of(line) >= Level.WARN or _ERROR_FIELD.search(line) is not None
        told = record if may_tell_more else record[1:]
        complaint = self._complaint_in(told) if told else None
        if complaint and may_tell_more and not complaint.pattern.says_more_than_a_request:
            complaint = None
        if complaint:
            self._count(complaint, told, source, series)
        if status >= 500:
            self._count(self._answer(status, line), record[:1], source, series)
        if status >= 500 or not (complaint and may_tell_more):  # Else the status may be that of a call which it made.
            series.requests[_second_of(record[0][:SECONDS_END])] += 1
            self.requests += 1

    def _answer(self, status: int, line: str) -> Complaint:
        route = route_in(line)
        if len(self._routes) < _MOST_ROUTES:
            self._routes.add(route)
        return Complaint(pattern_of_an_answer(status, route if route in self._routes else ""), is_harmful=True)

    def _complaint_in(self, record: Sequence[bytes]) -> Complaint | None:
        """Most lines differ from an earlier one only in their digits. The level of some loggers is a number, too."""
        if len(record) > 1 or len(record[0]) > _LONGEST_SHAPE or record[0].startswith(b"{", MESSAGE):
            return complaint_in(list(map(readable, record)))
        shape = record[0][MESSAGE:].translate(_DIGITS_TO_ZERO)
        if shape not in self._complaints:
            if len(self._complaints) >= _MOST_REMEMBERED:
                self._complaints.clear()
            self._complaints[shape] = complaint_in([readable(record[0])])
        return self._complaints[shape]

    def rest(self) -> None:
        """Frees what only speeds up a long read."""
        self._complaints = {}

    def _count(self, complaint: Complaint, record: Sequence[bytes], source: Source, series: Series) -> None:
        pattern, time = complaint.pattern, time_of(record[0])
        seen = self.seen.get(pattern)
        if seen is None:
            messages = masked_lines(list(map(readable, record)))
            message = FIVE_HUNDREDS if pattern.is_of_answers else message_in(messages)
            example = excerpt_of_record(messages)
            seen = self.seen[pattern] = Seen(message, complaint.is_harmful, source, example, time, time)
        seen.count += 1
        seen.first = min(seen.first, time)
        seen.last = max(seen.last, time)
        seen.is_in_start_up |= series is self.starting
        seen.latest_age = max(seen.latest_age, time.timestamp() - source.ready)
        series.errors.setdefault(pattern, Counter())[int(time.timestamp())] += 1

    def _trim(self) -> None:
        if sum(not pattern.is_of_answers for pattern in self.seen) > MOST_PATTERNS:
            texts = (pattern for pattern in self.seen if not pattern.is_of_answers)
            rarest_first = sorted(texts, key=lambda pattern: (self.seen[pattern].count, self.seen[pattern].last))
            dropped = rarest_first[: -int(MOST_PATTERNS * _LEFT_BY_TRIMMING)]
            self.forgotten += self.seen[dropped[-1]].count
            for pattern in dropped:
                del self.seen[pattern]
                self.starting.errors.pop(pattern, None)
                self.steady.errors.pop(pattern, None)
        if not self._keeps_every_second:
            self.starting = self.starting.trimmed()
            self.steady = self.steady.trimmed()


@lru_cache(maxsize=256)
def _second_of(stamp: bytes) -> int:
    return int(datetime.fromisoformat(f"{stamp.decode()}Z").timestamp())
