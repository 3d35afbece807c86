"""A short list to choose from, narrowed by typing."""

from collections.abc import Awaitable, Callable, Mapping

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, OptionList
from textual.widgets.option_list import Option

from kdtui.model.errors import KdtuiError
from kdtui.ui.host import reporting
from kdtui.ui.widgets.styles import plain

Options = Mapping[str, str]
"""Labels by value."""


class Picker(ModalScreen[str | None]):
    BINDINGS = [("escape", "dismiss(None)"), ("up,ctrl+p", "step(-1)"), ("down,ctrl+n", "step(1)")]

    def __init__(
        self,
        title: str,
        options: Options,
        *,
        current: str = "",
        more: Callable[[], Awaitable[Options]] | None = None,
        free: str = "",
        preview: Callable[[str], None] = lambda value: None,
    ) -> None:
        """`more` loads further options. With `free`, which labels it, what is typed is an option too."""
        super().__init__()
        self._options, self._current = dict(options), current
        self._more, self._free, self._preview = more, free, preview
        self._values: list[str] = []
        self._input = Input(placeholder="Type to narrow or to name another" if free else "Type to narrow", compact=True)
        self._list = OptionList(compact=True)
        self._input.cursor_blink, self._list.can_focus = False, False
        self._box = Vertical(self._input, self._list)
        self._box.border_title, self._box.border_subtitle = plain(title), "enter chooses, esc leaves"

    def ask(self, asker: Widget, chosen: Callable[[str], None], left: Callable[[], None] = lambda: None) -> None:
        """What `chosen` refuses is shown as a toast."""

        def closed(value: str | None) -> None:
            with reporting(asker):
                if value:
                    chosen(value)
                else:
                    left()

        asker.app.push_screen(self, closed)

    def compose(self) -> ComposeResult:
        yield self._box

    def on_mount(self) -> None:
        self.set_focus(self._input)
        self._narrow()
        if self._more:
            self.run_worker(self._load(self._more))

    def on_input_changed(self) -> None:
        self._narrow()

    def on_input_submitted(self) -> None:
        self._list.action_select()

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if event.option_index < len(self._values) and self.is_current:
            self._preview(self._values[event.option_index])

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self.is_current:
            self.dismiss(self._values[event.option_index])

    def action_step(self, step: int) -> None:
        if step > 0:
            self._list.action_cursor_down()
        else:
            self._list.action_cursor_up()

    async def _load(self, more: Callable[[], Awaitable[Options]]) -> None:
        try:
            self._options |= await more()
        except KdtuiError as error:
            self._box.border_subtitle = plain(str(error))
        self._narrow()

    def _narrow(self) -> None:
        typed = self._input.value.strip()
        words = typed.lower().split()
        shown = {value: it for value, it in self._options.items() if all(word in it.lower() for word in words)}
        if self._free and typed and typed not in shown:
            shown[typed] = f"{self._free} {typed}"
        exact = typed if typed in self._options else None
        self._values = sorted(shown, key=lambda value: value != exact)
        self._list.set_options([plain(shown[value]) for value in self._values])
        if typed and not shown:
            self._list.add_option(Option(plain("Nothing matches."), disabled=True))
        if self._values:
            self._list.highlighted = self._values.index(self._current) if self._current in shown and not typed else 0
