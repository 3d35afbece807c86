"""Themes: YAML files that give each role on the screen a colour."""

import re
from pathlib import Path

from msgspec import Struct

from kdtui.config.parsing.encoding import decode, read_file
from kdtui.config.parsing.fields import Field, Mistakes
from kdtui.config.parsing.yaml_reader import as_written, read_documents
from kdtui.model.errors import InputError, did_you_mean

ROLES = ("background", "surface", "text", "muted", "border", "accent", "selection", "healthy", "progressing", "failing")
_BASIC = ("black", "red", "green", "yellow", "blue", "magenta", "cyan", "white")
_NAMES = ("default", *_BASIC, *(f"bright_{name}" for name in _BASIC))
_LARGEST = 2**20


class Theme(Struct, frozen=True):
    name: str
    dark: bool
    colours: dict[str, str]  # By role: `#rrggbb`, or the name of one of the terminal's colours.
    pods: tuple[str, ...]


def load_themes(user_folder: Path | None = None) -> tuple[dict[str, Theme], list[str]]:
    """The themes by name, and what is wrong with each file that was left out."""
    shipped = {path.stem: _load(path, bases={}) for path in sorted(_shipped_folder().glob("*.yaml"))}
    user_paths = sorted(user_folder.glob("*.y*ml")) if user_folder else []
    themes = dict(shipped)
    problems = []
    for path in user_paths:
        try:
            themes[path.stem] = _load(path, bases=shipped)
        except InputError as error:
            problems.append(str(error))
    return themes, problems


def _shipped_folder() -> Path:
    """A wheel has the themes inside the package. A checkout has them beside it."""
    package = Path(__file__).parents[2]
    return package / "themes" if (package / "themes").is_dir() else package.parent / "themes"


def _load(path: Path, bases: dict[str, Theme]) -> Theme:
    """What a user's theme leaves out comes from `dark` or `light`."""
    text, _ = decode(read_file(path, _LARGEST), str(path))
    values = [value for _, value in read_documents(text, str(path), as_written)]
    root = Field(values[0] if values else None, Mistakes(str(path)))
    given = root.keys(("dark", *ROLES, "pods"))
    dark = root["dark"].flag(default=True)
    base = bases.get("dark" if dark else "light") or Theme("", dark, {}, ())
    colours = {role: _colour(root[role]) for role in given if role in ROLES}
    pods = tuple(map(_colour, root["pods"].items()))
    root.mistakes.check()
    return Theme(path.stem, dark, base.colours | colours, pods or base.pods)


def _colour(field: Field) -> str:
    text = field.text().lower()
    if re.fullmatch(r"#[0-9a-f]{3}", text):
        return "#" + "".join(digit * 2 for digit in text[1:])
    if not field:
        field.complain('There is no colour here. A bare # starts a comment, so quote it: "#1e90ff".')
    elif text not in _NAMES and not re.fullmatch(r"#[0-9a-f]{6}", text):
        hint = did_you_mean(text, _NAMES) or ' Write it like "#1e90ff", or name a terminal colour such as red.'
        field.complain(f'"{text}" is not a colour.{hint}')
    return text
