"""Turns the table of actions into bindings, names of keys, and help."""

import re
from collections.abc import Callable, Iterator, Mapping

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.keys import key_to_character

from kdtui.config.settings.actions import ACTIONS, GROUPS, PLACES, Action
from kdtui.config.settings.keymap import NO_KEY, with_yielded_keys
from kdtui.ui.widgets.text import joined, plain

_BY_ID = {action.id: action for action in ACTIONS}
_SHORT = {
    "slash": "/",
    "minus": "-",
    "plus": "+",
    "escape": "esc",
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "pageup": "pgup",
    "pagedown": "pgdn",
}


def bindings(group: str) -> list[BindingType]:
    """`tree.copy-name` calls `action_copy_name` on the widget that takes the `tree` group.

    With priority, a key takes effect before the next one is routed, so fast typing loses nothing.
    """
    return [_binding(action, action.verb.replace("-", "_")) for action in _actions_of(group)]


def bindings_through(group: str) -> list[BindingType]:
    """`act.scale` calls `action_act("scale")`."""
    return [_binding(action, f"{group}('{action.verb}')") for action in _actions_of(group)]


def _binding(action: Action, call: str) -> Binding:
    return Binding(action.keys, call, action.description, id=action.id, priority=True)


def _actions_of(group: str) -> list[Action]:
    return [action for action in ACTIONS if action.group == group]


def actions_at(place: str) -> list[Action]:
    return [action for group in PLACES[place] for action in _actions_of(group)]


def spelled(key: str) -> str:
    if key.startswith(NO_KEY):
        return "no key"
    if key in _SHORT:
        return _SHORT[key]
    character = key_to_character(key)
    return character if character and character.isprintable() and character != " " else key


class Keymap:
    """The keys as the user has them now."""

    def __init__(self, rebound: Callable[[], Mapping[str, str]]) -> None:
        self._configured = rebound
        self._as_configured: Mapping[str, str] | None = None
        self._rebound: Mapping[str, str] = {}

    def rebound(self) -> Mapping[str, str]:
        if (configured := self._configured()) != self._as_configured:
            self._as_configured = configured
            self._rebound = with_yielded_keys(configured)
        return self._rebound

    def keys_of(self, action: Action) -> list[str]:
        return self.rebound().get(action.id, action.keys).split(",")

    def key_for(self, action_id: str) -> str:
        return spelled(self.keys_of(_BY_ID[action_id])[0])

    def is_for(self, action_id: str, key: str) -> bool:
        return key in self.keys_of(_BY_ID[action_id])

    def fill_in(self, sentence: str) -> Text:
        """Each `{action.id}` becomes that action's key."""
        text = Text(end="")
        for words, action_id in re.findall(r"([^{]*)(?:{(.*?)})?", sentence):
            text.append(words).append(self.key_for(action_id) if action_id else "", "key")
        return text

    def help_lines(self, place: str) -> Iterator[Text]:
        """The groups that work in `place` come first."""
        for group in dict.fromkeys([*PLACES[place], *GROUPS]):
            yield plain(GROUPS[group], "bold")
            for action in _actions_of(group):
                keys = plain(f" {' '.join(map(spelled, self.keys_of(action))):<12}", "key")
                yield joined(keys, f"{action.description:<44}", plain(action.id, "muted"), gap=" ")
            yield Text()
