"""Offers the keys that work here: on the last line of a screen, and in the command palette."""

from collections.abc import Mapping

from rich.style import Style
from rich.text import Text
from textual import events

from kdtui.config.settings.actions import Action
from kdtui.config.settings.keymap import NO_KEY
from kdtui.ui.widgets.canvas import Canvas
from kdtui.ui.widgets.keys import Keymap, actions_at, spelled
from kdtui.ui.widgets.picker import Picker
from kdtui.ui.widgets.text import TextLine, joined, plain

_ALWAYS_SHOWN = 2  # The last ones are for help and for leaving.
_WITH_A_SELECTION = ("specs", "tree")


class Hints(TextLine):
    def __init__(self, keymap: Keymap, place: str) -> None:
        super().__init__()
        self._keymap = keymap
        self._place = place
        self._offers: Mapping[str, bool] = {}

    def offer(self, offers: Mapping[str, bool]) -> None:
        """By an action's verb: whether it is of use now. Those that are come first, in this order."""
        if offers != self._offers:
            self._offers = offers
            self.update()

    def show_place(self, place: str) -> None:
        self._place = place
        self.update()

    def update(self) -> None:
        if not self.size.width:  # The first layout is still to come, and brings a resize.
            return
        actions = [action for action in actions_at(self._place) if action.hint and self._offers.get(action.verb, True)]
        actions = [action for action in actions if not self._keymap.keys_of(action)[0].startswith(NO_KEY)]
        ranks = {verb: rank for rank, verb in enumerate(self._offers)} if self._place in _WITH_A_SELECTION else {}
        actions.sort(key=lambda action: (action.group == "viewer", ranks.get(action.verb, len(ranks))))
        shown = [self._hint(action) for action in actions]
        while len(shown) > _ALWAYS_SHOWN and sum(hint.cell_len + 2 for hint in shown) - 2 > self.size.width:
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


def pick_action(pane: Canvas, keymap: Keymap, *, is_replay: bool) -> None:
    """The command palette lists what the keys can do here."""
    left_out = ("move", "act" if is_replay else "replay")
    offered = (
        action for action in actions_at(pane.PLACE) if action.group not in left_out and action.id != "app.palette"
    )
    by_key = {keymap.keys_of(action)[0]: action for action in offered}
    labels = {key: f"{action.description}  ({spelled(key)})" for key, action in by_key.items()}

    async def press(key: str) -> None:
        await pane.app.on_event(events.Key(key, None))  # Not posted, or keys typed meanwhile would overtake it.

    pane.app.push_screen(Picker("Actions in this pane", labels, press))
