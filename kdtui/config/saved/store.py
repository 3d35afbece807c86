"""The config files as one whole: the user's, and the project's over it."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from platformdirs import user_config_path

from kdtui.config.parsing.encoding import decode
from kdtui.config.parsing.fields import Field, Mistakes
from kdtui.config.saved.file import ConfigFile, Disk, parse_config, read_if_there, read_readonly, root_of
from kdtui.config.settings.themes import load_themes
from kdtui.config.spec_fields import fields_of, read_spec
from kdtui.model.errors import InputError, did_you_mean
from kdtui.model.spec import Spec

PROJECT_FILE = "kdtui.yaml"


def _user_file() -> Path:
    return user_config_path("kdtui") / "config.yaml"


def _project_files_of_repository() -> list[Path]:
    """Each place where there may be one, from here up to the repository's root. Outside a repository, only here."""
    folders = [Path.cwd(), *Path.cwd().parents]
    depth = next((index for index, folder in enumerate(folders) if _exists(folder / ".git")), 0)
    return [folder / PROJECT_FILE for folder in folders[: depth + 1]]


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path.exists can raise.


class ReadonlyRule(Struct, frozen=True):
    """Which contexts the config files make read-only. Every file counts, even one whose specs are not in use."""

    path: Path
    contexts: tuple[str, ...] = ()  # Their names, in which * stands for any text.
    problem: str = ""  # Why the file's rule cannot be read.

    def why_readonly(self, context: str) -> str:
        if self.problem:
            return f"Changes and shells are turned off until readonly can be read in {self.path}. {self.problem}"
        if any(re.fullmatch(".*".join(map(re.escape, name.split("*"))), context) for name in self.contexts):
            return f"Changes and shells in context {context} are turned off by readonly in {self.path}."
        return ""


def _readonly_rule_in(path: Path) -> ReadonlyRule:
    """A mistake elsewhere in the file is no concern of this, unless it hides what `readonly` says."""
    try:
        text, _ = decode(read_if_there(path) or b"", str(path))
        if "readonly" not in text:
            return ReadonlyRule(path)
        root = root_of(text, path)
        contexts = read_readonly(root["readonly"])
        root.mistakes.check()
    except InputError as error:
        return ReadonlyRule(path, problem=str(error))
    return ReadonlyRule(path, contexts)


def config_paths(flag: str | None, *, looks_up: bool) -> tuple[Path, Path | None]:
    """The user's file and the project's. `--config` names one to use alone."""
    if flag:
        return Path(flag).absolute(), None
    if not looks_up:
        return _user_file(), Path(PROJECT_FILE).absolute()
    candidates = _project_files_of_repository()
    return _user_file(), next(filter(_exists, candidates), candidates[-1])  # A new one belongs at the root.


def open_store(
    flag: str | None, *, may_be_new: bool = False, looks_up: bool = False, disk: Disk | None = None
) -> "ConfigStore":
    """The dashboard can start a new file. For any other command, a missing one is a typo."""
    user, project = config_paths(flag, looks_up=looks_up)
    must_exist = user.parent if may_be_new else user
    if flag and not must_exist.exists():
        raise InputError(f"The config {flag} does not exist. Check the path.")
    return ConfigStore(user, project, disk, also_readonly=[_user_file(), *_project_files_of_repository()])


def open_store_for(flag: str | None, words: Collection[str]) -> "ConfigStore":
    """A project's file in a folder above counts only if a word names one of its specs, so no script's targets grow."""
    here = open_store(flag)
    if not words or config_paths(flag, looks_up=True) == config_paths(flag, looks_up=False):
        return here
    above = open_store(flag, looks_up=True)
    if any(word in above.files[-1].lines for word in words):
        return above
    here.passed_over = [f"{problem} Its specs are left out." for problem in above.problems]
    return here


class _Save(Struct, frozen=True):
    """What `undo` needs to take one save back."""

    path: Path
    before: bytes | None  # None: the save created the file.
    after: bytes


