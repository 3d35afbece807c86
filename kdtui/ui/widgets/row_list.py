"""A list with a cursor that stays on its item while rows come and go around it."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Generic, Protocol, TypeVar

from rich.text import Text
from textual import events

from kdtui.model.bounds import keep_newest
from kdtui.ui.widgets.canvas import Canvas, Painted
from kdtui.ui.widgets.keys import bindings
from kdtui.ui.widgets.prompt import Prompt, TextFilter

_MOST_REMEMBERED = 500
_Key = tuple[Hashable, ...]


class Keyed(Protocol):
    @property
    def key(self) -> tuple[Hashable, ...]:
        """A path. When a row goes, the cursor moves to the one that shares most of it."""


_R = TypeVar("_R", bound=Keyed)


class RowList(Canvas, Generic[_R]):
    BINDINGS = bindings("list")
    ALLOW_SELECT = False

    def __init__(self, title: str, moved: Callable[[], None] = lambda: None) -> None:
        """`moved` is called at once when the cursor or the filter changes, so that the next key finds its effect."""
        super().__init__(title)
        self._title = title
        self.rows: Sequence[_R] = ()
        self.index = 0
        self._top = 0
        self.text_filter = TextFilter()
        self.empty_text = ""
        self.moved = moved
        self.engaged = False  # The user has moved the cursor. Until then it stays on the first row.
        self._shown: list[int] = []  # The index of the item on each visible row.
        self._lines: dict[int, list[Text]] = {}  # By index, so that moving the cursor paints nothing anew.

    @abstractmethod
    def lines_of(self, row: _R) -> list[Text]: ...

    @abstractmethod
    def rebuild(self) -> None:
        """Call `set_rows`, heeding `text_filter`."""

    def activate(self) -> None:
        """Called on a double click."""

    @property
    def current(self) -> _R | None:
        return self.rows[self.index] if self.rows else None

    @property
    def room(self) -> int:
        """How many lines there are below the header."""
        return self.size.height - len(self.header())

    @property
    def visible_rows(self) -> list[_R]:
        shown = dict.fromkeys(self._shown) if self.frame and self.size.area else ()
        return [self.rows[index] for index in shown]

    def header(self) -> list[Text]:
        """Lines that stay above the rows."""
        return []

    def set_rows(self, rows: Sequence[_R]) -> None:
        before = self.current
        offset = self.index - self._top
        self.rows = rows
        self._lines.clear()
        if before and self.engaged:
            self.index = self._nearest(before.key)
            self._top = max(0, self.index - offset) if self._top else 0
            if 0 <= offset < self.room:  # Else the wheel has taken the view elsewhere.
                self._reveal()
        else:
            self.index = 0
        self.repaint()

    def refresh_rows(self) -> None:
        """Paints the same rows again, for what changes with time alone."""
        self._lines.clear()
        self.repaint()

    def redraw(self) -> None:
        self._lines = {}
        super().redraw()

    def go_to(self, index: int) -> None:
        self.index = max(0, min(index, len(self.rows) - 1))
        self.engaged = True
        self._reveal()
        self.repaint()
        self.moved()

    def reveal_rows_below(self) -> None:
        """Scrolls to show as many as fit of the rows that belong to the cursor's row."""
        key = self.rows[self.index].key
        last = self.index
        while last + 1 < len(self.rows) and self.rows[last + 1].key[: len(key)] == key:
            last += 1
        self._top = min(max(self._top, self._first_above(last)), self.index)
        self.repaint()

    def disengage(self) -> None:
        if self.engaged or self._top:
            self.index = 0
            self._top = 0
            self.engaged = False
            self.repaint()

    def move(self, steps: int) -> None:
        self.go_to(self.index + steps)

    def scroll_rows(self, steps: int) -> None:
        self._top = max(0, self._top + steps)
        self.repaint()

    def paint(self) -> Sequence[Painted]:
        height = self.room
        if self._top > max(0, len(self.rows) - height):
            self._top = min(self._top, self._first_above(len(self.rows) - 1))
        painted: list[Painted] = []
        self._shown = []
        for index in range(self._top, min(len(self.rows), self._top + height)):
            if (room := height - len(painted)) <= 0:
                break
            lines = self._lines_at(index)[:room]
            painted += [(line, self._cursor_style if index == self.index else "") for line in lines]
            self._shown += [index] * len(lines)
        hidden = len(self.rows) - self._shown[-1] - 1 if self._shown else 0
        more = " ".join(f"{arrow}{count:,}" for arrow, count in (("↑", self._top), ("↓", hidden)) if count)
        self.caption(self.heading(), self.text_filter.label("/"), more)
        if not painted:
            return self.wrapped("Nothing matches the filter." if self.text_filter else self.empty_text)
        return [*((line, "") for line in self.header()), *painted]

    def heading(self) -> str:
        return self._title

    def clear_filter(self) -> bool:
        had = bool(self.text_filter)
        self._filter(TextFilter())
        return had

    def on_click(self, event: events.Click) -> None:
        spot = event.get_content_offset(self)
        if spot is not None and 0 <= (line := spot.y - len(self.header())) < len(self._shown):
            self.go_to(self._shown[line])
            if event.chain == 2:
                self.activate()

    def action_top(self) -> None:
        self.go_to(0)

    def action_bottom(self) -> None:
        self.go_to(len(self.rows))

    async def action_filter(self) -> None:
        await Prompt(self, "filter", self.text_filter, self._filter).open()

    @property
    def _cursor_style(self) -> str:
        if self.has_focus:
            return "cursor"
        return "resting" if self.engaged else ""

    def _lines_at(self, index: int) -> list[Text]:
        if index not in self._lines:
            self._lines[index] = self.lines_of(self.rows[index])
            keep_newest(self._lines, _MOST_REMEMBERED)
        return self._lines[index]

    def _filter(self, text_filter: TextFilter) -> None:
        self.text_filter = text_filter
        self.rebuild()
        self.moved()

    def _nearest(self, key: tuple[Hashable, ...]) -> int:
        if self.index < len(self.rows) and self.rows[self.index].key == key:
            return self.index
        places = {row.key: index for index, row in enumerate(self.rows)}
        for length in range(len(key), 0, -1):
            start = key[:length]
            if start in places:
                return places[start]
            below = (index for other, index in places.items() if other[:length] == start)
            if length > 1 and (index := next(below, None)) is not None:
                return index
        return max(0, min(self.index, len(self.rows) - 1))

    def _first_above(self, last: int) -> int:
        """The topmost item that still leaves `last` wholly in view."""
        first = last + 1
        room = self.room
        while first > 0:
            room -= len(self._lines_at(first - 1))
            if room < 0:
                break
            first -= 1
        return max(0, min(first, last))

    def _reveal(self) -> None:
        is_in_view = bool(self._shown) and self._shown[0] == self._top and self._top < self.index < self._shown[-1]
        if self.rows and not is_in_view:
            self._top = min(max(self._top, self._first_above(self.index)), self.index)


