"""Which lines of a container are shown: -i, -e, --level and --around.

No rule waits for time to pass. A line is shown as soon as the lines so far call for it.
"""

from collections import deque
from collections.abc import Callable
from itertools import pairwise

from msgspec import Struct

from kdtui.model.logs.grouping import Grouper
from kdtui.model.logs.levels import level_of_record
from kdtui.model.logs.lines import message_of
from kdtui.model.logs.record import Level

MOST_AROUND = 1000
_MOST_UNDECIDED = 1000  # Lines of a record that has not reached the level.
_MOST_KEPT_BYTES = 2**20  # Of those lines, and again of the lines that --around may yet show.


class Selection(Struct, frozen=True, kw_only=True):
    """A test of a message is None if every message passes it."""

    is_included: Callable[[str], bool] | None = None
    is_allowed: Callable[[str], bool] | None = None  # A line that fails this is not even context.
    level: Level | None = None
    around: int = 0

    @property
    def takes_all(self) -> bool:
        return self.is_included is None and self.is_allowed is None and self.level is None


class _Verdict(Struct, frozen=True):
    """Consecutive lines, and whether their record has the level."""

    lines: list[bytes]
    has_level: bool


class Selector:
    """It is given all lines of one container, in their order, in batches that may end anywhere."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._records = _Records(selection.level) if selection.level else None
        self._context = _Context(selection.around)

    def select(self, lines: list[bytes]) -> list[bytes]:
        is_included = self._selection.is_included
        verdicts = self._records.judge(lines) if self._records else [_Verdict(lines, has_level=True)]
        for verdict in verdicts:
            for line in self._allowed(verdict.lines):
                if verdict.has_level and (is_included is None or is_included(message_of(line))):
                    self._context.add_selected(line)
                else:
                    self._context.add_other(line)
        undecided = self._allowed(self._records.undecided) if self._records else []
        return self._context.take(undecided)

    def _allowed(self, lines: list[bytes]) -> list[bytes]:
        is_allowed = self._selection.is_allowed
        return [line for line in lines if is_allowed(message_of(line))] if is_allowed else lines


class _Records:
    """A record passes from the moment that its lines so far have the level, and then to its end."""

    def __init__(self, level: Level) -> None:
        self._level = level
        self._grouper = Grouper()
        self._has_level = False  # Whether the open record has reached the level.
        self._first_message: list[str] = []  # The open record's first message, once its line has left `undecided`.
        self.undecided: list[bytes] = []  # Lines of the open record, which a later one may yet give the level.

    def judge(self, lines: list[bytes]) -> list[_Verdict]:
        continuations = set(self._grouper.continuations(lines))
        starts = [index for index in range(len(lines)) if index not in continuations]
        edges = [*starts, len(lines)]
        verdicts = self._extend(lines[: edges[0]])
        for start, end in pairwise(edges):
            verdicts += self._give_up()
            self._has_level = False
            self._first_message = []
            verdicts += self._extend(lines[start:end])
        if len(self.undecided) > _MOST_UNDECIDED or sum(map(len, self.undecided)) > _MOST_KEPT_BYTES:
            self._first_message = self._first_message or [message_of(self.undecided[0])]
            verdicts += self._give_up()
        return verdicts

    def _extend(self, lines: list[bytes]) -> list[_Verdict]:
        if not lines:
            return []
        self.undecided += lines
        if not self._has_level:
            messages = [*self._first_message, *map(message_of, self.undecided)]
            self._has_level = level_of_record(messages) >= self._level
        return [self._decide(has_level=True)] if self._has_level else []

    def _give_up(self) -> list[_Verdict]:
        return [self._decide(has_level=False)] if self.undecided else []

    def _decide(self, *, has_level: bool) -> _Verdict:
        verdict = _Verdict(self.undecided, has_level)
        self.undecided = []
        return verdict


class _Context:
    """The selected lines and those around them, each once."""

    def __init__(self, around: int) -> None:
        self._around = around
        self._before: deque[bytes] = deque(maxlen=around)
        self._owed = 0  # How many more lines follow the last selected one.
        self._shown: list[bytes] = []
        self._taken_early = 0  # How many lines were taken while undecided, and have yet to be added.

    def add_selected(self, line: bytes) -> None:
        self._shown += self._before
        self._before.clear()
        self._shown.append(line)
        self._owed = self._around

    def add_other(self, line: bytes) -> None:
        if self._owed:
            self._owed -= 1
            self._shown.append(line)
        else:
            self._before.append(line)

    def take(self, undecided: list[bytes]) -> list[bytes]:
        """`undecided` will be added next. Those that are owed as context are shown either way, so they go now."""
        early = undecided[: self._owed]
        taken = [*self._shown, *early][self._taken_early :]
        self._taken_early = len(early)
        self._shown = []
        size = sum(map(len, self._before))
        while size > _MOST_KEPT_BYTES:
            size -= len(self._before.popleft())
        return taken
