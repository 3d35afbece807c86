"""Breaks a line into rows, between words where it can."""

from rich.cells import cell_len, chop_cells
from rich.text import Text

_HANG = 2


def spans(line: str, width: int) -> list[tuple[int, int, int]]:
    """Each row's indentation, start and end. Later rows hang under an indented line."""
    indent = len(line) - len(line.lstrip(" "))
    hang = min(indent + _HANG, max(0, width // 2)) if indent else 0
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