class ConfigStore:
    def __init__(
        self, user: Path, project: Path | None = None, disk: Disk | None = None, also_readonly: Sequence[Path] = ()
    ) -> None:
        """Check `problems` next: a file that does not load counts as empty.

        Of the files in `also_readonly`, nothing but `readonly` counts."""
        self._other_files = [path for path in dict.fromkeys([project, *also_readonly]) if path and path != user]
        self.files = [ConfigFile(path=user, is_project=False)]
        if project:
            self.files.append(ConfigFile(path=project, is_project=True))
        self.problems: list[str] = []
        self.passed_over: list[str] = []  # What is wrong with a file that was looked at, and is not in use.
        self.disk = disk or Disk()
        self._history: list[_Save] = []
        self.reload()

    @property
    def settings(self) -> ConfigFile:
        return self.files[0]

    @property
    def specs(self) -> dict[str, Spec]:
        return {spec.name: spec for file in self.files for spec in file.specs}

    @property
    def paths(self) -> list[Path]:
        return [self.settings.path, *self._other_files, self._themes_folder]

    @property
    def readonly_rules(self) -> list[ReadonlyRule]:
        return [ReadonlyRule(self.settings.path, self.settings.readonly), *self._other_rules]

    @property
    def theme_problems(self) -> list[str]:
        """These are kept apart from `problems`, because a broken theme must not stop a command."""
        file = self.settings
        if not file.theme or file.theme in self.themes:
            return self._broken_themes
        hint = did_you_mean(file.theme, self.themes) or f" There are: {', '.join(self.themes)}."
        return [*self._broken_themes, f'{file.path}:{file.theme_line}: theme: There is no theme "{file.theme}".{hint}']

    def home_of(self, name: str | None) -> ConfigFile:
        """The spec's own file. A new spec's is the project's, if there is one."""
        for file in reversed(self.files):  # The project's spec hides the user's of the same name.
            if name in file.lines:
                return file
        last_file = self.files[-1]
        return last_file if last_file.data is not None or last_file.path.is_file() else self.settings

    def reload(self) -> None:
        """A file that no longer loads keeps its last good contents."""
        self.problems = []
        self._other_rules = list(map(_readonly_rule_in, self._other_files))
        self.themes, self._broken_themes = load_themes(self._themes_folder)
        for index, file in enumerate(self.files):
            try:
                data = self.disk.read(file.path)
                if data != file.data:
                    self.files[index] = parse_config(data, file.path, is_project=file.is_project)
            except InputError as error:
                self.problems.append(str(error))

    def save(self, before: Spec | None, after: Spec | None, home: ConfigFile | None = None) -> None:
        """Add, change or remove a spec. Changes that others have made to the rest of the file stay.

        `home` is the file for a new spec, if it is not to be the usual one."""
        from kdtui.config.saved.editing import with_spec  # Most runs save nothing, and need not import ruamel.yaml.

        old_name = before.name if before else None
        file = self._fresh(home if home and not before else self.home_of(old_name))
        if before and before not in file.specs:
            raise InputError(f"{before.name} has been changed in {file.path} meanwhile, so nothing was saved.")
        if after:
            is_taken = after.name in self.specs or after.name in file.lines
            if is_taken and after.name != old_name:
                raise InputError(f'There is already a spec named "{after.name}".')
            # A spec that is wrong would not read back, and `_write` would blame the file's layout for that.
            mistakes = Mistakes(str(file.path))
            read_spec(Field(fields_of(after), mistakes), may_expose=not file.is_project)
            mistakes.check()
        index = file.specs.index(before) if before else None
        specs: list[Spec | None] = list(file.specs)
        if index is None:
            specs.append(after)
        else:
            specs[index] = after
        wanted = replace(file, specs=tuple(filter(None, specs)))
        old_fields = fields_of(before) if before else {}
        new_fields = fields_of(after) if after else None
        written = self._write(wanted, with_spec(file.text, index, old_fields, new_fields))
        self._history.append(_Save(file.path, file.data, written))

    def save_theme(self, name: str) -> None:
        from kdtui.config.saved.editing import with_setting

        file = self._fresh(self.settings)
        self._write(replace(file, theme=name), with_setting(file.text, "theme", name))

    def undo(self) -> None:
        """Put back the file as it was before the latest `save`."""
        latest = self._history[-1]
        self.disk.replace(latest.path, expected=latest.after, data=latest.before)
        self._history.pop()
        self.reload()

    @property
    def _themes_folder(self) -> Path:
        return self.settings.path.parent / "themes"

    def _fresh(self, file: ConfigFile) -> ConfigFile:
        return parse_config(self.disk.read(file.path), file.path, is_project=file.is_project)

    def _write(self, wanted: ConfigFile, texts: Iterable[str]) -> bytes:
        """Writes the first of `texts` that reads back as `wanted`, and returns its bytes."""
        for text in texts:
            data = wanted.encoding.encode(text)
            try:
                found = parse_config(data, wanted.path, is_project=wanted.is_project)
            except InputError:
                continue
            if _meaning(found) == _meaning(wanted):
                self.disk.replace(wanted.path, wanted.data, data)
                self.reload()
                return data
        problem = "other specs share this part through a YAML anchor, or the layout is too unusual"
        raise InputError(f"Cannot edit {wanted.path}: {problem}. Edit it by hand.")


def _meaning(file: ConfigFile) -> object:
    return (
        [fields_of(spec) for spec in file.specs],
        file.theme,
        file.keys,
        file.readonly,
        file.notify,
        file.rings_for_good_news,
    )