class FailureList(RowList[_R]):
    """Keeps its failures in view: once one would not fit, all of them go first, for as long as any is left."""

    def __init__(self, title: str, moved: Callable[[], None]) -> None:
        super().__init__(title, moved)
        self._failures: frozenset[_Key] = frozenset()
        self._lifted: frozenset[_Key] = frozenset()

    @property
    def holds_its_order(self) -> bool:
        """While the cursor is in use, no row may overtake another."""
        return self.engaged

    @property
    def has_failures(self) -> bool:
        return bool(self._failures)

    @property
    def has_a_failure_elsewhere(self) -> bool:
        """Whether a row is failing that is neither the cursor's nor above it in its tree."""
        here = self.current.key if self.current else ()
        return any(here[: len(key)] != key for key in self._failures)

    def set_order(self, rows_with: Callable[[Collection[_Key]], Sequence[_R]], failures: frozenset[_Key]) -> None:
        """`rows_with` gives the rows, with those of the given keys put first."""
        self._failures = failures
        if not self.holds_its_order:
            must_lift = failures and (self._lifted or not self._has_room_for_failures(rows_with(())))
            self._lifted = failures if must_lift else frozenset()
        self.set_rows(rows_with(self._lifted))

    def forget_order(self) -> None:
        if not self.holds_its_order:
            self._lifted = frozenset()

    def go_to_failure(self, step: int) -> bool:
        """Moves to the next failure, or with -1 to the one before, wrapping at either end. False if there is none."""
        places = [index for index, row in enumerate(self.rows) if row.key in self._failures]
        if not places:
            return False
        here = self.index if self.engaged else -1
        if step > 0:
            self.go_to(next((place for place in places if place > here), places[0]))
        else:
            self.go_to(next((place for place in reversed(places) if place < here), places[-1]))
        self.reveal_rows_below()
        return True

    def on_resize(self) -> None:
        before = self.current
        self.forget_order()
        self.rebuild()
        if before and self.current and self.current.key != before.key:
            self.moved()

    def _has_room_for_failures(self, rows: Sequence[_R]) -> bool:
        if not self.size.area:  # The first layout is still to come, and brings a resize.
            return True
        unseen = set(self._failures)
        room = self.room
        for row in rows:
            room -= len(self.lines_of(row))
            if room < 0 or not unseen:
                break
            unseen.discard(row.key)
        return not unseen
