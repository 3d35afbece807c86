"""One config file: reads it, and replaces it on the disk or, for the demo, only in memory."""

import os
import stat
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field

from kdtui.config.parsing.encoding import Encoding, decode, read_file
from kdtui.config.parsing.fields import Field, Mistakes
from kdtui.config.parsing.yaml_reader import as_written, read_documents
from kdtui.config.settings.keymap import read_keymap
from kdtui.config.spec_fields import read_spec
from kdtui.model.errors import InputError
from kdtui.model.spec import Spec

VERSION = 1
LARGEST = 4 * 2**20
_SETTINGS = ("theme", "keys", "readonly", "notify")

_NEW_FILE_MODE = 0o644
_ANY_WRITE_BIT = 0o222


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
    rings_for_good_news: bool = False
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
    notifies_of_all = settings["notify"].value == "all"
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
        notify=notifies_of_all or settings["notify"].flag(default=True),
        rings_for_good_news=notifies_of_all,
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


class Disk:
    """None stands for no file."""

    keeps_saves = True

    def read(self, path: Path) -> bytes | None:
        return read_if_there(path)

    def replace(self, path: Path, expected: bytes | None, data: bytes | None) -> None:
        """Atomically, and only if the file still holds `expected`. Its mode, its owner and a symlink to it all stay."""
        target = path.resolve()
        temporary = None
        try:
            original = target.stat() if expected is not None and target.exists() else None
            # A rename needs only the folder's permission, so the file's own is checked here.
            # `os.access` lets root write anything, so the mode counts too.
            if original and not (original.st_mode & _ANY_WRITE_BIT and os.access(target, os.W_OK)):
                raise InputError(f"Cannot save {path}: it is read-only.")
            target.parent.mkdir(parents=True, exist_ok=True)
            handle, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
            temporary = Path(name)
            with os.fdopen(handle, "wb") as file:
                file.write(data or b"")
                file.flush()
                os.fsync(handle)
                os.fchmod(handle, stat.S_IMODE(original.st_mode) if original else _NEW_FILE_MODE)
                if original:
                    with suppress(PermissionError):
                        os.fchown(handle, original.st_uid, original.st_gid)
            if read_if_there(target) != expected:
                raise InputError(f"{path} has been changed by someone else, so it was left alone.")
            if data is None:
                target.unlink()
            else:
                temporary.replace(target)
        except OSError as error:
            raise InputError(f"Cannot save {path}: {error.strerror}.") from None
        finally:
            if temporary:
                temporary.unlink(missing_ok=True)


class Scratch(Disk):
    keeps_saves = False

    def __init__(self) -> None:
        self._saved: dict[Path, bytes | None] = {}

    def read(self, path: Path) -> bytes | None:
        return self._saved[path] if path in self._saved else super().read(path)

    def replace(self, path: Path, expected: bytes | None, data: bytes | None) -> None:
        self._saved[path] = data
