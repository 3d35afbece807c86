"""The text that widgets paint. Styles are names, which the theme gives colours."""

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from kdtui.model.text import printable

_HANG = 2


def plain(text: str, style: str = "") -> Text:
    """The only way in which outside text reaches the screen: as neither markup nor escapes."""
    return Text(printable(text), style, end="")


def joined(*parts: Text | str, gap: str = "  ") -> Text:
    """The parts that are not empty."""
    return Text(gap, end="").join(plain(part) if isinstance(part, str) else part for part in parts if len(part))


def fitted(text: Text, width: int) -> Text:
    """The text, cut or padded to exactly `width` cells."""
    line = Text(end="").append_text(text)
    line.truncate(width, overflow="ellipsis", pad=True)
    return line


def spans(line: str, width: int) -> list[tuple[int, int, int]]:
    """Breaks a line into rows, between words where it can, and gives each row's indentation, start and end."""
    indent = len(line) - len(line.lstrip(" "))
    hang = min(indent + _HANG, max(0, width // 2)) if indent else 0  # Later rows hang under an indented line.
    rows: list[tuple[int, int, int]] = []
    start = 0
    while not rows or start < len(line):
        margin = hang if rows else 0
        room = max(2, width - margin)  # The widest character takes two cells, so each row has at least one.
        end = start + _fitting(line[start : start + 2 * room], room)
        rows.append((margin, start, end))
        start = end
    return rows


def wrap(text: Text, width: int) -> list[Text]:
    return [Text.assemble(" " * margin, text[start:end], end="") for margin, start, end in spans(text.plain, width)]


def paragraph(lead: Text, text: Text, width: int, most: int) -> list[Text]:
    """At most so many rows, each after `lead`. The last one has all that is left, for the pane to cut."""
    starts = [start for _, start, _ in spans(text.plain, max(8, width - lead.cell_len))]
    return [Text.assemble(lead, piece, end="") for piece in text.divide(starts[1:most])]


def _fitting(rest: str, room: int) -> int:
    if cell_len(rest) <= room:
        return len(rest)
    most = max(1, len(chop_cells(rest, room)[0]))
    word = rest.rfind(" ", 0, most) + 1
    return word if word > most // 2 else most  # A long word would leave too short a row.


class TextLine(Widget):
    """One line of text in the theme's named styles."""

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
