"""Paints one row of a tree."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime

from msgspec import Struct
from rich.text import Text

from kdtui.model.events import Happening
from kdtui.model.health.containers import health_of
from kdtui.model.health.wording import (
    absence,
    age,
    cause_of,
    change_words,
    note_of,
    own_cause,
    ready_count,
    remark_of,
    restart_count,
    restarts_of,
    worse_words,
)
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes import pod as pods
from kdtui.model.kubernetes.usage import Trends, memory_notes
from kdtui.model.log_errors import LATELY
from kdtui.model.rollouts.revisions import REVISED, progress_of
from kdtui.model.rollouts.wording import progress_words, revision_label
from kdtui.model.timeline.wording import latest_change_words
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import Health, worst
from kdtui.ui.status_styles import WORSE_STYLE, glyph, glyph_for, health_style
from kdtui.ui.tree.rows import TreeRow
from kdtui.ui.tree.usage_text import usage_forms
from kdtui.ui.widgets.text import joined, paragraph, plain

WIDEST_NAME_COLUMN = 48  # A longer name pushes its own row to the right, and no other.
_LONG_STATUS = "ContainerCreating"
_SHORT_STATUS = "Completed"
_ROOM_FOR_AN_IMAGE = 16
_ROOM_FOR_A_REVISION = 40
_CAUSE_ROWS = 3
_CHANGE_ROWS = 2


def name_width(rows: Iterable[TreeRow]) -> int:
    widths = (len(row.guide) + len(row.node.ref.name) for row in rows if row.node and row.node.columns)
    return max((width for width in widths if width <= WIDEST_NAME_COLUMN), default=0)


def _cause(row: TreeRow, node: TreeNode) -> str:
    """It stands at the top of its tree. An owner further down has one only if neither that nor a child says it."""
    if row.guide:
        tops = (root for root in row.status.roots if root.ref.uid in row.key)
        is_told_above = any(top.verdict.subject == node.ref for top in tops)
        return "" if node.columns or is_told_above else own_cause(node)
    if node.is_an_echo:
        return own_cause(node)
    progress = progress_of(node.entry)
    is_routine = node.verdict.health is Health.PROGRESSING and not node.verdict.lasts
    if is_routine and progress and not progress.is_over:
        return progress_words(progress, names_the_revision=False)
    return cause_of(node.verdict)


class RowPainter(Struct, frozen=True):
    width: int
    names: int  # The widest pod name, with its guide.
    now: datetime
    namespaces: bool
    trends: Trends
    latest_changes: Mapping[str, Happening]  # By an object's UID.

    def lines(self, row: TreeRow) -> list[Text]:
        node = row.node
        if not node:
            return [self._folded(row)]
        if row.container:
            return [self._container(row, row.container)]
        if row.related:
            return self._related(row, row.related)
        notes = memory_notes(node.pod, self.trends.get(node.ref.uid, ())) if node.pod else []
        warnings = (joined(self._margin(row, "  "), plain(note, "progressing"), gap="") for note in notes)
        return [*self._object(row, node), *self._recent_change(row, row.owner or node), *warnings]

    def _recent_change(self, row: TreeRow, workload: TreeNode) -> list[Text]:
        """For one that is well. One that is not has what changed beside its cause."""
        change = self.latest_changes.get(workload.ref.uid)
        is_well = workload.verdict.is_well and workload.ref.is_a(*REVISED, kinds.CRON_JOB)
        if not (change and is_well) or self.now - change.time > LATELY:
            return []
        words = plain(latest_change_words(change, workload.ref, self.now), "accent")
        return paragraph(self._margin(row, ""), words, self.width, 1)

    def _folded(self, row: TreeRow) -> Text:
        counts = Counter(node.ref.kind for node in row.folded)
        kinds = ", ".join(f"{kind} ×{count}" for kind, count in counts.most_common())
        return joined(
            glyph(worst(node.verdict for node in row.folded).health),
            plain("▾" if row.is_open else "▸", "accent"),
            plain(kinds, "muted"),
            gap=" ",
        )

    def _object(self, row: TreeRow, node: TreeNode) -> list[Text]:
        *above, last = self._pod(row, node) if node.columns else [self._owner(row, node)]
        cause = plain(_cause(row, node), health_style(node.verdict.health)) or plain(note_of(node.verdict), "muted")
        whole = joined(last, cause)
        has_hint = not row.guide and note_of(node.verdict) and node.verdict.health is Health.FAILING
        hint = [joined(self._margin(row, ""), plain(note_of(node.verdict), "muted"), gap="")] if has_hint else []
        is_a_top = not row.guide or node.verdict.is_worse
        if is_a_top and (change := node.change):
            hint = [
                *paragraph(self._margin(row, ""), plain(change_words(change), "accent"), self.width, _CHANGE_ROWS),
                *hint,
            ]
        if worse := worse_words(node.verdict):
            hint = [*paragraph(self._margin(row, ""), plain(worse, WORSE_STYLE), self.width, _CAUSE_ROWS), *hint]
        if whole.cell_len <= self.width or not (cause and node.verdict.lasts):
            return [*above, whole, *hint]
        return [*above, last, *paragraph(self._margin(row, ""), cause, self.width, _CAUSE_ROWS), *hint]

    def _related(self, row: TreeRow, related: TreeNode) -> list[Text]:
        """A hint has no glyph, so that it reads neither as a fault nor as health."""
        ref, verdict = related.ref, related.verdict
        name = Text.assemble(plain(f"{ref.kind}/", "muted"), plain(ref.name, "" if related.is_broken else "muted"))
        lead = Text.assemble(
            glyph(verdict.health) if related.is_broken else " ", " ", (row.guide, "border"), name, end=""
        )
        words = plain(remark_of(related), "failing" if related.is_broken else "muted")
        whole = joined(lead, words)
        if whole.cell_len <= self.width or not related.is_broken:
            return [whole]
        return [lead, *paragraph(plain(" " * (2 + len(row.guide))), words, self.width, _CAUSE_ROWS)]

    def _lead(self, row: TreeRow, sign: Text, name: Text) -> Text:
        return Text.assemble(sign, " ", (row.guide, "border"), name, end="")

    def _margin(self, row: TreeRow, indent: str) -> Text:
        """For the further lines of a row."""
        return Text(f"  {row.guide.replace('├', '│').replace('└', ' ')}{indent}", "border")

    def _owner(self, row: TreeRow, node: TreeNode) -> Text:
        is_root = not row.guide
        is_outdated = node.old and not node.role
        name = Text.assemble(plain(f"{node.ref.kind}/", "muted"), plain(node.ref.name, "bold" if is_root else ""))
        line = joined(
            self._lead(row, glyph_for(node.verdict), name),
            plain(f"▸ {len(node.children)}" if node.children and not row.is_open else "", "accent"),
            plain(node.ref.namespace if is_root and self.namespaces else "", "muted"),
            ready_count(node),
            plain(absence(node), "muted"),
            plain(revision_label(node), "muted"),
            plain("old" if is_outdated else "", "muted"),
        )
        if is_outdated:
            line.stylize("muted", 2 + len(row.guide))
        return line

    def _pod(self, row: TreeRow, node: TreeNode) -> list[Text]:
        """The name stays whole. The rest gives up its columns, and if that is not enough, takes a line of its own."""
        assert node.columns
        gone = node.entry.deleted
        name = self._lead(row, glyph_for(node.verdict), plain(node.ref.name, "muted" if gone else ""))
        status = plain(node.columns.status, "muted" if gone else health_style(node.verdict.health))
        ready = plain("deleted ", "muted") if gone else plain(ready_count(node))
        restarts = plain("" if gone else restart_count(node.columns.restarts), "progressing")
        pod_age = plain(age(node, self.now).rjust(4), "muted")
        namespace = plain(node.ref.namespace if not row.guide and self.namespaces else "", "muted")
        spare = self.width - joined(name, status, ready, restarts, gap=" ").cell_len
        if spare < 0:
            return self._on_two_lines(row, name, joined(status, ready, restarts, pod_age, namespace, gap=" "))
        name_column, status_column = self._columns
        name_padding = max(0, min(name_column - name.cell_len, spare))
        name.pad_right(name_padding)
        status.pad_right(max(0, min(status_column - status.cell_len, spare - name_padding)))
        start = joined(name, status, ready, gap=" ")
        # When it last restarted matters more than its age.
        since = plain(restarts_of(node, self.now), "progressing") if restarts else plain(" " * 4)
        endings = ([since, pod_age, namespace], [since, pod_age], [since] if restarts else [pod_age], [restarts])
        line = next(line for ending in endings if (line := joined(start, *ending, gap=" ")).cell_len <= self.width)
        line.rstrip()
        return [self._with_extras(line, row, node)]

    @property
    def _columns(self) -> tuple[int, int]:
        """The widths for a pod's name and its status."""
        names = len("✓  ") + self.names
        if names + len(" Running 1/1") > self.width:
            names = self.width // 3
        is_roomy = names + len(f" {_LONG_STATUS} 0/1 ↻10") <= self.width and not self.trends
        return names, len(_LONG_STATUS if is_roomy else _SHORT_STATUS)

    def _on_two_lines(self, row: TreeRow, name: Text, rest: Text) -> list[Text]:
        margin = self._margin(row, "  ")
        first, *more = name.divide(range(self.width, len(name), max(8, self.width - margin.cell_len)))
        return [first, *(Text.assemble(margin, line, end="") for line in (*more, rest))]

    def _with_extras(self, line: Text, row: TreeRow, node: TreeNode) -> Text:
        """As much as fits of what the pod uses, and then of the workload for which it stands."""
        assert node.pod
        forms = (joined(line, form) for form in usage_forms(node.pod, self.trends.get(node.ref.uid, ())))
        line = next((fuller for fuller in forms if fuller.cell_len <= self.width), line)
        # By the room and not by the text, so that all rows show the same parts.
        room = self.width - line.cell_len
        if not row.owner or room < _ROOM_FOR_AN_IMAGE:
            return line
        revision = revision_label(row.owner)
        return joined(line, plain(revision if room >= _ROOM_FOR_A_REVISION else revision.rpartition(" · ")[2], "muted"))

    def _container(self, row: TreeRow, container: pods.Container) -> Text:
        state = container.status.state
        assert row.node
        health = health_of(container, row.node.verdict)
        word = str(state.terminated or (state.waiting and state.waiting.reason) or state.name.title())
        return joined(
            self._lead(row, glyph(health), plain(container.name)),
            plain("" if container.role == "regular" else container.role, "muted"),
            plain(word, health_style(health)),
            plain(restart_count(container.status.restart_count), "progressing"),
            plain(container.spec.image, "muted"),
        )
