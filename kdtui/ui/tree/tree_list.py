"""Specs' trees as one list of rows, which can be filtered and folded."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import chain

from msgspec import Struct
from rich.text import Text

from kdtui.model.bounds import keep_newest
from kdtui.model.events import Happening
from kdtui.model.health.wording import age, last_restart, not_applied, nothing_found, ready_count
from kdtui.model.kubernetes.usage import Trends
from kdtui.model.rollouts.differences import short_image
from kdtui.model.time import LONG_AGO, Clock
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.ui.status_styles import glyph, health_style
from kdtui.ui.tree.painter import WIDEST_NAME_COLUMN, RowPainter, name_width
from kdtui.ui.tree.rows import Branch, Key, TreeRow, View, flatten
from kdtui.ui.tree.usage_text import CELL_WIDTH, usage_cells
from kdtui.ui.widgets.row_list import FailureList
from kdtui.ui.widgets.text import fitted, joined, plain

Widths = tuple[int, ...]

_TITLES = ("NAME", "STATUS", "READY", "↻", "NODE", "IP", "IMAGE")
_STYLES = ("", "", "", "progressing", "muted", "muted", "muted")
_STATE_COLUMNS = 4  # The others say where and what it runs.
_AGE_WIDTH = len("5h59m")
_LEAST_OF_AN_IMAGE = 16
_USAGE_TITLES = ("CPU/REQUEST", "MEMORY/LIMIT")
_MOST_PAINTED = 200
_LONGEST_WITHOUT_A_PAINT = timedelta(seconds=30)
_ROOT_DEPTH = 2  # A root's key is its spec's name and its UID.
_LINES_A_TREE = 3  # With less for each, the pane is crowded. It goes by trees, since pods come and go in a rollout.


def _texts(node: TreeNode, *, namespaces: bool) -> tuple[str, ...]:
    assert node.pod
    assert node.columns
    return (
        f"{node.ref.namespace}/{node.ref.name}" if namespaces else node.ref.name,
        "deleted" if node.entry.deleted else node.columns.status,
        ready_count(node),
        str(node.columns.restarts or ""),
        node.pod.spec.node_name,
        node.pod.status.pod_ip,
        ", ".join(short_image(container.image) for container in node.pod.spec.containers),
    )


def widths_of(pods: Iterable[TreeNode], *, namespaces: bool) -> Widths:
    """The widths of the table's columns. A cell that is very long does not widen its column."""
    lengths = (map(len, _texts(node, namespaces=namespaces)) for node in pods)
    return widest(tuple(length if length <= WIDEST_NAME_COLUMN else 0 for length in row) for row in lengths)


def widest(widths: Iterable[Widths]) -> Widths:
    return tuple(map(max, zip(map(len, _TITLES), *widths, (0,) * len(_TITLES), strict=True)))


class TablePainter(Struct, frozen=True):
    """Paints the flat table of pods. Where a row would not fit, the node, IP and image take a second line."""

    width: int
    widths: Widths
    now: datetime
    namespaces: bool
    trends: Trends

    def header(self) -> list[Text]:
        titles = [plain(title, "muted") for title in _TITLES]
        usage = [plain(title, "muted") for title in _USAGE_TITLES]
        return self._laid_out(plain(" "), titles, plain("AGE", "muted"), usage)

    def lines(self, node: TreeNode) -> list[Text]:
        assert node.pod
        cells = list(map(plain, _texts(node, namespaces=self.namespaces), _STYLES))
        cells[1].stylize(health_style(node.verdict.health))
        usage = usage_cells(node.pod, self.trends.get(node.ref.uid, ()))
        return self._laid_out(glyph(node.verdict.health), cells, plain(age(node, self.now), "muted"), usage)

    def _laid_out(self, sign: Text, cells: Sequence[Text], age_cell: Text, usage: Sequence[Text]) -> list[Text]:
        padded = [fitted(cell, max(width, cell.cell_len)) for cell, width in zip(cells, self.widths, strict=True)]
        state = joined(sign, *padded[:_STATE_COLUMNS], fitted(age_cell, _AGE_WIDTH), gap=" ")
        place = joined(*padded[_STATE_COLUMNS:])
        used = joined(*(fitted(cell, CELL_WIDTH) for cell in usage)) if self.trends else Text()
        may_be_cut = max(0, padded[-1].cell_len - _LEAST_OF_AN_IMAGE)
        if (whole := joined(state, used, place, gap=" ")).cell_len - may_be_cut <= self.width:
            whole.rstrip()
            return [whole]
        place.rstrip()
        if (first := joined(state, used, gap=" ")).cell_len <= self.width:
            return [first, joined("  ", place)]
        return [state, joined("  ", used, place)]


class _Flat(Struct, frozen=True):
    status: SpecStatus  # Kept alive, because its identity is the key.
    branches: list[Branch]
    name_width: int
    columns: Widths


class _Painted(Struct, frozen=True):
    node: TreeNode
    setting: object  # All else that its lines depend on, but for the time and the metrics.
    lines: list[Text]


