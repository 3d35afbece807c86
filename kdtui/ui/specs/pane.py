"""The list of specs, under a row for all of them."""

from collections.abc import Callable, Collection, Hashable, Sequence

from rich.text import Text

from kdtui.model.errors import InputError
from kdtui.model.tree import SpecStatus
from kdtui.ui.shell.commands import ShellCommands
from kdtui.ui.specs.commands import SpecCommands
from kdtui.ui.specs.rows import SpecPainter, SpecRow, rows_of
from kdtui.ui.tree.containers import containers_of_specs
from kdtui.ui.tree.object_viewers import ObjectViewers
from kdtui.ui.widgets.failure_list import FailureList
from kdtui.ui.widgets.keys import bindings
from kdtui.ui.widgets.toasts import reporting

_CAUSE_ROWS = 4
_FEWEST_CAUSE_ROWS = 2  # In a list that scrolls anyway, for as long as all failures fit.


class SpecList(FailureList[SpecRow]):
    BINDINGS = bindings("spec")
    PLACE = "specs"

    def __init__(
        self,
        commands: SpecCommands,
        viewers: ObjectViewers,
        shells: ShellCommands,
        latest_statuses: Callable[[], Sequence[SpecStatus]],
        moved: Callable[[], None],
    ) -> None:
        super().__init__("Specs", moved)
        self._commands = commands
        self._viewers = viewers
        self._shells = shells
        self._latest_statuses = latest_statuses
        self._is_editing_file = False
        self.only_unhealthy = False
        self.statuses: Sequence[SpecStatus] = ()
        self._families: dict[int, list[SpecRow]] = {}  # By a status's identity: its row, and those of its workloads.
        self._painter = SpecPainter(0, 1, shows_contexts=False)

    @property
    def selected(self) -> SpecStatus | None:
        """The whole spec, even if the cursor is on one of its workloads."""
        return self.current.status if self.current else None

    @property
    def in_view(self) -> list[SpecStatus]:
        """The selected spec or workload, or all the specs that pass the filters."""
        if self.current and self.current.shown:
            return [self.current.shown]
        passing = {row.key for row in self.rows}
        return [status for status in self.statuses if (status.name,) in passing]

    @property
    def holds_its_order(self) -> bool:
        return self.selected is not None

    def show(self, statuses: Sequence[SpecStatus]) -> None:
        self.statuses = statuses
        self._families = {id(status): self._families.get(id(status)) or rows_of(status) for status in statuses}
        self.rebuild()

    def rebuild(self) -> None:
        families = list(filter(None, map(self._passing, self._families.values())))
        rows = [row for family in families for row in family]
        self._painter = self._painter_for(rows)

        def rows_with(lifted: Collection[tuple[Hashable, ...]]) -> list[SpecRow]:
            first = {key[:1] for key in lifted}
            ordered = [SpecRow()]
            for own, *workloads in sorted(families, key=lambda family: family[0].key not in first):
                ordered += [own, *sorted(workloads, key=lambda row: row.key not in lifted)]
            return ordered

        self.set_order(rows_with, frozenset(row.key for row in rows if row.is_failure))

    def heading(self) -> str:
        return "Unhealthy specs" if self.only_unhealthy else "Specs"

    def lines_of(self, row: SpecRow) -> list[Text]:
        return self._painter.lines(row, row.shown) if row.shown else self._painter.all_specs(self.statuses)

    def _passing(self, family: list[SpecRow]) -> list[SpecRow]:
        """A spec whose name passes the filter brings all its workloads, and a workload that does brings its spec."""
        own, *workloads = family
        if self.only_unhealthy:
            if not own.is_troubled:
                return []
            workloads = [row for row in workloads if row.is_troubled]
        if self.text_filter.passes(own.name):
            return [own, *workloads]
        workloads = [row for row in workloads if self.text_filter.passes(f"{own.name} {row.name}")]
        return [own, *workloads] if workloads else []

    def _painter_for(self, rows: Sequence[SpecRow]) -> SpecPainter:
        """The causes share the spare lines."""
        width, height = self.size
        causes = sum(len(row.causes) for row in rows) or 1
        spare = (height - len(rows) - 1) // causes
        is_scrolling = spare < 1
        has_room_for_more = causes * (1 + _FEWEST_CAUSE_ROWS) + 2 <= height
        share = _FEWEST_CAUSE_ROWS if is_scrolling and has_room_for_more else max(1, min(spare, _CAUSE_ROWS))
        return SpecPainter(width, share, shows_contexts=len({status.context for status in self.statuses}) > 1)

    def activate(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        self.screen.focus_next()

    def action_new(self) -> None:
        with reporting(self):
            self._commands.new(self._select)

    def action_edit(self) -> None:
        with reporting(self):
            if self.current and self.current.part:
                self._commands.save_workload(self.current.part, self._select)
            else:
                self._commands.edit(self._selected_now(), self._select)

    def action_edit_file(self) -> None:
        if not self._is_editing_file:  # Keys typed ahead must not open a second editor on top of the first.
            self._is_editing_file = True
            self.run_worker(self._edit_file(self.selected))

    def action_duplicate(self) -> None:
        with reporting(self):
            self._commands.duplicate(self._selected_now(), self._select)

    def action_disable(self) -> None:
        with reporting(self):
            self._commands.toggle_disabled(self._selected_now(), self._select)

    def action_delete(self) -> None:
        with reporting(self):
            self._commands.delete(self._selected_now())
            self._catch_up()

    def action_undo(self) -> None:
        with reporting(self):
            self._commands.undo()
            self._catch_up()

    async def action_apply(self) -> None:
        with reporting(self):
            await self._commands.apply(self.in_view)

    def action_why(self) -> None:
        self._viewers.why(self.current.name if self.current else "All", self.in_view)

    def action_previous_run(self) -> None:
        self._viewers.previous_run(containers_of_specs(self.in_view))

    def action_shell(self) -> None:
        self._shells.open_among(self.in_view)

    def action_context(self) -> None:
        with reporting(self):
            self._commands.pick_context()

    def action_namespace(self) -> None:
        with reporting(self):
            self._commands.pick_namespace()

    async def _edit_file(self, status: SpecStatus | None) -> None:
        with reporting(self):
            await self._commands.edit_file(status, self._select)
        self._is_editing_file = False

    def _selected_now(self) -> SpecStatus:
        if not self.selected:
            raise InputError("Select a spec first.")
        if self.current and self.current.part:
            raise InputError(f"That key is for a whole spec, and this is one workload of {self.selected.name}.")
        return self.selected

    def _catch_up(self) -> None:
        """After an edit, so that the next key does not act on a spec that is gone."""
        self.show(self._latest_statuses())
        self.moved()

    def _select(self, name: str) -> None:
        self.show(self._latest_statuses())
        self.go_to(next((index for index, row in enumerate(self.rows) if row.key == (name,)), self.index))
