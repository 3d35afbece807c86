"""Checks the `keys` of a config. Textual would ignore an unknown id, and drop a misspelt key in silence."""

import re
import unicodedata

from kdtui.config.parsing.fields import Field
from kdtui.config.settings.actions import ACTIONS, PLACES
from kdtui.model.errors import InputError, did_you_mean

# Textual's names for punctuation are Unicode's, but for these.
_RENAMED = {"/": "slash", "\\": "backslash", "@": "at", "-": "minus", "+": "plus", "_": "underscore", " ": "space"}
_PUNCTUATION = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~ "
_MODIFIERS = ("alt", "ctrl", "shift", "super")
_RESERVED = ("ctrl+c", "ctrl+q")


def _name_of(character: str) -> str:
    return _RENAMED.get(character) or re.sub(r"[- ]", "_", unicodedata.name(character, "").lower())


_NAMES = (
    *("enter", "escape", "tab", "backspace", "delete", "insert", "home", "end", "pageup", "pagedown"),
    *("up", "down", "left", "right", *(f"f{number}" for number in range(1, 25)), *map(_name_of, _PUNCTUATION)),
)


def read_keymap(field: Field) -> dict[str, str]:
    """By action id: its keys, with commas between them."""
    defaults, keymap = {action.id: action.keys for action in ACTIONS}, {}
    for name in field.keys():  # noqa: SIM118
        words = [word for item in field[name].items() for word in re.split(r"(?<=[^+]),\s*(?=.)", item.text())]
        if name not in defaults:
            field[name].complain(f"There is no such action.{did_you_mean(name, defaults) or ' ? lists them.'}")
        elif not words:
            field[name].complain("There is no key here. Put punctuation in quotes.")
        elif keys := _keys(field[name], words):
            keymap[name] = keys
    for name, keys in keymap.items():
        together = {group for groups in PLACES.values() if name.partition(".")[0] in groups for group in groups}
        for other, theirs in (defaults | keymap).items():
            shared = set(keys.split(",")) & set(theirs.split(","))
            if shared and other != name and other.partition(".")[0] in together:
                field[name].complain(f"{min(shared)} is also the key of {other}. Rebind that one too.")
    return keymap


def _keys(field: Field, words: list[str]) -> str | None:
    return field.checked(lambda: ",".join(map(_key, words)))


def _key(text: str) -> str:
    *modifiers, base = re.split(r"(?<=.)\+(?=.)", text)
    modifiers = sorted({modifier.lower() for modifier in modifiers})
    if len(base) != 1:
        base = {"esc": "escape", "return": "enter"}.get(base.lower(), base.lower())
    elif not base.isalnum():
        base = _name_of(base)
    for word, known in (*((modifier, _MODIFIERS) for modifier in modifiers), (base, _NAMES)):
        if word not in known and not (word is base and len(base) == 1):
            hint = did_you_mean(text.lower(), (text.lower().replace(word, it) for it in known))
            raise InputError(f'"{text}" is not a key.{hint}')
    if modifiers == ["shift"] and base.isalpha() and len(base) == 1:
        return base.upper()
    if (key := "+".join([*modifiers, base.lower() if modifiers else base])) in _RESERVED:
        raise InputError(f"{key} always quits.")
    return key
