"""All that is known of the object in view, and the shapes that the lines about it take."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from msgspec import Struct
from rich.text import Text

from kdtui.model.kubernetes.json_values import Document, mapping
from kdtui.model.kubernetes.objects import ClusterEvent, EndpointSlice, Resource
from kdtui.model.kubernetes.usage import PodMetrics
from kdtui.model.time import brief, parse_time
from kdtui.model.tree import TreeNode
from kdtui.ui.widgets.text import joined, plain

MOST_ROWS = 30
_NAME_WIDTH = 10
_WIDEST_COLUMN = 40  # A longer cell pushes its own row to the right, and no other.

Cell = Text | str


class Sighting(Struct, frozen=True):
    """What the watches know."""

    node: TreeNode
    neighbours: tuple[TreeNode, ...] = ()
    pods: tuple[TreeNode, ...] = ()  # Those of its spec.


class Answers(Struct, frozen=True):
    """What was read on demand."""

    document: Document | None = None
    document_problem: str = ""
    events: tuple[ClusterEvent, ...] | None = None  # None until they have been listed.
    events_problem: str = ""
    slices: tuple[EndpointSlice, ...] = ()


class Subject(Struct, frozen=True):
    node: TreeNode
    pods: tuple[TreeNode, ...]
    warnings: list[ClusterEvent]  # Its own, and those of all below it.
    answers: Answers
    now: datetime
    samples: Sequence[PodMetrics] = ()

    @property
    def resource(self) -> Resource:
        return self.node.entry.resource


def facts(**named: Cell | Sequence[Cell]) -> list[Text]:
    """A list takes a line for each item. What is empty is left out."""
    lines = []
    for name, value in named.items():
        items = [value] if isinstance(value, Text | str) else value
        label = name.replace("_", " ")
        for item in filter(len, items):
            lines.append(joined(plain(f"{label:<{_NAME_WIDTH}}", "muted"), item, gap=" "))
            label = ""
    return lines


def indented(lines: Iterable[Text]) -> list[Text]:
    return [Text.assemble("  ", line) for line in lines]


def section(title: str, lines: Sequence[Text]) -> Iterator[Text]:
    if lines:
        yield Text()
        yield plain(title, "bold")
        yield from indented(lines)


def table(rows: Iterable[Sequence[Cell]]) -> list[Text]:
    """Rows of equal length, in columns. A column with nothing in it takes no room."""
    cells = [[plain(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    widths = [min(_WIDEST_COLUMN, max(cell.cell_len for cell in column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        line = joined(*(cell + " " * (width - cell.cell_len) for cell, width in zip(row, widths, strict=True)))
        line.rstrip()
        lines.append(line)
    return lines


def capped(lines: list[Text]) -> list[Text]:
    left_out = len(lines) - MOST_ROWS
    return [*lines[:MOST_ROWS], muted(f"…and {left_out:,} more")] if left_out > 0 else lines


def muted(text: str) -> Text:
    return plain(text, "muted")


def text_of(value: object) -> str:
    """A field that may be absent, and may hold anything."""
    return "" if value is None else str(value)


def texts_of(value: object) -> list[str]:
    return [str(item) for item in value] if isinstance(value, list) else []


def pairs(value: object, between: str = "=") -> str:
    return ", ".join(f"{key}{between}{item}" for key, item in mapping(value).items())


def ago(value: object, now: datetime) -> str:
    time = parse_time(value)
    return f"{brief(now - time)} ago" if time else ""
