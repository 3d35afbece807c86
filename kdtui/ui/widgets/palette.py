"""The command palette lists what the keys can do here."""

from textual import events

from kdtui.ui.widgets.canvas import Canvas
from kdtui.ui.widgets.keys import Keymap, actions_at, spelled
from kdtui.ui.widgets.picker import Picker


def pick_action(pane: Canvas, keymap: Keymap, *, is_replay: bool) -> None:
    left_out = ("move", "act" if is_replay else "replay")
    offered = (
        action for action in actions_at(pane.PLACE) if action.group not in left_out and action.id != "app.palette"
    )
    by_key = {keymap.keys_of(action)[0]: action for action in offered}
    labels = {key: f"{action.description}  ({spelled(key)})" for key, action in by_key.items()}

    async def press(key: str) -> None:
        await pane.app.on_event(events.Key(key, None))  # Not posted, or keys typed meanwhile would overtake it.

    pane.app.push_screen(Picker("Actions in this pane", labels, press))
