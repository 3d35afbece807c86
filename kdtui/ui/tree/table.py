"""The flat table of pods."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import Struct
from rich.text import Text

from kdtui.model.health.wording import age, ready_count
from kdtui.model.kubernetes.usage import Trends
from kdtui.model.rollouts.differences import short_image
from kdtui.model.tree import TreeNode
from kdtui.ui.status_styles import glyph, health_style
from kdtui.ui.tree.painter import WIDEST_NAME_COLUMN
from kdtui.ui.tree.usage_text import CELL_WIDTH, usage_cells
from kdtui.ui.widgets.styles import fitted, joined, plain

Widths = tuple[int, ...]

_TITLES = ("NAME", "STATUS", "READY", "↻", "NODE", "IP", "IMAGE")
_STYLES = ("", "", "", "progressing", "muted", "muted", "muted")
_STATE_COLUMNS = 4  # The others say where and what it runs.
_AGE_WIDTH = len("5h59m")
_LEAST_OF_AN_IMAGE = 16
_USAGE_TITLES = ("CPU/REQUEST", "MEMORY/LIMIT")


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
    lengths = (map(len, _texts(node, namespaces=namespaces)) for node in pods)
    return widest(tuple(length if length <= WIDEST_NAME_COLUMN else 0 for length in row) for row in lengths)


def widest(widths: Iterable[Widths]) -> Widths:
    return tuple(map(max, zip(map(len, _TITLES), *widths, (0,) * len(_TITLES), strict=True)))


class TablePainter(Struct, frozen=True):
    """Where a row would not fit, the node, IP and image take a second line."""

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
