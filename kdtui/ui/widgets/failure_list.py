"""A list that keeps its failures in view."""

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import TypeVar

from kdtui.ui.widgets.row_list import Keyed, RowList

_R = TypeVar("_R", bound=Keyed)
_Key = tuple[Hashable, ...]


class FailureList(RowList[_R]):
    """Once a failure would be out of view, all of them go first. They stay there for as long as any is left."""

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
        """In a row that is neither the cursor's nor above it in its tree."""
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
        """The next one, or with -1 the one before, and around at either end. False if there is none."""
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
