"""A full screen of text: details, YAML, a previous run, a record, or help. It masks what it shows, copies and saves."""

import re
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct
from rich.text import Text
from textual import work
from textual.app import App, ComposeResult
from textual.screen import Screen
from textual.worker import Worker

from kdtui.discovery.runtime import contained
from kdtui.model.documents import as_yaml
from kdtui.model.errors import KdtuiError
from kdtui.model.events import Changed, Event
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.masking.objects import masked_object
from kdtui.model.masking.text import masked_lines
from kdtui.session.session import Session
from kdtui.ui.header import Header
from kdtui.ui.widgets.canvas import Canvas, Painted
from kdtui.ui.widgets.hints import Hints
from kdtui.ui.widgets.keys import Keymap, bindings
from kdtui.ui.widgets.pager import Pager
from kdtui.ui.widgets.text import plain

_LONGEST_ITEM = 800  # A longer line is split, so that wrapping can show all of it on a small screen.
_RELOAD_SECONDS = 0.1

Load = Callable[[], Awaitable[Iterable[Text]]]
Start = Callable[[Sequence[Text]], int]
"""Chooses the line at which a viewer opens."""
Piece = tuple[Text, bool]
"""Part of a line, and whether the line goes on."""
_YAML_KEY = re.compile(r"^[\s-]*[\w./-]+:(?= |$)")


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
        self.is_revealed = False

    def show(self, lines: Iterable[Text]) -> None:
        self.items = [piece for line in lines for piece in _pieces(line)]
        self.top = min(self.top, self.last_page)
        self.cursor = None
        self.repaint()

    def open_at(self, line: int) -> None:
        """With the cursor on it, and most of the room left for what follows it."""
        starts = [0, *(index + 1 for index, (_, goes_on) in enumerate(self.items) if not goes_on)]
        self.top = min(self.shifted((starts[line], 0), -(self.size.height // 4)), self.last_page)
        self.go_to(starts[line])

    def texts_of(self, item: Piece) -> Sequence[Text]:
        return [item[0]]

    def original(self, item: Piece) -> bytes:
        text, goes_on = item
        return (text.plain if goes_on else f"{text.plain}\n").encode()

    def paint(self) -> Sequence[Painted]:
        painted = super().paint()
        below = len(self.items) - max(self.shown, default=0) - 1
        modes = ["revealed" if self.is_revealed else "", self.search.label("/"), f"↓{below:,}" if below > 0 else ""]
        self.caption(self._title, *modes)
        return painted


class PaneScreen(Screen[None]):
    """A screen of one pane, which is filled again when one of `specs` changes, at most once a `period`."""

    BINDINGS = bindings("viewer")
    PLACE = "viewer"

    def __init__(self, session: Session, keymap: Keymap, pane: Canvas, specs: Sequence[str], period: float) -> None:
        super().__init__()
        self._session = session
        self._keymap = keymap
        self._pane = pane
        self._specs = specs
        self._period = period
        self._reload_is_due = False

    @abstractmethod
    def fill(self) -> Worker[None]:
        """Starts a worker that loads what the pane shows."""

    def compose(self) -> ComposeResult:
        yield from (Header(self._session, self._keymap), self._pane, Hints(self._keymap, self.PLACE))

    def on_mount(self) -> None:
        self.set_focus(self._pane)
        self._unsubscribe = self._session.events.subscribe(self._heard)

    def on_unmount(self) -> None:
        self._unsubscribe()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.focused is self._pane  # A prompt has its own use for these keys.

    def action_close(self) -> None:
        if not self._pane.clear_filter():
            self.app.pop_screen()

    def reload(self) -> None:
        self._reload_is_due = False
        self.fill()

    def _heard(self, event: Event) -> None:
        if isinstance(event, Changed) and not event.specs.isdisjoint(self._specs) and not self._reload_is_due:
            self._reload_is_due = True
            self.set_timer(self._period, self.reload)


class Viewer(PaneScreen):
    def __init__(
        self,
        session: Session,
        keymap: Keymap,
        title: str,
        load: Load,
        *,
        specs: Sequence[str] = (),
        period: float = _RELOAD_SECONDS,
        start: Start | None = None,
    ) -> None:
        pager = TextPager(title)
        super().__init__(session, keymap, pager, specs, period)
        self._pager = pager
        self._load = load
        self._start = start

    def on_mount(self) -> None:
        self._pager.show([plain("Loading…", "muted")])
        self.call_after_refresh(self.reload)

    async def _lines(self) -> list[Text]:
        lines = list(await self._load())
        masked = zip(lines, masked_lines([line.plain for line in lines]), strict=True)
        return [line if line.plain == text else plain(text, str(line.style)) for line, text in masked]

    @work(exclusive=True)
    async def fill(self) -> None:
        await self._session.steady()
        try:
            with contained("filling a viewer"):
                lines = await self._lines()
        except KdtuiError as error:
            lines = [plain(line, "failing") for line in str(error).splitlines()]
        if not self._pager.is_attached:  # The viewer was closed before its first frame.
            return
        self._pager.show(lines)
        if self._start:
            self._pager.open_at(self._start(lines))


class RevealingViewer(Viewer):
    """For an object's YAML and for logs, where the hidden value may be just what the user is looking for."""

    BINDINGS = bindings("masked")
    PLACE = "masked"

    def __init__(
        self, session: Session, keymap: Keymap, title: str, load: Load, load_revealed: Load, start: Start | None
    ) -> None:
        super().__init__(session, keymap, title, load, start=start)
        self._load_revealed = load_revealed

    def action_reveal(self) -> None:
        self._pager.is_revealed = not self._pager.is_revealed
        self._start = None  # The view stays where it is.
        self.reload()

    async def _lines(self) -> list[Text]:
        return list(await self._load_revealed()) if self._pager.is_revealed else await super()._lines()


class Viewers(Struct, frozen=True):
    """Opens viewers on behalf of a pane."""

    app: App[Any]
    session: Session
    keymap: Keymap

    def show(self, title: str, lines: Iterable[Text], *, may_reveal: bool = False) -> None:
        kept = list(lines)

        async def load() -> Iterable[Text]:
            return kept

        if may_reveal:
            self.load(title, load)
        else:
            self.app.push_screen(Viewer(self.session, self.keymap, title, load))

    def load(self, title: str, load: Load, *, revealed: Load | None = None, start: Start | None = None) -> None:
        """`revealed` gives the text once the user has asked to see it all, if `load` hides some itself."""
        self.app.push_screen(RevealingViewer(self.session, self.keymap, title, load, revealed or load, start))

    def yaml(self, context: str, ref: Ref) -> None:
        engine = self.session.engine

        async def masked() -> Iterable[Text]:
            return _yaml_lines(masked_object(await engine.inspector.document(context, ref)))

        async def revealed() -> Iterable[Text]:
            return _yaml_lines(await engine.inspector.document(context, ref))

        self.load(f"{ref} · YAML as of {engine.clock().astimezone():%H:%M:%S}", masked, revealed=revealed)


def _yaml_lines(document: object) -> Iterator[Text]:
    for line in as_yaml(document):
        text = plain(line)
        text.highlight_regex(_YAML_KEY, "accent")
        yield text
