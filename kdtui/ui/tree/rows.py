"""Flattens specs' trees into rows, and paints one row."""

from collections.abc import Callable, Container, Iterator
from datetime import datetime

from msgspec import Struct
from rich.text import Text

from kdtui.model import pod as pods
from kdtui.model.changes.wording import revision_and_image
from kdtui.model.diagnosis.containers import ContainerFacts, judge_container
from kdtui.model.events import Scope
from kdtui.model.health import Health
from kdtui.model.kinds import REPLICA_SET
from kdtui.model.tree import Related, SpecStatus, TreeNode
from kdtui.model.wording import (
    absence,
    age,
    guides,
    is_spent,
    nothing_found,
    own_cause,
    ready_count,
    restart_count,
    restarts_of,
    revision_label,
    telling_neighbours,
)
from kdtui.model.workload import rollout_step
from kdtui.ui.status_styles import glyph, health_style
from kdtui.ui.widgets.styles import joined, plain
from kdtui.ui.widgets.wrapping import paragraph

Key = tuple[str, ...]
_STATUS_WIDTH = len("ContainerCreating")
_COLUMNS = len(" ContainerCreating 0/1 ↻10")
_CAUSE_ROWS = 3
_CHANGE_ROWS = 2


class TreeRow(Struct, frozen=True, gc=False):
    key: Key  # The spec's name, then each step down.
    status: SpecStatus
    node: TreeNode | None = None  # None: the row says why the spec, or part of it, has no tree.
    guide: str = ""
    container: pods.Container | None = None
    closed: bool = False
    related: Related | None = None  # A neighbour of `node`.

    @property
    def scope(self) -> Scope:
        uid = self.node.ref.uid if self.node else ""
        container = self.container.name if self.container else ""
        return Scope(self.status.name, uid, container)


def flatten(status: SpecStatus, toggled: Container[Key], wanted: Callable[[TreeNode], bool] | None) -> list[TreeRow]:
    """Owners start open and pods closed; `toggled` are the other way. `wanted` keeps nodes and their parents."""

    own_roots = {root.ref for root in status.roots}

    def kept(nodes: tuple[TreeNode, ...]) -> list[TreeNode]:
        return [node for node in nodes if not is_spent(node) and (not wanted or any(map(wanted, node.walk())))]

    def rows(node: TreeNode, above: Key, guide: str, indent: str) -> Iterator[TreeRow]:
        key = (*above, node.ref.uid or str(node.ref))
        starts_open = bool(node.children or not node.columns)
        is_open = starts_open != (key in toggled)
        yield TreeRow(key, status, node, guide, closed=not is_open and bool(node.children))
        if not is_open:
            return
        for related in telling_neighbours(node):
            if related.entry.ref not in own_roots:
                yield TreeRow((*key, str(related.entry.ref)), status, node, indent + "· ", related=related)
        below: list[TreeNode | pods.Container] = [*(node.pod.containers if node.pod else ()), *kept(node.children)]
        for child in below:
            branch, trunk = guides(last=child is below[-1])
            if isinstance(child, TreeNode):
                yield from rows(child, key, indent + branch, indent + trunk)
            else:
                yield TreeRow((*key, child.name), status, node, indent + branch, child)

    unapplied = {root.ref for root in status.unapplied}
    has_remark = bool(unapplied) or (not status.roots and nothing_found(status))
    roots = kept(tuple(root for root in status.roots if root.ref not in unapplied))
    trees = [row for root in roots for row in rows(root, (status.name,), "", "")]
    return [TreeRow((status.name,), status), *trees] if has_remark else trees


def name_width(rows: list[TreeRow]) -> int:
    return max((len(row.guide) + len(row.node.ref.name) for row in rows if row.node and row.node.columns), default=0)


def _cause(row: TreeRow, node: TreeNode) -> str:
    """It stands at the top of its tree. An owner further down has one only if no child says the same."""
    if row.guide:
        return "" if node.columns else own_cause(node)
    step, over = rollout_step(node.entry) or ("", True)
    is_routine = node.verdict.health is Health.PROGRESSING and not node.verdict.lasts
    return step if is_routine and not over else node.verdict.cause


