"""The running port-forwards."""

from collections.abc import Sequence

from rich.text import Text

from kdtui.model.forward import ForwardStatus, is_loopback
from kdtui.model.wording import short_name
from kdtui.ui.host import tell
from kdtui.ui.widgets.canvas import Canvas, Painted
from kdtui.ui.widgets.styles import joined, plain


class ForwardsPane(Canvas, can_focus=False):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__("Forwards")
        self._statuses: Sequence[ForwardStatus] = ()
        self._first = 0

    def show(self, statuses: Sequence[ForwardStatus]) -> None:
        known = {(status.forward, status.error) for status in self._statuses}
        for status in (it for it in statuses if it.error and (it.forward, it.error) not in known):
            tell(self, f"{status.spec} {status.forward}: {status.error}", bad=True)
        self._statuses, self.display = statuses, bool(statuses)
        if (height := len(self._lines()) + self.styles.gutter.height) != self.outer_size.height and statuses:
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
        exposed = next((it for it in status.addresses if not is_loopback(it)), "")
        local = plain(f"{exposed}:{status.port or status.forward.local}", "progressing" if exposed else "accent")
        target = plain(short_name(status.pod)) if status.pod else plain(f"{status.spec}, no pod", "muted")
        line = joined(local, plain("→", "muted"), target, gap=" ")
        counted = joined(line, plain(f"×{status.connections}" if status.connections else "", "muted"), gap=" ")
        first = counted if counted.cell_len <= self.size.width else line
        return [first, plain(f"  {status.error}", "failing")] if status.error else [first]
