"""Decides for one line after another whether it goes on with the record before it. It never sees ahead."""

from collections.abc import Sequence

from kdtui.model.lazy_pattern import lazy_pattern
from kdtui.model.logs import shapes
from kdtui.model.logs.openers import ANY_OPENER, is_detail_of, is_logged, opener_of
from kdtui.model.logs.record import without_colours
from kdtui.model.logs.shapes import Shape

PREFIX = 400  # No rule sees more of a line.

# The end of a pretty-printed value, and the frame of Spring Boot's report.
_TRAILER = r"[}\])]++[,;]?$|\*{27}$"
_TRAILER_LINE = lazy_pattern(_TRAILER)
_GO_FUNCTION = lazy_pattern(shapes.GO_FUNCTION)
_ZAP_LINE = lazy_pattern(r"(?:[^\t]++\t)?(?i:debug|info|warn|error|d?panic|fatal)\t")

# Outside a trace, a line that does not match this begins a record that is no trace.
NOTABLE = rf"\s|$|{_TRAILER}|{shapes.GO_FUNCTION}|{ANY_OPENER}"


def visible(message: str) -> str:
    """The part of a line that rules are given."""
    return without_colours(message[:PREFIX]).removesuffix("\r")


class Reader:
    """It stands in a record that began with the line `first`."""

    def __init__(self, first: str = "") -> None:
        self._first = first
        self._shape: Shape | None = None
        self._message_room = 0  # How many more lines of any text the trace takes.

    @property
    def is_in_trace(self) -> bool:
        return self._shape is not None

    def continues(self, line: str) -> bool:
        if is_logged(line):
            self._shape = None
            goes_on = is_detail_of(self._first, line)
        else:
            goes_on = self._continues_trace(line) or self._continues_otherwise(line)
        self._advance_trace(line)
        if not goes_on:
            self._first = line
        return goes_on

    def begin(self, line: str) -> None:
        """Begins a record with the line, whatever it looks like."""
        self._shape = None
        self.continues(line)
        self._first = line

    def _continues_trace(self, line: str) -> bool:
        if not self._shape:
            return False
        if _is_indented_or_blank(line) or self._shape.own_lines.match(line):
            return True
        if not self._message_room:
            return False
        self._message_room -= 1
        opener = opener_of(line)
        return not (opener and opener.is_fatal)

    def _continues_otherwise(self, line: str) -> bool:
        follows_trace = self.is_in_trace
        self._shape = None
        self._message_room = 0
        if opener := opener_of(line):
            self._shape = opener.shape
            return not follows_trace and opener.joins(self._first)
        if follows_trace:
            return False
        # zap's traces have no header, and a function's name alone could as well be a file's or a host's.
        if _GO_FUNCTION.match(line) and _ZAP_LINE.match(self._first):
            self._shape = shapes.GO
            return True
        return _is_indented_or_blank(line) or _TRAILER_LINE.match(line) is not None

    def _advance_trace(self, line: str) -> None:
        if not self._shape:
            return
        for pattern, lines in self._shape.message_room:
            if pattern.match(line):
                self._message_room = lines
                break
        if self._shape.last_line.match(line):
            self._shape = None
            self._first = line  # So that the next trace does not join the logger's line of this one.


def _is_indented_or_blank(line: str) -> bool:
    return not line or line[0] in " \t"


def records_of(messages: Sequence[str]) -> list[range]:
    """The indexes of each record's lines, where there are no stamps and no bound is needed."""
    if not messages:
        return []
    reader = Reader()
    goes_on = [reader.continues(visible(message)) for message in messages]
    starts = [0, *(index for index in range(1, len(messages)) if not goes_on[index])]
    return [range(start, end) for start, end in zip(starts, [*starts[1:], len(messages)], strict=True)]
