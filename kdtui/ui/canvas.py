"""A widget that paints only its visible rows, and redraws only those that differ."""

from abc import abstractmethod
from collections.abc import Sequence

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from kdtui.model.text import printable
from kdtui.ui.keys import bindings
from kdtui.ui.look import fitted, plain
from kdtui.ui.wrapping import wrap

_WHEEL_ROWS = 3
Painted = tuple[Text, str]
"""A row's text, and the name of a style to lay over its whole width."""


class Canvas(Widget, can_focus=True, inherit_bindings=False):
    BINDINGS = bindings("move")
    PLACE = ""

    def __init__(self, title: str = "") -> None:
        super().__init__(classes="pane")
        self._frame: Sequence[Painted] | None = None
        self._strips: dict[int, Strip] = {}
        self._caption = ""
        self.caption(title)

    @abstractmethod
    def paint(self) -> Sequence[Painted]:
        """The visible rows, top to bottom."""

    @abstractmethod
    def move(self, steps: int) -> None: ...

    @abstractmethod
    def scroll_rows(self, steps: int) -> None: ...

    def clear_filter(self) -> bool:
        """Whether there was one."""
        return False

    def caption(self, *parts: str) -> None:
        # Textual leaves a space after a title only where the box has a corner on the right.
        title = printable(" · ".join(filter(None, parts))) + ("" if self.styles.border_right[0] else " ")
        if title != self._caption:
            self._caption, self.border_title = title, Text(title)

    def repaint(self) -> None:
        before, self._frame = self._frame or (), self.paint() if self.size.area else ()
        for y in range(max(len(before), len(self._frame))):
            if not (y < len(before) and y < len(self._frame) and _same(before[y], self._frame[y])):
                self._strips.pop(y, None)
                self.refresh(Region(0, y, self.size.width, 1))

    def redraw(self) -> None:
        self._frame = None
        self._strips.clear()
        self.refresh()

    @property
    def frame(self) -> Sequence[Painted]:
        if self._frame is None:
            self._frame = self.paint() if self.size.area else ()
        return self._frame

    def wrapped(self, message: str, style: str = "muted") -> list[Painted]:
        return [(line, "") for line in wrap(plain(message, style), max(8, self.size.width))]

    def render_line(self, y: int) -> Strip:
        if y not in self._strips or self._strips[y].cell_length != self.size.width:
            self._strips[y] = self.strip_of(y, *(self.frame[y] if y < len(self.frame) else (Text(), "")))
        return self._strips[y]

    def strip_of(self, y: int, text: Text, overlay: str) -> Strip:
        console, width = self.app.console, self.size.width
        over = console.get_style(overlay) if overlay else None
        return Strip(Segment.apply_style(fitted(text, width).render(console), self.rich_style, over), width)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.redraw()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.scroll_rows(_WHEEL_ROWS)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.scroll_rows(-_WHEEL_ROWS)

    def action_up(self) -> None:
        self.move(-1)

    def action_down(self) -> None:
        self.move(1)

    def action_page_up(self) -> None:
        self.move(-max(1, self.size.height - 1))

    def action_page_down(self) -> None:
        self.move(max(1, self.size.height - 1))


def _same(before: Painted, after: Painted) -> bool:
    return before == after and before[0].style == after[0].style
