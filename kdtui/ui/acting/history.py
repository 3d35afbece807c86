"""A workload's revisions. Any two can be compared, and any one brought back."""

from collections.abc import Callable

from msgspec import Struct
from rich.text import Text
from textual import work

from kdtui.discovery.runtime import contained
from kdtui.model.documents import diff_lines
from kdtui.model.errors import KdtuiError
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.rollouts.history import History, Revision
from kdtui.model.rollouts.wording import revision_cells
from kdtui.model.time import Clock
from kdtui.model.tree import SpecStatus
from kdtui.session.session import Session
from kdtui.ui.status_styles import diff_line
from kdtui.ui.viewer import PaneScreen, Viewers
from kdtui.ui.widgets.keys import Keymap, bindings
from kdtui.ui.widgets.row_list import RowList
from kdtui.ui.widgets.text import joined, paragraph, plain
from kdtui.ui.widgets.toasts import tell

_RELOAD_SECONDS = 2
_CHANGE_ROWS = 3
_STATE_STYLES = {
    "current": "accent",
    "worked": "healthy",
    "stable": "healthy",
    "failed": "failing",
    "current, failing": "failing",
}


class _Row(Struct, frozen=True):
    revision: Revision
    cells: list[str]

    @property
    def key(self) -> tuple[str]:
        return (self.revision.name,)  # A rollback gives a revision a new number.


class RevisionList(RowList[_Row]):
    BINDINGS = bindings("history")
    PLACE = "history"

    def __init__(self, ref: Ref, clock: Clock, viewers: Viewers, roll_back_to: Callable[[int], None]) -> None:
        super().__init__(f"History · {ref}")
        self._clock = clock
        self._viewers = viewers
        self._roll_back_to = roll_back_to
        self._marked = ""  # A revision's name.
        self._state_width = 0
        self._age_width = 0
        self.history: History | None = None
        self.empty_text = "Loading…"

    def rebuild(self) -> None:
        history = self.history
        rows = (
            [_Row(each, revision_cells(history, each, self._clock())) for each in history.revisions] if history else []
        )
        self._state_width = max((len(row.cells[1]) for row in rows), default=0)
        self._age_width = max((len(row.cells[2]) for row in rows), default=0)
        self.set_rows([row for row in rows if self.text_filter.passes(" ".join(row.cells))])

    def lines_of(self, row: _Row) -> list[Text]:
        number, state, age, images, change_cause, changes = row.cells
        first = joined(
            plain("●" if row.revision.name == self._marked else " ", "key"),
            plain(f"{number:>3}", "bold"),
            plain(state.ljust(self._state_width), _STATE_STYLES.get(state, "")),
            plain(age.ljust(self._age_width), "muted"),
            images,
            plain(change_cause, "muted"),
        )
        return [first, *(paragraph(plain(" " * 8), plain(changes), self.size.width, _CHANGE_ROWS) if changes else ())]

    def activate(self) -> None:
        self.action_compare()

    def action_mark(self) -> None:
        if self.current:
            name = self.current.revision.name
            self._marked = "" if name == self._marked else name
            self.refresh_rows()

    def action_compare(self) -> None:
        if not (self.history and self.current):
            return
        chosen = self.current.revision
        marked = (each for each in self.history.revisions if each.name == self._marked and each is not chosen)
        other = next(marked, None) or self.history.before(chosen)
        if other is None:
            tell(self, "This is the oldest revision. Mark another to compare it with.")
            return
        earlier, later = sorted((chosen, other), key=lambda revision: revision.number)
        title = f"{self.history.ref} · revision {earlier.number} → {later.number}"
        diff = diff_lines(*later.masked_beside(earlier), whole=True)[1:]
        self._viewers.show(title, [plain(later.words_since(earlier), "accent"), Text(), *map(diff_line, diff)])

    def action_rollback(self) -> None:
        if self.current:
            self._roll_back_to(self.current.revision.number)


class HistoryScreen(PaneScreen):
    PLACE = "history"

    def __init__(
        self, session: Session, keymap: Keymap, status: SpecStatus, ref: Ref, roll_back_to: Callable[[int], None]
    ) -> None:
        viewers = Viewers(self.app, session, keymap)
        revisions = RevisionList(ref, lambda: session.engine.clock(status.context), viewers, roll_back_to)
        super().__init__(session, keymap, revisions, [status.name], _RELOAD_SECONDS)
        self._list = revisions
        self._status = status
        self._ref = ref

    def on_mount(self) -> None:
        self.reload()

    @work(exclusive=True)
    async def fill(self) -> None:
        try:
            with contained("reading revisions"):
                self._list.history = await self._session.engine.operator.history(self._status.context, self._ref)
            self._list.empty_text = "It has no revision yet."
        except KdtuiError as error:
            self._list.history = None
            self._list.empty_text = str(error)
        if self._list.is_attached:
            self._list.rebuild()
