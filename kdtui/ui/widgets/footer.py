"""The last line of a screen: key hints, or the prompt of a search or filter."""

from collections.abc import Callable

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Static

from kdtui.model.errors import InputError
from kdtui.ui.host import host_of
from kdtui.ui.widgets.keys import hints
from kdtui.ui.widgets.styles import plain
from kdtui.ui.widgets.text_filter import TextFilter
from kdtui.ui.widgets.text_line import TextLine


class Prompt(Horizontal):
    """Applies what is typed at once. `enter` keeps it, and `escape` goes back to what was."""

    BINDINGS = [("escape", "cancel")]

    def __init__(
        self,
        asker: Widget,
        label: str,
        before: TextFilter,
        apply: Callable[[TextFilter], None],
        done: Callable[[], object] | None,
    ) -> None:
        super().__init__()
        self._asker, self._label, self._before, self._apply, self._done = asker, label, before, apply, done
        self._input = Input(before.text, compact=True, select_on_focus=False)
        self._input.cursor_blink = False
        self._problem = Static(classes="problem")
        self._valid = True

    def compose(self) -> ComposeResult:
        yield Static(plain(self._label), classes="label")
        yield self._input
        yield self._problem

    def on_mount(self) -> None:
        self.screen.set_focus(self._input)

    def on_input_changed(self, event: Input.Changed) -> None:
        try:
            text_filter, problem = TextFilter.parse(event.value), ""
        except InputError as error:
            problem = f"bad pattern: {str(error).rpartition('expression: ')[2]}"
        else:
            self._apply(text_filter)
        self._valid = not problem
        self._problem.update(plain(problem))

    def on_input_submitted(self) -> None:
        if self._valid:
            self._close()
            if self._done:
                self._done()

    def on_input_blurred(self) -> None:
        self.remove()

    def action_cancel(self) -> None:
        self._apply(self._before)
        self._close()

    def _close(self) -> None:
        self.screen.set_focus(self._asker)


async def ask(
    asker: Widget,
    label: str,
    before: TextFilter,
    apply: Callable[[TextFilter], None],
    done: Callable[[], object] | None = None,
) -> None:
    await asker.screen.mount(Prompt(asker, label, before, apply, done))


class Hints(TextLine):
    def __init__(self, place: str) -> None:
        super().__init__()
        self._place = place

    def show_place(self, place: str | None = None) -> None:
        self._place = place or self._place
        self.show(hints(self._place, host_of(self).keymap, self.size.width))

    def on_resize(self) -> None:
        self.show_place()

    def on_click(self, event: events.Click) -> None:
        if key := event.style.meta.get("key"):
            self.app.simulate_key(key)
