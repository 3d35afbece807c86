"""The errors in some workloads' logs, counted by pattern. It counts on while it is open."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from rich.text import Text
from textual import work

from kdtui.model.health.parts import with_logs
from kdtui.model.health.wording import basis_words, error_words, trend_word
from kdtui.model.log_errors import LogError
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.session.session import Session
from kdtui.ui.status_styles import glyph_for
from kdtui.ui.viewer import PaneScreen, Viewers
from kdtui.ui.widgets.keys import Keymap, bindings
from kdtui.ui.widgets.row_list import RowList
from kdtui.ui.widgets.text import joined, paragraph, plain

_SECONDS_TO_SHOW = 0.1
_MESSAGE_ROWS = 3
_COLUMNS = "  {:<7} {:>7} {:>7}  {:<8}"


class _Row(Struct, frozen=True):
    workload: TreeNode
    error: LogError | None = None  # None: the row names the workload.

    @property
    def key(self) -> tuple[object, ...]:
        uid = self.workload.ref.uid
        return (uid, self.error.first_seen, self.error.message) if self.error else (uid,)


class ErrorList(RowList[_Row]):
    BINDINGS = bindings("errors")
    PLACE = "errors"

    def __init__(self, name: str, viewers: Viewers) -> None:
        super().__init__(f"Errors · {name}")
        self._viewers = viewers
        self.workloads: Sequence[TreeNode] = ()
        self.empty_text = "No pod runs here."

    def header(self) -> list[Text]:
        return [plain(_COLUMNS.format("TREND", "COUNT", "BEFORE", "FIRST") + "  PATTERN", "muted")]

    def rebuild(self) -> None:
        rows = []
        for workload in sorted(self.workloads, key=_urgency):
            errors = workload.verdict.errors.errors if workload.verdict.errors else ()
            wanted = [error for error in errors if self.text_filter.passes(f"{workload.ref} {error_words(error)}")]
            if wanted or not self.text_filter:
                rows += [_Row(workload), *(_Row(workload, error) for error in wanted)]
        self.set_rows(rows)

    def lines_of(self, row: _Row) -> list[Text]:
        errors, error = row.workload.verdict.errors, row.error
        if not (errors and error):
            name = joined(glyph_for(row.workload.verdict), plain(str(row.workload.ref), "bold"), gap=" ")
            words = plain(_what_was_read(row.workload), "muted")
            whole = joined(name, words)
            return (
                [whole]
                if whole.cell_len <= self.size.width
                else [name, *paragraph(plain("  "), words, self.size.width, 2)]
            )
        style = "failing" if error.is_a_regression else "" if error.is_harmful else "muted"
        first = f"{error.first_seen.astimezone():%H:%M:%S}" if errors.is_dated else ""
        before = f"{error.before:,}" if trend_word(error) else ""
        cells = plain(_COLUMNS.format(trend_word(error), f"{error.count:,}", before, first) + "  ", style)
        margin = plain(" " * cells.cell_len)
        top, *rest = paragraph(margin, plain(error_words(error), style), self.size.width, _MESSAGE_ROWS) or [margin]
        return [joined(cells, top[margin.cell_len :], gap=""), *rest]

    def activate(self) -> None:
        self.action_example()

    def action_example(self) -> None:
        """On a workload's own row, that of its first pattern."""
        rows = (
            row
            for row in self.rows[self.index : self.index + 2]
            if self.current and row.workload is self.current.workload
        )
        if error := next((row.error for row in rows if row.error), None):
            self._viewers.show(f"{error.pod}/{error.container} · example", map(plain, error.example))


def _urgency(workload: TreeNode) -> tuple[bool, bool, str]:
    errors = workload.verdict.errors
    return not workload.verdict.is_worse, not (errors and errors.errors), workload.ref.name


def _what_was_read(workload: TreeNode) -> str:
    errors = workload.verdict.errors
    if not errors:
        return "reading its logs…"
    if not (errors.pods or errors.lines or errors.obstacle):
        return "it has no ready pod"
    return basis_words(errors) if errors.errors or errors.obstacle else f"none {basis_words(errors)}"


class ErrorsScreen(PaneScreen):
    PLACE = "errors"

    def __init__(
        self, session: Session, keymap: Keymap, name: str, specs: Sequence[str], in_view: Callable[[], list[SpecStatus]]
    ) -> None:
        """`in_view` gives the statuses as they are now, with only the trees that are asked about."""
        errors = ErrorList(name, Viewers(self.app, session, keymap))
        super().__init__(session, keymap, errors, specs, _SECONDS_TO_SHOW)
        self._list = errors
        self._in_view = in_view

    def on_mount(self) -> None:
        self.reload()
        self.run_worker(self._session.engine.inspector.keep_counting_errors(self._in_view))

    @work(exclusive=True, group="fill")
    async def fill(self) -> None:
        await self._session.steady()
        self._list.workloads = with_logs([root for status in self._in_view() for root in status.roots])
        if self._list.is_attached:
            self._list.rebuild()
