"""Turns the table of actions into bindings, hints and help."""

import re
from collections.abc import Iterator, Mapping, Sequence

from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.keys import key_to_character

from kdtui.config.settings.actions import ACTIONS, GROUPS, PLACES, Action
from kdtui.ui.widgets.styles import joined, plain

_SHORT = {
    "slash": "/",
    "escape": "esc",
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "pageup": "pgup",
    "pagedown": "pgdn",
}


def _method_of(action: Action) -> str:
    return action.id.partition(".")[2].replace("-", "_")


def bindings(group: str) -> list[BindingType]:
    """`tree.copy-name` calls `action_copy_name` on the widget that takes the `tree` group.

    With priority, a key takes effect before the next one is routed, so fast typing loses nothing.
    """
    own = (action for action in ACTIONS if action.group == group)
    return [Binding(it.keys, _method_of(it), it.description, id=it.id, priority=True) for it in own]


def actions_at(place: str) -> list[Action]:
    return [action for group in PLACES[place] for action in ACTIONS if action.group == group]


def keys_of(action: Action, keymap: Mapping[str, str]) -> list[str]:
    return keymap.get(action.id, action.keys).split(",")


def spelled(key: str) -> str:
    character = key_to_character(key)
    return _SHORT.get(key) or (character if character and character.isprintable() and character != " " else key)


def key_for(action_id: str, keymap: Mapping[str, str]) -> str:
    return spelled(keys_of(next(action for action in ACTIONS if action.id == action_id), keymap)[0])


def with_keys(sentence: str, keymap: Mapping[str, str]) -> Text:
    """Each `{action.id}` becomes that action's key."""
    text = Text(end="")
    for words, action_id in re.findall(r"([^{]*)(?:{(.*?)})?", sentence):
        text.append(words).append(key_for(action_id, keymap) if action_id else "", "key")
    return text


def hints(place: str, keymap: Mapping[str, str], width: int) -> Text:
    """As many as fit. Those for leaving and for help always do."""
    actions = sorted((it for it in actions_at(place) if it.hint), key=lambda it: it.group == "viewer")
    shown = []
    for action in actions:
        key = keys_of(action, keymap)[0]
        hint = joined(plain(spelled(key), "key"), plain(action.hint, "muted"), gap=" ")
        hint.stylize(Style(meta={"key": key}))
        shown.append(hint)
    while len(shown) > 2 and joined(*shown).cell_len > width:
        del shown[-3]
    return joined(*shown)


def help_lines(first: Sequence[str], keymap: Mapping[str, str]) -> Iterator[Text]:
    """The groups in `first` lead."""
    for group in dict.fromkeys([*first, *GROUPS]):
        yield plain(GROUPS[group], "bold")
        for action in (it for it in ACTIONS if it.group == group):
            keys = " ".join(map(spelled, keys_of(action, keymap)))
            yield joined(plain(f" {keys:<12}", "key"), f"{action.description:<44}", plain(action.id, "muted"), gap=" ")
        yield Text()
