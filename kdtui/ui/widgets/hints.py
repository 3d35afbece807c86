"""The last line of a screen: the keys that work here."""

from collections.abc import Container

from rich.style import Style
from rich.text import Text
from textual import events

from kdtui.config.settings.actions import Action
from kdtui.config.settings.keymap import NO_KEY
from kdtui.ui.widgets.keys import Keymap, actions_at, spelled
from kdtui.ui.widgets.styles import joined, plain
from kdtui.ui.widgets.text_line import TextLine

_ALWAYS_SHOWN = 2  # The last ones are for help and for leaving.


class Hints(TextLine):
    def __init__(self, keymap: Keymap, place: str, left_out: Container[str] = ()) -> None:
        """`left_out` has the ids of actions that are of no use here."""
        super().__init__()
        self._keymap = keymap
        self._place = place
        self._left_out = left_out

    def show_place(self, place: str) -> None:
        self._place = place
        self.update()

    def update(self) -> None:
        if not self.size.width:  # The first layout is still to come, and brings a resize.
            return
        actions = [action for action in actions_at(self._place) if action.hint and action.id not in self._left_out]
        actions = [action for action in actions if not self._keymap.keys_of(action)[0].startswith(NO_KEY)]
        actions.sort(key=lambda action: action.group == "viewer")
        shown = [self._hint(action) for action in actions]
        while len(shown) > _ALWAYS_SHOWN and joined(*shown).cell_len > self.size.width:
            del shown[-_ALWAYS_SHOWN - 1]
        self.show(joined(*shown))

    def on_resize(self) -> None:
        self.update()

    def on_click(self, event: events.Click) -> None:
        if key := event.style.meta.get("key"):
            self.app.simulate_key(key)

    def _hint(self, action: Action) -> Text:
        key = self._keymap.keys_of(action)[0]
        hint = joined(plain(spelled(key), "key"), plain(action.hint, "muted"), gap=" ")
        hint.stylize(Style(meta={"key": key}))
        return hint
