"""One line of text in the theme's named styles."""

from rich.segment import Segment
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from kdtui.ui.widgets.styles import fitted


class TextLine(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self.text = Text()

    def show(self, text: Text) -> None:
        if text != self.text:
            self.text = text
            self.refresh()

    def render_line(self, y: int) -> Strip:
        segments = fitted(self.text, self.size.width).render(self.app.console)
        return Strip(Segment.apply_style(segments, self.rich_style))
