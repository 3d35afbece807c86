"""A short list to choose from, narrowed by typing."""

from collections.abc import Awaitable, Callable, Mapping

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from kdtui.model.errors import KdtuiError
from kdtui.ui.widgets.prompt import LineInput
from kdtui.ui.widgets.text import plain
from kdtui.ui.widgets.toasts import reporting

Options = Mapping[str, str]
"""Labels by value."""


class _Choices(OptionList, can_focus=False):
    def on_click(self, event: events.Click) -> None:
        """A click names its option by the last frame, and keys may have shortened the list since."""
        if event.style.meta.get("option", 0) >= self.option_count:
            event.prevent_default()


class Picker(ModalScreen[None]):
    """Each key has its whole effect, `chosen` included, before the next one is routed."""

    BINDINGS = [
        Binding("enter", "choose", priority=True),
        Binding("escape", "leave", priority=True),
        Binding("up,ctrl+p", "step(-1)", priority=True),
        Binding("down,ctrl+n", "step(1)", priority=True),
    ]

    def __init__(
        self,
        title: str,
        options: Options,
        chosen: Callable[[str], Awaitable[None] | None],
        *,
        current: str = "",
        more: Callable[[], Awaitable[Options]] | None = None,
        free: str = "",
        placeholder: str = "",
        preview: Callable[[str | None], None] = lambda value: None,
    ) -> None:
        """What `chosen` refuses is shown as a toast. `more` loads further options.

        With `free`, which labels it, what is typed is an option too. `preview` gets None in the end.
        """
        super().__init__()
        self._options = dict(options)
        self._chosen = chosen
        self._current = current
        self._more = more
        self._free = free
        self._preview = preview
        placeholder = placeholder or ("Type to filter, or type any name" if free else "Type to filter")
        self._input = LineInput("", self._narrow, placeholder=placeholder)
        self._list = _Choices(compact=True)
        self._box = Vertical(self._input, self._list)
        self._box.border_title = plain(title)
        self._box.border_subtitle = "enter chooses, esc cancels"

    def compose(self) -> ComposeResult:
        yield self._box

    def on_mount(self) -> None:
        self.set_focus(self._input)
        self._narrow()
        if self._more:
            self.run_worker(self._load(self._more))

    def on_option_list_option_highlighted(self) -> None:
        if self.is_active and (value := self._highlighted):
            self._preview(value)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        """A click. The app takes it, because this screen's own task ends as it closes."""
        self.app.call_next(self._close, event.option_id)

    async def action_choose(self) -> None:
        if value := self._highlighted:
            await self._close(value)

    async def action_leave(self) -> None:
        await self._close(None)

    def action_step(self, step: int) -> None:
        if step > 0:
            self._list.action_cursor_down()
        else:
            self._list.action_cursor_up()

    @property
    def _highlighted(self) -> str | None:
        option = self._list.highlighted_option
        return option.id if option else None

    async def _close(self, value: str | None) -> None:
        if not self.is_active:
            return
        app = self.app
        app.pop_screen()
        with reporting(app):
            if value and (work := self._chosen(value)):
                await work
        self._preview(None)

    async def _load(self, more: Callable[[], Awaitable[Options]]) -> None:
        try:
            self._options |= await more()
        except KdtuiError as error:
            self._box.border_subtitle = plain(str(error))
        self._narrow()

    def _narrow(self) -> None:
        typed = self._input.value.strip()
        words = typed.lower().split()
        shown = {value: label for value, label in self._options.items() if all(word in label.lower() for word in words)}
        if self._free and typed and typed not in shown:
            shown[typed] = f"{self._free} {typed}"
        exact_match = typed if typed in self._options else None
        values = sorted(shown, key=lambda value: value != exact_match)
        self._list.set_options([Option(plain(shown[value]), id=value) for value in values])
        if values:
            self._list.highlighted = values.index(self._current) if self._current in shown and not typed else 0
        elif typed:
            self._list.add_option(Option(plain("Nothing matches."), disabled=True))
