"""Turns a key as people write it, such as `Ctrl+N` or `&`, into Textual's name for it."""

import re
import unicodedata

from kdtui.model.errors import InputError, did_you_mean

# Textual's names for punctuation are Unicode's, but for these.
_RENAMED = {"/": "slash", "\\": "backslash", "@": "at", "-": "minus", "+": "plus", "_": "underscore", " ": "space"}
_PUNCTUATION = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~ "
_SYNONYMS = {"esc": "escape", "return": "enter"}
_MODIFIERS = ("alt", "ctrl", "shift", "super")
_RESERVED = ("ctrl+c", "ctrl+q")
_JOINING_PLUS = re.compile(r"(?<=.)\+(?=.)")  # A plus at either end is the key itself.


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


def parse_key(text: str) -> str:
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
