"""Reads like `less`: search, wrap, sideways scroll, copy and save, over any number of items."""

import asyncio
import time
from abc import abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

from rich.text import Text
from textual import events, work
from textual.selection import Selection

from kdtui.model.patterns import spans_in
from kdtui.model.text import counted
from kdtui.ui.widgets.canvas import Canvas, Painted
from kdtui.ui.widgets.export import copy, save, selected_text
from kdtui.ui.widgets.keys import bindings
from kdtui.ui.widgets.prompt import Prompt, TextFilter
from kdtui.ui.widgets.text import spans, wrap
from kdtui.ui.widgets.toasts import tell

_T = TypeVar("_T")
Spot = tuple[int, int]
"""An item, and one of its rows."""

_SIDE_STEP = 16
_SECONDS_PER_TURN = 0.005  # Of a search. Then the keyboard gets a turn.


class Pager(Canvas, Generic[_T]):
    BINDINGS = bindings("text")

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.items: Sequence[_T] = ()
        self.top: Spot = (0, 0)
        self.left = 0
        self.cursor: int | None = None
        self.wrap = False
        self.search = TextFilter()
        self.shown: list[int] = []  # The index of the item on each visible row.

    @abstractmethod
    def texts_of(self, item: _T) -> Sequence[Text]:
        """Its lines, before they are wrapped."""

    @abstractmethod
    def original(self, item: _T) -> bytes:
        """What is copied and saved, with its newline."""

    def margin_of(self, item: _T) -> Text:
        """Stays in place while the text scrolls sideways or wraps."""
        return Text()

    def matches(self, item: _T) -> bool:
        return self.search.passes(*(text.plain for text in self.texts_of(item)))

    def highlighted(self) -> Sequence[TextFilter]:
        return [self.search]

    def rows_of(self, index: int) -> list[Text]:
        margin = self.margin_of(self.items[index])
        room = max(8, self.size.width - margin.cell_len)
        texts = map(self._with_highlights, self.texts_of(self.items[index]))
        if self.wrap:
            first, *rest = (row for text in texts for row in wrap(text, room))
        else:
            first, *rest = (text[self.left : self.left + room + 1] for text in texts)
        blank = " " * margin.cell_len
        return [Text.assemble(margin, first, end=""), *(Text.assemble(blank, row, end="") for row in rest)]

    def height_of(self, index: int) -> int:
        item = self.items[index]
        if not self.wrap:
            return self.line_count(item)
        room = max(8, self.size.width - self.margin_of(item).cell_len)
        return sum(len(spans(text.plain, room)) for text in self.texts_of(item))

    def line_count(self, item: _T) -> int:
        return len(self.texts_of(item))

    def _with_highlights(self, text: Text) -> Text:
        text = text.copy()
        for text_filter in self.highlighted():
            if text_filter.pattern and not text_filter.inverted:
                for start, end in spans_in(text_filter.pattern, text.plain):
                    text.stylize("match", start, end)
        return text

    def shifted(self, spot: Spot, rows: int) -> Spot:
        index, row = spot
        row += rows
        while row < 0 and index > 0:
            index -= 1
            row += self.height_of(index)
        while index < len(self.items) - 1 and row >= (height := self.height_of(index)):
            index += 1
            row -= height
        return index, max(0, row)

    def page_ending(self, index: int) -> Spot:
        """The top of the view whose last row is that item's last."""
        return self.shifted((index, self.height_of(index)), -self.size.height) if self.items else (0, 0)

    @property
    def last_page(self) -> Spot:
        return self.page_ending(len(self.items) - 1)

    def paint(self) -> Sequence[Painted]:
        painted: list[Painted] = []
        self.shown = []
        height = self.size.height
        for index in range(self.top[0], len(self.items)):
            if (room := height - len(painted)) <= 0:
                break
            overlay = ("cursor" if self.has_focus else "resting") if index == self.cursor else ""
            skipped = self.top[1] if index == self.top[0] else 0
            rows = self.rows_of(index)[skipped : skipped + room]
            painted += [(row, overlay) for row in rows]
            self.shown += [index] * len(rows)
        return painted

    def go_to(self, index: int) -> None:
        if self.items:
            self.cursor = max(0, min(index, len(self.items) - 1))
            self.top = min(max(self.top, self.page_ending(self.cursor)), (self.cursor, 0))
            self.moved()

    def centre_on(self, index: int) -> None:
        if index not in self.shown:
            self.top = min(self.shifted((index, 0), -(self.size.height // 2)), self.last_page)
        self.go_to(index)

    def move(self, steps: int) -> None:
        self.scroll_rows(steps)

    def scroll_rows(self, steps: int) -> None:
        self.top = min(self.shifted(self.top, steps), self.last_page)
        self.moved()

    def moved(self) -> None:
        if self.text_selection:  # It is a stretch of rows, which now hold other text.
            self.screen.clear_selection()
        self.repaint()

    def clear_filter(self) -> bool:
        had = bool(self.search)
        self.set_search(TextFilter())
        return had

    def set_search(self, text_filter: TextFilter) -> None:
        self.search = text_filter
        self.repaint()

    def action_top(self) -> None:
        self.top = (0, 0)
        self.moved()

    def action_bottom(self) -> None:
        self.top = self.last_page
        self.moved()

    def action_left(self) -> None:
        self.left = max(0, self.left - _SIDE_STEP)
        self.moved()

    def action_right(self) -> None:
        longest = max((len(text) for item in self._shown_items for text in self.texts_of(item)), default=0)
        if not self.wrap and longest > self.left + _SIDE_STEP:
            self.left += _SIDE_STEP
            self.moved()

    def action_wrap(self) -> None:
        self.wrap = not self.wrap
        self.left = 0
        self.top = (self.top[0], 0)
        if self.cursor is None:
            self.moved()
        else:
            self.go_to(self.cursor)

    async def action_search(self) -> None:
        await Prompt(self, "search", self.search, self.set_search, self.find_first).open()

    def find_first(self) -> None:
        self.find(self.top[0], 1)

    def action_next_match(self) -> None:
        self.find(self.top[0] if self._visible_cursor is None else self._visible_cursor + 1, 1)

    def action_previous_match(self) -> None:
        self.find(max(self.shown, default=0) if self._visible_cursor is None else self._visible_cursor - 1, -1)

    @property
    def _shown_items(self) -> Sequence[_T]:
        return self.items[self.shown[0] : self.shown[-1] + 1] if self.shown else ()

    @property
    def _visible_cursor(self) -> int | None:
        return self.cursor if self.cursor in self.shown else None

    def find(self, start: int, step: int) -> None:
        if self.search:
            self._find(list(self.items), start, step)

    def index_of(self, item: _T, hint: int) -> int:
        """Where an item that was at `hint` is now."""
        return hint

    @work(exclusive=True, group="search", description="search")
    async def _find(self, items: list[_T], start: int, step: int) -> None:
        pause_at = time.monotonic() + _SECONDS_PER_TURN
        for turn in range(len(items)):
            index = (start + turn * step) % len(items)
            if self.matches(items[index]):
                self.centre_on(self.index_of(items[index], index))
                return
            if time.monotonic() > pause_at:
                await asyncio.sleep(0.001)
                pause_at = time.monotonic() + _SECONDS_PER_TURN
        tell(self, f"No match for {self.search.text} in {self.extent(items)}. {self.unsearched()}".strip())

    def extent(self, items: Sequence[_T]) -> str:
        return counted(len(items), "line")

    def unsearched(self) -> str:
        """A sentence, if there is more than `items`."""
        return ""

    def action_copy(self) -> None:
        if text := selected_text(self.screen):
            what = "the selection"
        else:
            items = self.items if self.cursor is None else self.items[self.cursor : self.cursor + 1]
            text = b"".join(map(self.original, items)).decode(errors="replace").removesuffix("\n")
            what = self.extent(items)
        copy(self, text, what)

    def action_save(self) -> None:
        save(self, map(self.original, self.items), self.extent(self.items))

    def on_click(self, event: events.Click) -> None:
        spot = event.get_content_offset(self)
        if spot is not None and spot.y < len(self.shown) and not self.text_selection:
            self.go_to(self.shown[spot.y])

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        """A drag may begin or end outside the rows, where Textual's own `extract` would raise."""
        rows = ((text.plain, selection.get_span(y)) for y, (text, _) in enumerate(self.frame))
        return "\n".join(row[span[0] : None if span[1] == -1 else span[1]] for row, span in rows if span), "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self.redraw()

    def row_at(self, y: int) -> Painted:
        text, overlay = super().row_at(y)
        if self.text_selection and (span := self.text_selection.get_span(y)):
            text = text.copy()
            text.stylize("reverse", span[0], len(text) if span[1] == -1 else span[1])
        return text, overlay
