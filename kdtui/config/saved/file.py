"""One config file: reading it, and replacing it without losing anything."""

import os
import stat
import tempfile
from collections.abc import Mapping
from contextlib import suppress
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
_SETTINGS = ("theme", "keys", "readonly")


class ConfigFile(Struct, frozen=True, kw_only=True):
    path: Path
    is_project: bool  # Anyone may have written it, so it can only add specs.
    data: bytes | None = None  # None: there is no such file.
    text: str = ""
    encoding: Encoding = field(default_factory=Encoding)
    specs: tuple[Spec, ...] = ()
    lines: Mapping[str, int] = field(default_factory=dict)  # Where each spec starts.
    theme: str = ""
    theme_line: int = 0
    keys: Mapping[str, str] = field(default_factory=dict)
    readonly: bool = False
    notices: tuple[str, ...] = ()


def read_config(path: Path, *, is_project: bool) -> ConfigFile:
    return parse_config(read_if_there(path), path, is_project=is_project)


def read_if_there(path: Path) -> bytes | None:
    return read_file(path, LARGEST) if os.path.exists(path) else None  # noqa: PTH110 - Path.exists can raise.


def parse_config(data: bytes | None, path: Path, *, is_project: bool) -> ConfigFile:
    text, encoding = decode(data or b"", str(path))
    documents = read_documents(text, str(path), as_written)
    if len(documents) > 1:
        raise InputError(f"{path}: A config is one YAML document, and this file has {len(documents)}.")
    root = Field(documents[0][1] if documents else None, Mistakes(str(path)))
    _check_version(root["version"])
    given = root.keys(("specs", "version", *_SETTINGS))
    specs, lines = [], dict[str, int]()
    for item in root["specs"].items():
        specs.append(spec := read_spec(item, may_expose=not is_project))
        if spec.name and spec.name in lines:
            item["name"].complain(f'The spec on line {lines[spec.name]} is already named "{spec.name}".')
        lines.setdefault(spec.name, item.line)
    own = Field(None, root.mistakes) if is_project else root
    alien = (key for key in given if is_project and key in _SETTINGS)
    config = ConfigFile(
        path=path,
        is_project=is_project,
        data=data,
        text=text,
        encoding=encoding,
        specs=tuple(specs),
        lines=lines,
        theme=own["theme"].text(),
        theme_line=own["theme"].line,
        keys=read_keymap(own["keys"]),
        readonly=own["readonly"].flag(),
        notices=tuple(f"{path}:{root[key].line}: {key} is ignored: a project's file only adds specs." for key in alien),
    )
    root.mistakes.check()
    return config


def _check_version(version: Field) -> None:
    """First and alone: in a newer file, every other complaint might be wrong."""
    if (text := version.text()) not in ("", str(VERSION)):
        if text.isdecimal() and text.strip("0"):
            version.complain(f"{text} is from a newer kdtui. Upgrade to read it.")
        else:
            version.complain(f"{text} is not a version. Write version: {VERSION}.")
    version.mistakes.check()


def replace_file(path: Path, expected: bytes | None, data: bytes | None) -> None:
    """Atomic, through a symlink, and only if the file still holds `expected`. None is no file."""
    target, temporary = path.resolve(), None
    try:
        before = target.stat() if expected is not None and target.exists() else None
        # A rename would get round the file's own permissions.
        if before and not (before.st_mode & 0o222 and os.access(target, os.W_OK)):
            raise InputError(f"Cannot save {path}: it is read-only.")
        target.parent.mkdir(parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        temporary = Path(name)
        with os.fdopen(handle, "wb") as file:
            file.write(data or b"")
            file.flush()
            os.fsync(handle)
            os.fchmod(handle, stat.S_IMODE(before.st_mode) if before else 0o644)
            if before:
                with suppress(PermissionError):
                    os.fchown(handle, before.st_uid, before.st_gid)
        if read_if_there(target) != expected:
            raise InputError(f"{path} has been changed by someone else, so it was left alone.")
        if data is not None:
            temporary.replace(target)
        else:
            target.unlink()
    except OSError as error:
        raise InputError(f"Cannot save {path}: {error.strerror}.") from None
    finally:
        if temporary:
            temporary.unlink(missing_ok=True)
