"""The prompt of a search or a filter, on the last line of a screen."""

from collections.abc import Callable
from dataclasses import replace

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Static

from kdtui.model.errors import InputError
from kdtui.ui.widgets.text import plain
from kdtui.ui.widgets.text_filter import TextFilter

_EDITING_KEYS = [binding for binding in Binding.make_bindings(Input.BINDINGS) if binding.action != "submit"]


class LineInput(Input, inherit_bindings=False):
    """A line of text that takes each key before the next one is routed.

    Textual's own `Input` queues its keys and reports changes by message. So in a burst of keys, such as a paste or a
    fast `enter`, later keys overtake earlier ones. Here the app calls `type_text`, editing keys have priority, and
    `changed` is called at once.
    """

    BINDINGS = [replace(binding, priority=True) for binding in _EDITING_KEYS]

    def __init__(self, text: str, changed: Callable[[], None], *, placeholder: str = "") -> None:
        self._changed: Callable[[], None] = lambda: None
        super().__init__(text, placeholder=placeholder, compact=True, select_on_focus=False)
        self._changed = changed
        self.cursor_blink = False

    def type_text(self, text: str) -> None:
        self.replace(text, *self.selection)

    def watch_value(self, before: str, after: str) -> None:
        if before != after:
            self._changed()


class Prompt(Horizontal):
    """Applies what is typed at once. `enter` keeps it, and `escape` goes back to what was."""

    BINDINGS = [Binding("enter", "keep", priority=True), Binding("escape", "cancel", priority=True)]

    def __init__(
        self,
        asker: Widget,
        label: str,
        before: TextFilter,
        apply: Callable[[TextFilter], None],
        kept: Callable[[], object] = lambda: None,
    ) -> None:
        super().__init__()
        self._asker = asker
        self._label = label
        self._before = before
        self._apply = apply
        self._kept = kept
        self._input = LineInput(before.text, self._typed)
        self._problem = Static(classes="problem")
        self._is_valid = True

    async def open(self) -> None:
        await self._asker.screen.mount(self)
        self._asker.screen.set_focus(self._input)

    def compose(self) -> ComposeResult:
        yield Static(plain(self._label), classes="label")
        yield self._input
        yield self._problem

    def on_input_blurred(self) -> None:
        self.remove()

    def action_keep(self) -> None:
        if self._is_valid:
            self.screen.set_focus(self._asker)
            self._kept()

    def action_cancel(self) -> None:
        self._apply(self._before)
        self.screen.set_focus(self._asker)

    def _typed(self) -> None:
        problem = ""
        try:
            self._apply(TextFilter.parse(self._input.value))
        except InputError as error:
            problem = f"bad pattern: {str(error).rpartition('expression: ')[2]}"
        self._is_valid = not problem
        self._problem.update(plain(problem))
