"""The command palette lists what the keys can do here."""

from kdtui.ui.host import host_of
from kdtui.ui.widgets.canvas import Canvas
from kdtui.ui.widgets.keys import actions_at, keys_of, spelled
from kdtui.ui.widgets.picker import Picker


def pick_action(pane: Canvas) -> None:
    actions = (it for it in actions_at(pane.PLACE) if it.group != "move" and it.id != "app.palette")
    keys = {keys_of(action, host_of(pane).keymap)[0]: action for action in actions}
    labels = {key: f"{action.description}  ({spelled(key)})" for key, action in keys.items()}

    def chosen(key: str) -> None:
        pane.app.call_later(pane.app.simulate_key, key)

    Picker("Actions in this pane", labels).ask(pane, chosen)
