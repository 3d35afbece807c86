"""Reads one config file."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct, field

from kdtui.config.parsing.encoding import Encoding, decode, read_file
from kdtui.config.parsing.fields import Field
from kdtui.config.parsing.mistakes import Mistakes
from kdtui.config.parsing.scalars import as_written
from kdtui.config.parsing.yaml_reader import read_documents
from kdtui.config.settings.keymap import read_keymap
from kdtui.config.spec_fields import read_spec
from kdtui.model.errors import InputError
from kdtui.model.spec import Spec

VERSION = 1
LARGEST = 4 * 2**20
_SETTINGS = ("theme", "keys", "readonly", "notify")


class ConfigFile(Struct, frozen=True, kw_only=True):
    path: Path
    is_project: bool  # Anyone may have written it, so it can only add specs and turn changes off.
    data: bytes | None = None  # None: there is no such file.
    text: str = ""
    encoding: Encoding = field(default_factory=Encoding)
    specs: tuple[Spec, ...] = ()
    lines: Mapping[str, int] = field(default_factory=dict)  # Where each spec starts.
    theme: str = ""
    theme_line: int = 0
    keys: Mapping[str, str] = field(default_factory=dict)
    readonly: tuple[str, ...] = ()  # Names of contexts, in which * stands for any text.
    notify: bool = True
    notices: tuple[str, ...] = ()


def read_if_there(path: Path) -> bytes | None:
    return read_file(path, LARGEST) if os.path.exists(path) else None  # noqa: PTH110 - Path.exists can raise.


def parse_config(data: bytes | None, path: Path, *, is_project: bool) -> ConfigFile:
    text, encoding = decode(data or b"", str(path))
    root = root_of(text, path)
    _check_version(root["version"])
    given = root.keys(("specs", "version", *_SETTINGS))
    specs, lines = _read_specs(root["specs"], may_expose=not is_project)
    settings = Field(None, root.mistakes) if is_project else root
    ignored = [key for key in given if is_project and key in _SETTINGS and key != "readonly"]
    notices = [f"{path}:{root[key].line}: {key} is ignored: a project's file only adds specs." for key in ignored]
    config = ConfigFile(
        path=path,
        is_project=is_project,
        data=data,
        text=text,
        encoding=encoding,
        specs=specs,
        lines=lines,
        theme=settings["theme"].text(),
        theme_line=settings["theme"].line,
        keys=read_keymap(settings["keys"]),
        readonly=read_readonly(settings["readonly"]),
        notify=settings["notify"].flag(default=True),
        notices=tuple(notices),
    )
    root.mistakes.check()
    return config


def read_readonly(field: Field) -> tuple[str, ...]:
    """Only a list names contexts, so that a misspelt `true` is an error and not the name of none."""
    if isinstance(field.value, list):
        return field.read_items(Field.text)
    return ("*",) if field.flag() else ()


def root_of(text: str, path: Path) -> Field:
    values = [value for _, value in read_documents(text, str(path), as_written)]
    if len(values) > 1:
        raise InputError(f"{path}: A config is one YAML document, and this file has {len(values)}.")
    return Field(values[0] if values else None, Mistakes(str(path)))


def _check_version(version: Field) -> None:
    """A wrong version is reported alone, because in a newer file every other complaint might be wrong."""
    text = version.text()
    if text not in ("", str(VERSION)):
        is_positive_number = text.isdecimal() and text.strip("0")
        if is_positive_number:
            version.complain(f"{text} is from a newer kdtui. Upgrade to read it.")
        else:
            version.complain(f"{text} is not a version. Write version: {VERSION}.")
    version.mistakes.check()


def _read_specs(field: Field, *, may_expose: bool) -> tuple[tuple[Spec, ...], dict[str, int]]:
    """The specs, and by name the line on which each starts."""
    specs = []
    lines: dict[str, int] = {}
    for item in field.items():
        spec = read_spec(item, may_expose=may_expose)
        if spec.name and spec.name in lines:
            item["name"].complain(f'The spec on line {lines[spec.name]} is already named "{spec.name}".')
        specs.append(spec)
        lines.setdefault(spec.name, item.line)
    return tuple(specs), lines
