"""A widget that paints only its visible rows, and redraws only those that differ."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest

from msgspec import Struct
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.color import Color
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from kdtui.model.text import printable
from kdtui.ui.widgets.keys import bindings
from kdtui.ui.widgets.text import fitted, plain, wrap

_WHEEL_ROWS = 3
Painted = tuple[Text, str]
"""A row's text, and the name of a style to lay over its whole width."""

_BLANK: Painted = Text(), ""


class _Box(Struct, frozen=True):
    """What all rows share, until the size or a style changes."""

    left: list[Segment]
    right: list[Segment]
    style: Style
    background: Color
    width: int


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
            self._caption = title
            self.border_title = Text(title)

    def repaint(self) -> None:
        before = self._frame or ()
        self._frame = self.paint() if self.size.area else ()
        pairs = enumerate(zip_longest(before, self._frame, fillvalue=_BLANK))
        if changed := [y for y, (old, new) in pairs if not _same(old, new)]:
            for y in changed:
                self._strips.pop(y, None)
            width = self.size.width
            self.refresh(*(Region(0, y, width, 1) for y in changed))

    def redraw(self) -> None:
        self._frame = None
        self._strips.clear()
        vars(self).pop("_box", None)
        self.refresh()

    @property
    def frame(self) -> Sequence[Painted]:
        if self._frame is None:
            self._frame = self.paint() if self.size.area else ()
        return self._frame

    def wrapped(self, message: str, style: str = "muted") -> list[Painted]:
        return [(line, "") for line in wrap(plain(message, style), max(8, self.size.width))]

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual would copy and restyle each row several times, so it is asked only for the box."""
        width, height = self.size
        top = self.gutter.top
        if self._box.width != self.outer_size.width:  # The resize event is still to come.
            self.redraw()
        rows = []
        for y in crop.line_range:
            if 0 <= y - top < height and width:
                if y - top not in self._strips:
                    self._strips[y - top] = self._boxed(y - top, width)
                rows.append(self._strips[y - top].crop(crop.x, crop.right))
            else:
                rows += super().render_lines(Region(crop.x, y, crop.width, 1))
        return rows

    def render_line(self, y: int) -> Strip:
        """Textual finds the text under the mouse with this."""
        return Strip(self._segments(y, self.size.width, self.rich_style)).apply_offsets(0, y)

    def row_at(self, y: int) -> Painted:
        return self.frame[y] if y < len(self.frame) else _BLANK

    @cached_property
    def _box(self) -> _Box:
        left, top = self.gutter.top_left
        width = self.outer_size.width
        [row] = super().render_lines(Region(0, top, width, 1))
        before, after = row.crop(0, left), row.crop(left + self.size.width)
        return _Box(list(before), list(after), self.rich_style, self.background_colors[1], width)

    def _boxed(self, y: int, width: int) -> Strip:
        box = self._box
        segments = self._segments(y, width, box.style)
        for line_filter in self.get_line_filters():
            segments = line_filter.apply(segments, box.background)
        return Strip([*box.left, *segments, *box.right], box.width)

    def _segments(self, y: int, width: int, style: Style) -> list[Segment]:
        text, overlay = self.row_at(y)
        console = self.app.console
        over = console.get_style(overlay) if overlay else None
        return list(Segment.apply_style(fitted(text, width).render(console), style, over))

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
    """`Text` compares its spans, but not its own style."""
    return before == after and before[0].style == after[0].style