class TreeList(FailureList[TreeRow]):
    def __init__(self, title: str, clock: Clock, trends: Trends, moved: Callable[[], None] = lambda: None) -> None:
        super().__init__(title, moved)
        self._clock = clock
        self._trends = trends
        self._toggled: set[Key] = set()
        self._flat: dict[int, _Flat] = {}  # By the status's identity.
        self._prepared: dict[int, _Flat] = {}  # A key may need the older ones before these are shown.
        self._kept: Sequence[SpecStatus] = ()
        self._unfolded: set[Key] = set()  # The trees that are not shown densely. They stay so while the cursor is used.
        self._painted: dict[Key, _Painted] = {}  # Most rows are the same after a change, or in another spec's view.
        self._painted_at = LONG_AGO
        self._name_width = 0
        self._columns = widest(())
        self.view = View.COMPACT
        self.statuses: Sequence[SpecStatus] = ()
        self.only_unhealthy = False
        self.shows_namespaces = False
        self.offer_to_apply = ""
        self.latest_changes: Mapping[str, Happening] = {}  # By an object's UID.

    def prepare(self, status: SpecStatus) -> bool:
        """Flattens a spec's trees ahead of `show`. False if that was done already."""
        if id(status) in self._flat or id(status) in self._prepared:
            return False
        wanted = self._is_wanted if self.text_filter or self.only_unhealthy else None
        branches = flatten(status, self.view, self._toggled, wanted)
        rows = [row for branch in branches for row in branch.rows]
        pods = (row.node for row in rows if row.node) if self.view is View.TABLE else ()
        columns = widths_of(pods, namespaces=self.shows_namespaces)
        self._prepared[id(status)] = _Flat(status, branches, name_width(rows), columns)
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
        self._kept = keep
        shown = [self._flat[id(status)] for status in statuses]
        self._name_width = max((flat.name_width for flat in shown), default=0)
        self._columns = widest(flat.columns for flat in shown if self.view is View.TABLE)
        self._show_branches([branch for flat in shown for branch in flat.branches])

    def rebuild(self) -> None:
        self._flat = {}
        self._prepared = {}
        self.show(self.statuses)

    def toggle(self, key: Key) -> None:
        self._toggled ^= {key}
        self.rebuild()

    def unfold(self, key: Key) -> None:
        """Gives the workload of a lone pod its row, until the cursor is let go."""
        self.engaged = True
        self._unfolded.add(key[:_ROOT_DEPTH])
        self.show(self.statuses, self._kept)

    def switch_view(self, view: View) -> None:
        """Switches to `view`, or back to the compact view if `view` is the present one."""
        self.view = View.COMPACT if view is self.view else view
        self._unfolded = set()
        self.rebuild()
        self.moved()

    def header(self) -> list[Text]:
        return self._table.header() if self.view is View.TABLE else []

    def refresh_rows(self) -> None:
        self._painted = {}
        self._painted_at = self._clock()
        super().refresh_rows()

    def show_time_passing(self) -> None:
        """Paints the rows again once the youngest age in view is out by a tenth."""
        now = self._clock()
        nodes = [node for row in self.visible_rows for node in (row.node, row.owner) if node]
        times = [change.time for node in nodes if (change := self.latest_changes.get(node.ref.uid))]
        times += (last_restart(node.pod) or node.pod.metadata.created for node in nodes if node.pod)
        if now - self._painted_at >= min((now - max(times, default=LONG_AGO)) / 10, _LONGEST_WITHOUT_A_PAINT):
            self.refresh_rows()

    def lines_of(self, row: TreeRow) -> list[Text]:
        if not (row.node and row.node.pod) or row.container or row.related:
            return self._paint(row)
        layout = (self.view, self.size.width, self._name_width, self._columns, self.shows_namespaces)
        setting = (row.guide, row.owner, row.owner and self.latest_changes.get(row.owner.ref.uid), layout)
        known = self._painted.get(row.key)
        if not (known and known.node is row.node and known.setting == setting):
            known = _Painted(row.node, setting, self._paint(row))
            self._painted[row.key] = known
            keep_newest(self._painted, _MOST_PAINTED)
        return known.lines

    def _paint(self, row: TreeRow) -> list[Text]:
        if row.node and self.view is View.TABLE:
            return self._table.lines(row.node)
        if row.node or row.folded:
            painter = RowPainter(
                self.size.width,
                self._name_width,
                self._clock(),
                self.shows_namespaces,
                self._trends,
                self.latest_changes,
            )
            return painter.lines(row)
        if row.status.unapplied:
            offer = " ".join(filter(None, [not_applied(row.status), self.offer_to_apply]))
            return [line for line, _ in self.wrapped(f"{row.status.name}: {offer}", "progressing")]
        message, code = nothing_found(row.status) or ("", 0)
        return [line for line, _ in self.wrapped(f"{row.status.name}: {message}", "failing" if code else "muted")]

    @property
    def _table(self) -> TablePainter:
        return TablePainter(self.size.width, self._columns, self._clock(), self.shows_namespaces, self._trends)

    def _show_branches(self, branches: list[Branch]) -> None:
        is_crowded = len(branches) > 1 and len(branches) * _LINES_A_TREE > self.size.height
        held = self._unfolded if self.engaged else set()
        dense = {branch.key: branch.dense for branch in branches if is_crowded and branch.key not in held}
        if self.view is View.COMPACT:
            self._unfolded = {branch.key for branch in branches if not dense.get(branch.key)}

        def rows_with(lifted: Collection[tuple[Hashable, ...]]) -> list[TreeRow]:
            first = {key[:_ROOT_DEPTH] for key in lifted}
            ordered = sorted(branches, key=lambda branch: branch.key not in first)
            return list(chain.from_iterable(dense.get(branch.key) or branch.rows for branch in ordered))

        self.set_order(rows_with, frozenset(key for branch in branches for key in branch.failures))

    def _is_wanted(self, node: TreeNode) -> bool:
        is_well = node.verdict.is_well and not any(related.is_broken for related in node.related)
        if self.only_unhealthy and is_well:
            return False
        return self.text_filter.passes(f"{node.ref} {node.columns.status if node.columns else ''}")
