"""A line of text that takes each key before the next one is routed.

Textual's own `Input` queues its keys and reports changes by message. So in a burst of keys, such as a paste or a fast
`enter`, later keys overtake earlier ones. Here the app calls `type_text`, editing keys have priority, and `changed` is
called at once.
"""

from collections.abc import Callable
from dataclasses import replace

from textual.binding import Binding
from textual.widgets import Input

_EDITING_KEYS = [binding for binding in Binding.make_bindings(Input.BINDINGS) if binding.action != "submit"]


class LineInput(Input, inherit_bindings=False):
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
