"""The list of specs, under a row for all of them."""

from collections.abc import Sequence

from msgspec import Struct
from rich.text import Text

from kdtui.model.health import Health
from kdtui.model.tree import SpecState, SpecStatus
from kdtui.model.wording import restart_count
from kdtui.ui.host import host_of
from kdtui.ui.specs.apply_review import review_apply
from kdtui.ui.specs.commands import SpecCommands
from kdtui.ui.specs.place_pickers import pick_context, pick_namespace
from kdtui.ui.tree.previous_run import containers_of, show_previous_run
from kdtui.ui.widgets.keys import bindings
from kdtui.ui.widgets.row_list import RowList
from kdtui.ui.widgets.styles import fitted, glyph, joined, plain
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
    roots = [root for root in status.roots if root.verdict.lasts]
    roots.sort(key=lambda root: root.verdict.health is not Health.FAILING)
    names = {root.verdict.cause: root.ref.name for root in roots}  # A Service repeats its workload's cause.
    if len(names) == 1:
        return [cause.removeprefix(f"{status.name} ") for cause in names]
    return [f"{name}: {cause.removeprefix(f'{name} ')}" for cause, name in names.items()][:_MOST_CAUSES]


def _failures(statuses: Sequence[SpecStatus]) -> int:
    """An object that several specs show counts once."""
    return len({root.ref for it in statuses for root in it.roots if root.verdict.health is Health.FAILING})


def _readiness(statuses: Sequence[SpecStatus]) -> str:
    """A pod that several specs list counts once. Automatic specs share none among themselves."""
    chosen = [it for it in statuses if not it.spec.automatic]
    shared = frozenset[str]().union(*(it.live for it in chosen))
    live = len(shared) + sum(len(it.live - shared if shared else it.live) for it in statuses if it.spec.automatic)
    unready, lacking = len(frozenset[str]().union(*(it.unready for it in statuses))), sum(it.lacking for it in statuses)
    return f"{live - unready}/{live + lacking}" if live + lacking else "–"


class SpecList(RowList[SpecRow]):
    BINDINGS = bindings("spec")
    PLACE = "specs"

    def __init__(self) -> None:
        super().__init__("Specs")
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
        passing = (it for it in self.statuses if self.text_filter.passes(it.name))
        shown = [it for it in passing if _is_troubled(it) or not self.only_unhealthy]
        self._causes = sum(len(_lasting_causes(it)) for it in shown) or 1
        self.set_rows([SpecRow(None), *map(SpecRow, shown)])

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
        self._commands.new()

    def action_edit(self) -> None:
        self._commands.edit()

    def action_edit_file(self) -> None:
        self.run_worker(self._commands.edit_file())

    def action_duplicate(self) -> None:
        self._commands.duplicate()

    def action_disable(self) -> None:
        self._commands.disable()

    def action_delete(self) -> None:
        self._commands.delete()

    def action_undo(self) -> None:
        self._commands.undo()

    def action_apply(self) -> None:
        review_apply(self, self.in_view)

    def action_previous_run(self) -> None:
        show_previous_run(self, containers_of(self.in_view))

    def action_context(self) -> None:
        pick_context(self)

    def action_namespace(self) -> None:
        pick_namespace(self)

    @property
    def _commands(self) -> SpecCommands:
        return SpecCommands(self, self.selected, self._select)

    def _select(self, name: str) -> None:
        self.show(host_of(self).engine.statuses())
        self.go_to(next((index for index, row in enumerate(self.rows) if row.key == (name,)), self.index))