class RowPainter(Struct, frozen=True):
    width: int
    names: int  # The widest pod name, with its guide.
    now: datetime
    namespaces: bool

    def lines(self, row: TreeRow) -> list[Text]:
        node = row.node
        assert node
        if row.container:
            return [self._container(row, row.container)]
        if row.related:
            return self._related(row, row.related)
        *above, last = self._pod(row, node) if node.columns else [self._owner(row, node)]
        cause = plain(_cause(row, node), health_style(node.verdict.health)) or plain(node.verdict.note, "muted")
        whole = joined(last, cause)
        has_hint = not row.guide and node.verdict.note and node.verdict.health is Health.FAILING
        hint = [joined(self._margin(row, ""), plain(node.verdict.note, "muted"), gap="")] if has_hint else []
        if not row.guide and node.verdict.diagnosis and (change := node.verdict.diagnosis.change):
            hint = [*paragraph(self._margin(row, ""), plain(str(change), "accent"), self.width, _CHANGE_ROWS), *hint]
        if whole.cell_len <= self.width or not (cause and node.verdict.lasts):
            return [*above, whole, *hint]
        return [*above, last, *paragraph(self._margin(row, ""), cause, self.width, _CAUSE_ROWS), *hint]

    def _related(self, row: TreeRow, related: Related) -> list[Text]:
        """A hint has no glyph, so that it reads neither as a fault nor as health."""
        ref, verdict = related.entry.ref, related.verdict
        name = Text.assemble(plain(f"{ref.kind}/", "muted"), plain(ref.name, "" if related.is_broken else "muted"))
        lead = Text.assemble(
            glyph(verdict.health) if related.is_broken else " ", " ", (row.guide, "border"), name, end=""
        )
        words = plain(verdict.cause, "failing") if related.is_broken else plain(verdict.note, "muted")
        whole = joined(lead, words)
        if whole.cell_len <= self.width or not related.is_broken:
            return [whole]
        return [lead, *paragraph(plain(" " * (2 + len(row.guide))), words, self.width, _CAUSE_ROWS)]

    def _lead(self, row: TreeRow, health: Health, name: Text) -> Text:
        return Text.assemble(glyph(health), " ", (row.guide, "border"), name, end="")

    def _margin(self, row: TreeRow, indent: str) -> Text:
        """For the further lines of a row."""
        return Text(f"  {row.guide.replace('├', '│').replace('└', ' ')}{indent}", "border")

    def _owner(self, row: TreeRow, node: TreeNode) -> Text:
        is_root = not row.guide
        name = Text.assemble(plain(f"{node.ref.kind}/", "muted"), plain(node.ref.name, "bold" if is_root else ""))
        line = joined(
            self._lead(row, node.verdict.health, name),
            plain(f"▸ {len(node.children)}" if row.closed else "", "accent"),
            plain(node.ref.namespace if is_root and self.namespaces else "", "muted"),
            ready_count(node),
            plain(absence(node), "muted"),
            plain(revision_label(node) if node.ref.is_a(REPLICA_SET) else revision_and_image(node), "muted"),
            plain("old" if node.old else "", "muted"),
        )
        if node.old:
            line.stylize("muted", 2 + len(row.guide))
        return line

    def _pod(self, row: TreeRow, node: TreeNode) -> list[Text]:
        assert node.columns
        shown = node.columns
        health = node.verdict.health
        gone = node.entry.deleted
        cells = [
            plain(shown.status.ljust(_STATUS_WIDTH), "muted" if gone else health_style(health)),
            plain("deleted ", "muted") if gone else plain(ready_count(node)),
            plain("" if gone else restart_count(shown.restarts).ljust(4), "progressing"),
            plain(age(node, self.now).rjust(4), "muted"),
            plain(node.ref.namespace if not row.guide and self.namespaces else "", "muted"),
        ]
        name = self._lead(row, health, plain(node.ref.name, "muted" if gone else ""))
        room = self.width - _COLUMNS - (len(cells[0]) - _STATUS_WIDTH)
        if name.cell_len > room:  # The name stays whole, and the rest takes a line of its own.
            margin = self._margin(row, "  ")
            first, *rest = name.divide(range(self.width, len(name), max(8, self.width - margin.cell_len)))
            return [first, *(Text.assemble(margin, line, end="") for line in (*rest, joined(*cells, gap=" ")))]
        column = self.names + len("✓  ")
        if column > self.width - _COLUMNS:  # One long name must not cost the other pods their columns.
            column = self.width // 3
        name.pad_right(min(column, room) - name.cell_len)
        has_room_for_age = joined(name, *cells[:4], gap=" ").cell_len <= self.width
        line = joined(name, *(cells if has_room_for_age else cells[:3]), gap=" ")
        if shown.restarts and not gone:  # When it last restarted matters more than its age.
            since = joined(name, *cells[:2], plain(restarts_of(node, self.now), "progressing"), gap=" ")
            with_age = joined(since, *cells[3:], gap=" ")
            line = next((fuller for fuller in (with_age, since) if fuller.cell_len <= self.width), line)
        line.rstrip()
        return [line]

    def _container(self, row: TreeRow, container: pods.Container) -> Text:
        state = container.status.state
        assert row.node
        health = judge_container(ContainerFacts(row.node.ref, container, self.now)).health
        word = str(state.terminated or (state.waiting and state.waiting.reason) or state.name.title())
        return joined(
            self._lead(row, health, plain(container.name)),
            plain("" if container.role == "regular" else container.role, "muted"),
            plain(word, health_style(health)),
            plain(restart_count(container.status.restart_count), "progressing"),
            plain(container.spec.image, "muted"),
        )
