"""Specs' trees as one list of rows, which can be filtered and folded."""

from collections.abc import Callable, Sequence
from itertools import chain

from msgspec import Struct
from rich.text import Text

from kdtui.model.health import Health
from kdtui.model.time import Clock
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.model.wording import not_applied, nothing_found
from kdtui.ui.tree.rows import Key, RowPainter, TreeRow, flatten, name_width
from kdtui.ui.widgets.row_list import RowList


class _Flat(Struct, frozen=True):
    status: SpecStatus  # Kept alive, because its identity is the key.
    rows: list[TreeRow]
    name_width: int


class TreeList(RowList[TreeRow]):
    def __init__(self, title: str, clock: Clock, moved: Callable[[], None] = lambda: None) -> None:
        super().__init__(title, moved)
        self._clock = clock
        self._toggled: set[Key] = set()
        self._flat: dict[int, _Flat] = {}  # By the status's identity.
        self._prepared: dict[int, _Flat] = {}  # A key may need the older ones before these are shown.
        self._name_width = 0
        self.statuses: Sequence[SpecStatus] = ()
        self.only_unhealthy = False
        self.shows_namespaces = False
        self.offer_to_apply = ""

    def prepare(self, status: SpecStatus) -> bool:
        """Flattens a spec's trees ahead of `show`. False if that was done already."""
        if id(status) in self._flat or id(status) in self._prepared:
            return False
        rows = flatten(status, self._toggled, self._is_wanted if self.text_filter or self.only_unhealthy else None)
        self._prepared[id(status)] = _Flat(status, rows, name_width(rows))
        return True

    def show(self, statuses: Sequence[SpecStatus], keep: Sequence[SpecStatus] = ()) -> None:
        """The rows of the specs in `keep` are remembered while they are out of view."""
        for status in statuses:
            self.prepare(status)
        still_needed = {}
        for key in map(id, [*statuses, *keep]):
            if flat := self._prepared.pop(key, None) or self._flat.get(key):
                still_needed[key] = flat
        self._flat = still_needed
        self.statuses = statuses
        shown = [self._flat[id(status)] for status in statuses]
        self._name_width = max((flat.name_width for flat in shown), default=0)
        self.set_rows(list(chain.from_iterable(flat.rows for flat in shown)))

    def rebuild(self) -> None:
        self._flat = {}
        self._prepared = {}
        self.show(self.statuses)

    def toggle(self, key: Key) -> None:
        self._toggled ^= {key}
        self.rebuild()

    def lines_of(self, row: TreeRow) -> list[Text]:
        if row.node:
            return RowPainter(self.size.width, self._name_width, self._clock(), self.shows_namespaces).lines(row)
        if row.status.unapplied:
            offer = " ".join(filter(None, [not_applied(row.status), self.offer_to_apply]))
            return [line for line, _ in self.wrapped(f"{row.status.name}: {offer}", "progressing")]
        message, code = nothing_found(row.status) or ("", 0)
        return [line for line, _ in self.wrapped(f"{row.status.name}: {message}", "failing" if code else "muted")]

    def _is_wanted(self, node: TreeNode) -> bool:
        is_well = node.verdict.health is Health.HEALTHY and not any(related.is_broken for related in node.related)
        if self.only_unhealthy and is_well:
            return False
        return self.text_filter.passes(f"{node.ref} {node.columns.status if node.columns else ''}")
