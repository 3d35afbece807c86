"""The list of specs, under a row for all of them."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from rich.text import Text

from kdtui.model.errors import InputError
from kdtui.model.health import Health
from kdtui.model.tree import Related, SpecState, SpecStatus, TreeNode
from kdtui.model.wording import restart_count, telling_neighbours
from kdtui.ui.shell.commands import ShellCommands
from kdtui.ui.specs.commands import SpecCommands
from kdtui.ui.status_styles import glyph
from kdtui.ui.tree.containers import containers_of_specs
from kdtui.ui.tree.object_viewers import ObjectViewers
from kdtui.ui.widgets.keys import bindings
from kdtui.ui.widgets.row_list import RowList
from kdtui.ui.widgets.styles import fitted, joined, plain
from kdtui.ui.widgets.toasts import reporting
from kdtui.ui.widgets.wrapping import paragraph

_CAUSE_ROWS = 4
_MOST_CAUSES = 5  # For one spec.


class SpecRow(Struct, frozen=True):
    status: SpecStatus | None  # None is All.

    @property
    def key(self) -> tuple[str, ...]:
        return (self.status.name,) if self.status else ()


def _is_troubled(status: SpecStatus) -> bool:
    return status.state is not SpecState.DISABLED and status.verdict.health is not Health.HEALTHY


def _lasting_causes(status: SpecStatus) -> list[str]:
    if status.problem:
        return [status.problem.reason] if status.problem.exit_code else []
    unapplied = {root.ref for root in status.unapplied}
    summary = [f"{len(unapplied):,} not applied"] if unapplied else []
    own = _causes_of(status, [root for root in status.roots if root.ref not in unapplied])
    neighbours = [f"{each.entry.ref}: {each.verdict.cause}" for each in _broken_neighbours(status)]
    return [*[*own, *neighbours][:_MOST_CAUSES], *summary]


def _broken_neighbours(status: SpecStatus) -> list[Related]:
    telling = {each.entry.ref: each for root in status.roots for each in telling_neighbours(root) if each.is_broken}
    own_roots = {root.ref for root in status.roots} if telling else set()
    return [related for ref, related in telling.items() if ref not in own_roots]


def _causes_of(status: SpecStatus, shown: Sequence[TreeNode]) -> list[str]:
    roots = [root for root in shown if root.verdict.lasts]
    roots.sort(key=lambda root: root.verdict.health is not Health.FAILING)
    names = {root.verdict.cause: root.ref.name for root in roots}  # A Service repeats its workload's cause.
    if len(names) == 1:
        return [cause.removeprefix(f"{status.name} ") for cause in names]
    return [f"{name}: {cause.removeprefix(f'{name} ')}" for cause, name in names.items()][:_MOST_CAUSES]


def _failures(statuses: Sequence[SpecStatus]) -> int:
    """An object that several specs show counts once."""
    failing = [status for status in statuses if status.verdict.health is Health.FAILING]
    roots = {root.ref for status in failing for root in status.roots if root.verdict.health is Health.FAILING}
    return len(roots | {related.entry.ref for status in failing for related in _broken_neighbours(status)})


def _readiness(statuses: Sequence[SpecStatus]) -> str:
    """A pod that several specs list counts once. Automatic specs share none, which spares a union of thousands."""
    in_chosen = frozenset[str]().union(*(status.live for status in statuses if not status.spec.automatic))
    live = len(in_chosen)
    for status in statuses:
        if status.spec.automatic:
            live += len(status.live - in_chosen if in_chosen else status.live)
    unready = len(frozenset[str]().union(*(status.unready for status in statuses)))
    expected = live + sum(status.lacking for status in statuses)
    return f"{live - unready}/{expected}" if expected else "–"


class SpecList(RowList[SpecRow]):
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
        self._several_contexts = False
        self._causes = 1  # In all rows. They share the spare lines.

    @property
    def selected(self) -> SpecStatus | None:
        return self.current.status if self.current else None

    @property
    def in_view(self) -> list[SpecStatus]:
        """The selected spec, or all that pass the filters."""
        return [self.selected] if self.selected else [row.status for row in self.rows if row.status]

    def show(self, statuses: Sequence[SpecStatus]) -> None:
        self.statuses = statuses
        self._several_contexts = len({status.context for status in statuses}) > 1
        self.rebuild()

    def rebuild(self) -> None:
        passing = (status for status in self.statuses if self.text_filter.passes(status.name))
        shown = [status for status in passing if _is_troubled(status) or not self.only_unhealthy]
        self._causes = sum(len(_lasting_causes(status)) for status in shown) or 1
        self.set_rows([SpecRow(None), *map(SpecRow, shown)])

    def heading(self) -> str:
        return "Unhealthy specs" if self.only_unhealthy else "Specs"

    def lines_of(self, row: SpecRow) -> list[Text]:
        if not (status := row.status):
            failing = _failures(self.statuses)
            counts = joined(plain(f"✗{failing}" if failing else "", "failing"), _readiness(self.statuses), gap=" ")
            return [self._spread(plain(" "), plain("All"), counts)]
        if status.state is SpecState.DISABLED:
            return [self._spread(plain("○", "muted"), plain(status.name, "muted"), plain("off", "muted"))]
        name = joined(status.name, plain(f"@{status.context}" if self._several_contexts else "", "muted"), gap=" ")
        if status.problem:
            sign = plain("!", "failing") if status.problem.exit_code else plain("…", "muted")
            first = self._spread(sign, name, Text())
        else:
            counts = joined(plain(restart_count(status.restarts), "progressing"), _readiness([status]), gap=" ")
            first = self._spread(glyph(status.verdict.health), name, counts)
        share = max(1, min((self.size.height - len(self.rows)) // self._causes, _CAUSE_ROWS))
        causes = (plain(cause, "muted") for cause in _lasting_causes(status))
        return [first, *(line for cause in causes for line in paragraph(plain("  "), cause, self.size.width, share))]

    def _spread(self, sign: Text, name: Text, right: Text) -> Text:
        room = max(4, self.size.width - len("✓  ") - right.cell_len)
        if name.cell_len > room:  # Names that start alike, as in one namespace, differ at their end.
            head = (room - 1) // 3
            name = joined(name[:head], "…", name[len(name) - (room - 1 - head) :], gap="")
        return joined(sign, fitted(name, room), right, gap=" ")

    def activate(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        self.screen.focus_next()

    def action_new(self) -> None:
        with reporting(self):
            self._commands.new(self._select)

    def action_edit(self) -> None:
        with reporting(self):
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
        self._viewers.why(self.selected.name if self.selected else "All", self.in_view)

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
        return self.selected

    def _catch_up(self) -> None:
        """After an edit, so that the next key does not act on a spec that is gone."""
        self.show(self._latest_statuses())
        self.moved()

    def _select(self, name: str) -> None:
        self.show(self._latest_statuses())
        self.go_to(next((index for index, row in enumerate(self.rows) if row.key == (name,)), self.index))
