"""The running port-forwards."""

from collections.abc import Collection, Sequence

from rich.text import Text

from kdtui.model.forward import ForwardStatus, is_loopback
from kdtui.model.health.wording import short_name
from kdtui.session.whereabouts import place_name
from kdtui.ui.widgets.canvas import Canvas, Painted
from kdtui.ui.widgets.text import joined, paragraph, plain
from kdtui.ui.widgets.toasts import tell

_PLACE_ROWS = 4  # A cloud's name for a context is long, and tells its clusters apart only at its end.


class ForwardsPane(Canvas, can_focus=False):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__("Forwards")
        self._statuses: Sequence[ForwardStatus] = ()
        self._left_behind: Collection[ForwardStatus] = ()
        self._first = 0

    def show(self, statuses: Sequence[ForwardStatus], left_behind: Collection[ForwardStatus]) -> None:
        known_errors = {(status.forward, status.error) for status in self._statuses}
        for status in statuses:
            if status.error and (status.forward, status.error) not in known_errors:
                tell(self, f"{status.spec} {status.forward}: {status.error}", bad=True)
        self._statuses = statuses
        self._left_behind = left_behind
        self.display = bool(statuses)
        height = len(self._lines()) + self.styles.gutter.height
        if statuses and height != self.outer_size.height:
            self.styles.height = height
        self.repaint()

    def paint(self) -> Sequence[Painted]:
        lines = self._lines()
        self._first = max(0, min(self._first, len(lines) - self.size.height))
        # In a narrow pane, the rows have no room for their own counts.
        total = sum(status.connections for status in self._statuses)
        self.caption("Forwards", f"×{total}" if total else "")
        return lines[self._first : self._first + self.size.height]

    def scroll_rows(self, steps: int) -> None:
        self._first += steps
        self.repaint()

    move = scroll_rows

    def _lines(self) -> list[Painted]:
        return [(line, "") for status in self._statuses for line in self._lines_of(status)]

    def _lines_of(self, status: ForwardStatus) -> list[Text]:
        exposed = next((address for address in status.addresses if not is_loopback(address)), "")
        local = plain(f"{exposed}:{status.port or status.forward.local}", "progressing" if exposed else "accent")
        target = plain(short_name(status.pod)) if status.pod else plain(f"{status.spec}, no pod", "muted")
        line = joined(local, plain("→", "muted"), target, gap=" ")
        counted = joined(line, plain(f"×{status.connections}" if status.connections else "", "muted"), gap=" ")
        lines = [counted if counted.cell_len <= self.size.width else line]
        if status in self._left_behind:
            where = plain(f"in {place_name(status.place)}", "progressing")
            lines += paragraph(plain("  "), where, self.size.width, _PLACE_ROWS)
        if status.error:
            lines.append(plain(f"  {status.error}", "failing"))
        return lines
