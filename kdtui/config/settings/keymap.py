"""Checks the `keys` of a config. Textual would ignore an unknown id, and drop a misspelt key in silence."""

import re
import unicodedata
from collections.abc import Mapping

from kdtui.config.parsing.fields import Field
from kdtui.config.settings.actions import ACTIONS, PLACES, group_of
from kdtui.model.errors import InputError, did_you_mean

# Textual's names for punctuation are Unicode's, but for these.
_RENAMED = {"/": "slash", "\\": "backslash", "@": "at", "-": "minus", "+": "plus", "_": "underscore", " ": "space"}
_PUNCTUATION = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~ "
_SYNONYMS = {"esc": "escape", "return": "enter"}
_MODIFIERS = ("alt", "ctrl", "shift", "super")
_RESERVED = ("ctrl+c", "ctrl+q")
_JOINING_PLUS = re.compile(r"(?<=.)\+(?=.)")  # A plus at either end is the key itself.
NO_KEY = "none:"

_DEFAULTS = {action.id: action.keys for action in ACTIONS}
_PARTING_COMMA = re.compile(r"(?<=[^+]),\s*(?=.)")  # A comma at either end, or after a plus, is the key itself.


def _punctuation_name(character: str) -> str:
    if character in _RENAMED:
        return _RENAMED[character]
    return re.sub(r"[- ]", "_", unicodedata.name(character, "").lower())


_NAMES = (
    *("enter", "escape", "tab", "backspace", "delete", "insert", "home", "end", "pageup", "pagedown"),
    *("up", "down", "left", "right"),
    *(f"f{number}" for number in range(1, 25)),
    *map(_punctuation_name, _PUNCTUATION),
)


def _parse_key(text: str) -> str:
    """Turns a key as people write it, such as `Ctrl+N` or `&`, into Textual's name for it."""
    *written_modifiers, written_base = _JOINING_PLUS.split(text)
    modifiers = sorted({modifier.lower() for modifier in written_modifiers})
    base = _base_name(written_base)
    is_character = len(base) == 1
    for modifier in modifiers:
        _check_known(modifier, _MODIFIERS, text)
    if not is_character:
        _check_known(base, _NAMES, text)
    if not modifiers:
        return base
    if modifiers == ["shift"] and is_character and base.isalpha():
        return base.upper()  # A terminal sends a shifted letter as its capital.
    key = "+".join([*modifiers, base.lower()])
    if key in _RESERVED:
        raise InputError(f"{key} always quits.")
    return key


def _base_name(written: str) -> str:
    """A letter or a digit stands for itself, and keeps its case. Any other key has a name."""
    if len(written) != 1:
        name = written.lower()
        return _SYNONYMS.get(name, name)
    return written if written.isalnum() else _punctuation_name(written)


def _check_known(part: str, known: tuple[str, ...], text: str) -> None:
    """The hint is the whole of `text`, with `part` corrected."""
    if part not in known:
        typed = text.lower()
        corrections = [typed.replace(part, name) for name in known]
        raise InputError(f'"{text}" is not a key.{did_you_mean(typed, corrections)}')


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
    return field.checked(lambda: ",".join(map(_parse_key, words)))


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
    return {other for groups in PLACES.values() if group in groups for other in groups}
