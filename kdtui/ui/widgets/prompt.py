"""A search or a filter: the pattern that the user types, and its prompt on the last line of a screen."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Self

from msgspec import Struct, field
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Static

from kdtui.model.errors import InputError
from kdtui.model.patterns import TooSlow, is_found, parse_pattern
from kdtui.ui.widgets.text import plain

_MOST_TIMEOUTS = 8
_EDITING_KEYS = [binding for binding in Binding.make_bindings(Input.BINDINGS) if binding.action != "submit"]


class _Timeouts(Struct):
    """How a pattern has fared is no part of what it is, so all of these are equal."""

    count: int = 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Timeouts)


class TextFilter(Struct, frozen=True):
    """A regular expression that ignores case unless it has a capital. A leading `!` inverts it."""

    text: str = ""
    pattern: re.Pattern[str] | None = None
    inverted: bool = False
    _timeouts: _Timeouts = field(default_factory=_Timeouts)

    @classmethod
    def parse(cls, text: str) -> Self:
        body = text.removeprefix("!")
        if not body:
            return cls()
        has_capital = re.search(r"(?<!\\)[A-Z]", body)  # `\S` and its like are no capitals.
        return cls(text, parse_pattern(body, 0 if has_capital else re.IGNORECASE), inverted=body != text)

    def __bool__(self) -> bool:
        return self.pattern is not None

    def label(self, sign: str) -> str:
        """For a pane's title."""
        if self._timeouts.count:
            return f"too slow, so some lines are not filtered: {sign}{self.text}"
        return f"{sign}{self.text}" if self else ""

    def passes(self, *texts: str) -> bool:
        """What the pattern is too slow for passes, so that nothing is missed. After a few of those, everything does."""
        if self.pattern is None or self._timeouts.count >= _MOST_TIMEOUTS:
            return True
        try:
            for text in texts:
                if is_found(self.pattern, text):
                    return not self.inverted
        except TooSlow:
            self._timeouts.count += 1
            return True
        return self.inverted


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
