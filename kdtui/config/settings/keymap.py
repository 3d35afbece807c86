"""Checks the `keys` of a config. Textual would ignore an unknown id, and drop a misspelt key in silence."""

import re
from collections.abc import Mapping

from kdtui.config.parsing.fields import Field
from kdtui.config.settings.actions import ACTIONS, PLACES, group_of
from kdtui.config.settings.key_names import parse_key
from kdtui.model.errors import did_you_mean

NO_KEY = "none:"

_DEFAULTS = {action.id: action.keys for action in ACTIONS}
_PARTING_COMMA = re.compile(r"(?<=[^+]),\s*(?=.)")  # A comma at either end, or after a plus, is the key itself.


def read_keymap(field: Field) -> dict[str, str]:
    """By action id: its keys, with commas between them."""
    keymap = {}
    for action_id in field.keys():  # noqa: SIM118
        if keys := _read_binding(field[action_id], action_id):
            keymap[action_id] = keys
    in_effect = _DEFAULTS | with_yielded_keys(keymap)
    for action_id in keymap:
        _check_no_clash(field[action_id], action_id, in_effect)
    return keymap


def with_yielded_keys(keymap: Mapping[str, str]) -> dict[str, str]:
    """An action that has yielded its key gets one that no keyboard has, by which the palette still reaches it."""
    yielded = {}
    for action in ACTIONS:
        rivals = (keys for other, keys in keymap.items() if group_of(other) in _groups_live_with(action.group))
        if action.yields and action.id not in keymap and any(action.keys in keys.split(",") for keys in rivals):
            yielded[action.id] = f"{NO_KEY}{action.id}"
    return {**keymap, **yielded}


def _read_binding(field: Field, action_id: str) -> str | None:
    """None if it has a mistake."""
    if action_id not in _DEFAULTS:
        hint = did_you_mean(action_id, _DEFAULTS) or " ? lists them."
        field.complain(f"There is no such action.{hint}")
        return None
    words = []
    for item in field.items():
        words += _PARTING_COMMA.split(item.text())
    if not words:
        field.complain("There is no key here. Put punctuation in quotes.")
        return None
    return field.checked(lambda: ",".join(map(parse_key, words)))


def _check_no_clash(field: Field, action_id: str, in_effect: dict[str, str]) -> None:
    """Two actions may share a key only if no place has both of them live."""
    own_keys = set(in_effect[action_id].split(","))
    live_groups = _groups_live_with(group_of(action_id))
    for other_id, other_keys in in_effect.items():
        is_rival = other_id != action_id and group_of(other_id) in live_groups
        shared_keys = own_keys.intersection(other_keys.split(","))
        if is_rival and shared_keys:
            field.complain(f"{min(shared_keys)} is also the key of {other_id}. Rebind that one too.")


def _groups_live_with(group: str) -> set[str]:
    live: set[str] = set()
    for groups in PLACES.values():
        if group in groups:
            live.update(groups)
    return live
