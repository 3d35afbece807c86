"""A full screen of text: details, YAML, a previous run, a record, or help."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Self

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.screen import Screen

from kdtui.model.errors import KdtuiError
from kdtui.model.events import Changed, Event
from kdtui.ui.header import Header
from kdtui.ui.host import host_of
from kdtui.ui.widgets.canvas import Painted
from kdtui.ui.widgets.footer import Hints
from kdtui.ui.widgets.keys import bindings
from kdtui.ui.widgets.pager import Pager
from kdtui.ui.widgets.styles import plain

_LONGEST_ITEM = 800  # A longer line is split, so that wrapping can show all of it on a small screen.
Piece = tuple[Text, bool]
"""Part of a line, and whether the line goes on."""


def _pieces(line: Text) -> list[Piece]:
    if len(line) <= _LONGEST_ITEM:
        return [(line, False)]
    *parts, last = line.divide(range(_LONGEST_ITEM, len(line), _LONGEST_ITEM))
    return [*((part, True) for part in parts), (last, False)]


class TextPager(Pager[Piece]):
    PLACE = "viewer"

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self._title = title
        self.wrap = True

    def show(self, lines: Iterable[Text]) -> None:
        self.items = [piece for line in lines for piece in _pieces(line)]
        self.top, self.cursor = min(self.top, self.last_page), None
        self.repaint()

    def text_of(self, item: Piece) -> Text:
        return item[0]

    def original(self, item: Piece) -> bytes:
        text, goes_on = item
        return (text.plain if goes_on else f"{text.plain}\n").encode()

    def paint(self) -> Sequence[Painted]:
        painted = super().paint()
        below = len(self.items) - max(self.shown, default=0) - 1
        modes = [f"/{self.search.text}" if self.search else "", f"↓{below:,}" if below > 0 else ""]
        self.caption(self._title, *modes)
        return painted


class Viewer(Screen[None]):
    BINDINGS = bindings("viewer")
    PLACE = "viewer"

    def __init__(
        self, title: str, load: Callable[[], Awaitable[Iterable[Text]]], *, spec: str = "", at_end: bool = False
    ) -> None:
        """With a `spec`, the text is loaded again whenever that one changes."""
        super().__init__()
        self._pager, self._load, self._spec, self._at_end = TextPager(title), load, spec, at_end
        self._due = False

    @classmethod
    def of(cls, title: str, lines: Iterable[Text]) -> Self:
        async def load() -> Iterable[Text]:
            return lines

        return cls(title, load)

    def compose(self) -> ComposeResult:
        yield Header()
        yield self._pager
        yield Hints(self.PLACE)

    def on_mount(self) -> None:
        self.set_focus(self._pager)
        self._pager.show([plain("Loading…", "muted")])
        self._unsubscribe = host_of(self).engine.subscribe(self._heard)
        self.call_after_refresh(self.reload)

    def on_unmount(self) -> None:
        self._unsubscribe()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.focused is self._pager  # A prompt has its own use for these keys.

    def action_close(self) -> None:
        if not self._pager.clear_filter():
            self.dismiss()

    def _heard(self, event: Event) -> None:
        if isinstance(event, Changed) and self._spec in event.specs and not self._due:
            self._due = True
            self.set_timer(0.1, self.reload)

    def reload(self) -> None:
        self._due = False
        self._fill()

    @work(exclusive=True)
    async def _fill(self) -> None:
        try:
            self._pager.show(await self._load())
        except KdtuiError as error:
            self._pager.show([plain(str(error), "failing")])
        if self._at_end:
            self._pager.action_bottom()
