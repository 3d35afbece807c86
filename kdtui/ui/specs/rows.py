"""The rows of the spec list, and what each says."""

from collections.abc import Container, Sequence

from msgspec import Struct
from rich.text import Text

from kdtui.model.health.parts import broken_neighbours, failures_of, workload_parts, worse_among
from kdtui.model.health.wording import WORSE, cause_of, restart_count, worst_error_of
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.tree import SpecState, SpecStatus, TreeNode
from kdtui.model.verdict import Health
from kdtui.ui.status_styles import WORSE_STYLE, glyph_for
from kdtui.ui.widgets.text import fitted, joined, paragraph, plain

_MOST_CAUSES = 5  # For one spec.


class SpecRow(Struct, frozen=True):
    status: SpecStatus | None = None  # None is All.
    part: SpecStatus | None = None  # Of the workload that this row is for.
    causes: Sequence[str] = ()
    is_failure: bool = False  # Of its own. A spec is none if its workloads' rows tell all that fails.

    @property
    def key(self) -> tuple[str, ...]:
        if not self.status:
            return ()
        return (self.status.name, str(self.part.only)) if self.part else (self.status.name,)

    @property
    def name(self) -> str:
        if self.part and self.part.only:
            return self.part.only.name
        return self.status.name if self.status else "All"

    @property
    def shown(self) -> SpecStatus | None:
        return self.part or self.status

    @property
    def is_troubled(self) -> bool:
        shown = self.shown
        return bool(shown and shown.state is not SpecState.DISABLED and not shown.verdict.is_well)


def rows_of(status: SpecStatus) -> list[SpecRow]:
    """The spec's own row, then one for each workload that it lists."""
    parts = workload_parts(status)
    workloads = [SpecRow(status, part, _causes(part, ()), part.verdict.needs_a_look) for part in parts]
    told = {ref for part in parts for ref in (part.only, *(node.ref for node in failures_of(part)))}
    # A Service repeats its workload's fault.
    at_fault = {root.verdict.subject for part in parts for root in part.roots}
    told |= {root.ref for root in status.roots if root.is_an_echo or (root.verdict.subject in at_fault)}
    stuck = [*(root for root in status.roots if root.verdict.needs_a_look), *worse_among(status.roots)]
    has_own_failure = any(node.ref not in told for node in (*failures_of(status), *stuck))
    cannot_run = bool(status.problem and status.problem.exit_code)
    causes = _causes(status, told, has_parts=bool(parts))
    return [SpecRow(status, None, causes, has_own_failure or cannot_run), *workloads]


def _causes(status: SpecStatus, told_elsewhere: Container[Ref | None], *, has_parts: bool = False) -> list[str]:
    """Only those that last. Among the rows of several workloads, each names its object."""
    if status.problem:
        return [status.problem.reason] if status.problem.exit_code else []
    unapplied = {root.ref for root in status.unapplied}
    summary = [f"{len(unapplied):,} not applied"] if unapplied else []
    roots = [root for root in status.roots if root.ref not in unapplied and root.ref not in told_elsewhere]
    own = _named_causes(roots) if has_parts else _causes_of(status.only.name if status.only else status.name, roots)
    broken = (each for each in broken_neighbours(status) if each.ref not in told_elsewhere)
    neighbours = [f"{each.ref}: {cause_of(each.verdict)}" for each in broken]
    worse = [worst_error_of(node.verdict) for node in worse_among(roots)]
    return [*[*own, *neighbours, *worse][:_MOST_CAUSES], *summary]


def _lasting(shown: Sequence[TreeNode]) -> dict[str, Ref]:
    """By cause, since a Service repeats its workload's. Failures come first."""
    roots = [root for root in shown if root.verdict.lasts]
    roots.sort(key=lambda root: root.verdict.health is not Health.FAILING)
    return {cause_of(root.verdict): root.ref for root in roots}


def _named_causes(shown: Sequence[TreeNode]) -> list[str]:
    return [f"{ref}: {cause.removeprefix(f'{ref.name} ')}" for cause, ref in _lasting(shown).items()]


def _causes_of(row_name: str, shown: Sequence[TreeNode]) -> list[str]:
    names = {cause: ref.name for cause, ref in _lasting(shown).items()}
    if len(names) == 1:
        return [cause.removeprefix(f"{row_name} ") for cause in names]
    return [f"{name}: {cause.removeprefix(f'{name} ')}" for cause, name in names.items()][:_MOST_CAUSES]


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


class SpecPainter(Struct, frozen=True):
    width: int
    cause_rows: int  # For each cause.
    shows_contexts: bool

    def all_specs(self, statuses: Sequence[SpecStatus]) -> list[Text]:
        failing = len({node.verdict.subject for status in statuses for node in failures_of(status)})
        with_worse = (status for status in statuses if status.verdict.in_logs)
        worse = len({node.ref for status in with_worse for node in worse_among(status.roots)})
        signs = [
            plain(f"✗{failing}" if failing else "", "failing"),
            plain(f"{WORSE}{worse}" if worse else "", WORSE_STYLE),
        ]
        counts = joined(*signs, _readiness(statuses), gap=" ")
        return [self._spread(plain(" "), plain("All"), counts)]

    def lines(self, row: SpecRow, status: SpecStatus) -> list[Text]:
        if status.state is SpecState.DISABLED:
            return [self._spread(plain("○", "muted"), plain(row.name, "muted"), plain("off", "muted"))]
        indent = " " if row.part else ""
        context = f"@{status.context}" if self.shows_contexts and not row.part else ""
        name = joined(row.name, plain(context, "muted"), gap=" ")
        if status.problem:
            sign = plain("!", "failing") if status.problem.exit_code else plain("…", "muted")
            first = self._spread(sign, name, Text())
        else:
            counts = joined(plain(restart_count(status.restarts), "progressing"), _readiness([status]), gap=" ")
            first = self._spread(joined(indent, glyph_for(status.verdict), gap=""), name, counts)
        margin = plain(f"{indent}  ")
        causes = (paragraph(margin, plain(cause, "muted"), self.width, self.cause_rows) for cause in row.causes)
        return [first, *(line for lines in causes for line in lines)]

    def _spread(self, sign: Text, name: Text, right: Text) -> Text:
        room = max(4, self.width - sign.cell_len - len("  ") - right.cell_len)
        return joined(sign, fitted(_shortened(name, room), room), right, gap=" ")


def _shortened(name: Text, room: int) -> Text:
    """A kind in brackets gives way first. Then the middle does, since names that start alike differ at their end."""
    if name.cell_len <= room:
        return name
    before_kind = name[: len(name.plain.partition(" (")[0])]
    if before_kind.cell_len <= room:
        has_room_for_a_letter = before_kind.cell_len + len(" (K…") <= room
        return name if has_room_for_a_letter else before_kind
    head = (room - 1) // 3
    return joined(before_kind[:head], "…", before_kind[len(before_kind) - (room - 1 - head) :], gap="")
