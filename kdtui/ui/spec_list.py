"""The list of specs, under a row for all of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from kdtui.model.health import Health
from kdtui.model.tree import SpecState, SpecStatus
from kdtui.ui.apply_review import review_apply
from kdtui.ui.choices import pick_context, pick_namespace
from kdtui.ui.host import host_of
from kdtui.ui.keys import bindings
from kdtui.ui.look import glyph, joined, plain
from kdtui.ui.row_list import RowList
from kdtui.ui.spec_commands import SpecCommands


@dataclass(frozen=True, slots=True)
class SpecRow:
    status: SpecStatus | None  # None is All.

    @property
    def key(self) -> tuple[str, ...]:
        return (self.status.name,) if self.status else ()


def is_troubled(status: SpecStatus) -> bool:
    return status.state is not SpecState.DISABLED and status.verdict.health is not Health.HEALTHY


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
        self._statuses: Sequence[SpecStatus] = ()
        self.names: set[str] = set()
        self._several_contexts = False
        self.only_unhealthy = False

    @property
    def selected(self) -> SpecStatus | None:
        return self.current.status if self.current else None

    @property
    def in_view(self) -> list[SpecStatus]:
        """The selected spec, or all that pass the filters."""
        return [self.selected] if self.selected else [row.status for row in self.rows if row.status]

    def show(self, statuses: Sequence[SpecStatus]) -> None:
        self._statuses, self.names = statuses, {status.name for status in statuses}
        self._several_contexts = len({status.context for status in statuses}) > 1
        self.rebuild()

    def rebuild(self) -> None:
        passing = (it for it in self._statuses if self.sieve.passes(it.name))
        self.set_rows([SpecRow(None), *(SpecRow(it) for it in passing if is_troubled(it) or not self.only_unhealthy)])

    def modes(self) -> list[str]:
        return [*super().modes(), *["unhealthy"] * self.only_unhealthy]

    def lines_of(self, row: SpecRow) -> list[Text]:
        if not (status := row.status):
            return [self._spread(plain("  All"), plain(_readiness(self._statuses)))]
        name = joined(status.name, plain(f"@{status.context}" * self._several_contexts, "muted"), gap=" ")
        if status.state is SpecState.DISABLED:
            return [self._spread(plain(f"○ {status.name}", "muted"), plain("off", "muted"))]
        if status.problem:
            failed = bool(status.problem.exit_code)
            first = joined(plain("!", "failing") if failed else plain("…", "muted"), name, gap=" ")
            return [first, plain(f"  {status.problem.reason}", "muted")] if failed else [first]
        restarts = plain(f"↻{status.restarts}" if status.restarts else "", "progressing")
        ready = _readiness([status])
        first = self._spread(joined(glyph(status.verdict.health), name, gap=" "), joined(restarts, ready, gap=" "))
        # Only for what lasts: a line that came and went with each rollout step would make the list jump.
        lasting = status.verdict.cause and status.verdict.health in (Health.FAILING, Health.UNKNOWN)
        return (
            [first, plain(f"  {status.verdict.cause.removeprefix(f'{status.name} ')}", "muted")] if lasting else [first]
        )

    def _spread(self, left: Text, right: Text) -> Text:
        left.truncate(max(4, self.size.width - right.cell_len - 1), overflow="ellipsis", pad=True)
        return joined(left, right, gap=" ")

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
