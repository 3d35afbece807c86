"""The config files as one whole: the user's, and the project's over it."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace
from platformdirs import user_config_path

from kdtui.config.parsing.fields import Field
from kdtui.config.parsing.mistakes import Mistakes
from kdtui.config.saved.file import ConfigFile, parse_config, read_config, read_if_there, replace_file
from kdtui.config.settings.themes import load_themes
from kdtui.config.spec_fields import fields_of, read_spec
from kdtui.model.errors import InputError, did_you_mean
from kdtui.model.spec import Spec

PROJECT_FILE = "kdtui.yaml"


def config_paths(flag: str | None) -> tuple[Path, Path | None]:
    """The user's file and the project's. `--config` names one to use alone."""
    if flag:
        return Path(flag).absolute(), None
    return user_config_path("kdtui") / "config.yaml", Path(PROJECT_FILE).absolute()


def open_store(flag: str | None, *, may_be_new: bool = False) -> "ConfigStore":
    """The dashboard can start a new file. For any other command, a missing one is a typo."""
    user, project = config_paths(flag)
    if flag and not (user.parent if may_be_new else user).exists():
        raise InputError(f"The config {flag} does not exist. Check the path.")
    return ConfigStore(user, project)


class ConfigStore:
    def __init__(self, user: Path, project: Path | None = None) -> None:
        """Check `problems` next: a file that does not load counts as empty."""
        self.files = [ConfigFile(path=path, is_project=path is project) for path in (user, project) if path]
        self.problems: list[str] = []
        self._history: list[tuple[Path, bytes | None, bytes]] = []
        self.reload()

    @property
    def settings(self) -> ConfigFile:
        return self.files[0]

    @property
    def specs(self) -> dict[str, Spec]:
        return {spec.name: spec for file in self.files for spec in file.specs}

    @property
    def paths(self) -> list[Path]:
        return [*(file.path for file in self.files), self._themes_folder]

    @property
    def theme_problems(self) -> list[str]:
        """Apart from `problems`, since only the dashboard cares."""
        file = self.settings
        if not file.theme or file.theme in self.themes:
            return self._broken_themes
        hint = did_you_mean(file.theme, self.themes) or f" There are: {', '.join(self.themes)}."
        return [*self._broken_themes, f'{file.path}:{file.theme_line}: theme: There is no theme "{file.theme}".{hint}']

    def home_of(self, name: str | None) -> ConfigFile:
        """The spec's own file. A new spec's is the project's, if there is one."""
        own = next((file for file in reversed(self.files) if name in file.lines), None)
        return own or (self.files[-1] if self.files[-1].path.is_file() else self.settings)

    def reload(self) -> None:
        """A file that no longer loads keeps its last good contents."""
        self.problems = []
        self.themes, self._broken_themes = load_themes(self._themes_folder)
        for index, file in enumerate(self.files):
            try:
                if (data := read_if_there(file.path)) != file.data:
                    self.files[index] = parse_config(data, file.path, is_project=file.is_project)
            except InputError as error:
                self.problems.append(str(error))

    def save(self, before: Spec | None, after: Spec | None) -> None:
        """Add, change or remove a spec. Changes that others have made to the rest of the file stay."""
        from kdtui.config.saved.editing import with_spec  # Most runs save nothing, and need not import ruamel.yaml.

        file = self._fresh(self.home_of(before.name if before else None))
        if before and before not in file.specs:
            raise InputError(f"{before.name} has been changed in {file.path} meanwhile, so nothing was saved.")
        if after and after.name != (before and before.name) and after.name in {*self.specs, *file.lines}:
            raise InputError(f'There is already a spec named "{after.name}".')
        index = file.specs.index(before) if before else None
        specs = [after if spec == before else spec for spec in file.specs] if before else [*file.specs, after]
        if after:  # A spec that is wrong in itself must not be blamed on the file.
            read_spec(form := Field(fields_of(after), Mistakes(str(file.path))), may_expose=not file.is_project)
            form.mistakes.check()
        texts = with_spec(file.text, index, fields_of(before) if before else {}, fields_of(after) if after else None)
        written = self._write(replace(file, specs=tuple(filter(None, specs))), texts)
        self._history.append((file.path, file.data, written))

    def save_theme(self, name: str) -> None:
        from kdtui.config.saved.editing import with_setting

        file = self._fresh(self.settings)
        self._write(replace(file, theme=name), with_setting(file.text, "theme", name))

    def undo(self) -> None:
        """Put back the file as it was before the latest `save`."""
        path, before, after = self._history[-1]
        replace_file(path, after, before)
        self._history.pop()
        self.reload()

    @property
    def _themes_folder(self) -> Path:
        return self.settings.path.parent / "themes"

    def _fresh(self, file: ConfigFile) -> ConfigFile:
        return read_config(file.path, is_project=file.is_project)

    def _write(self, wanted: ConfigFile, texts: Iterable[str]) -> bytes:
        for text in texts:
            data = wanted.encoding.encode(text)
            try:
                found = parse_config(data, wanted.path, is_project=wanted.is_project)
            except InputError:
                continue
            if _meaning(found) == _meaning(wanted):
                replace_file(wanted.path, wanted.data, data)
                self.reload()
                return data
        problem = "other specs share this part through a YAML anchor, or the layout is too unusual"
        raise InputError(f"Cannot edit {wanted.path}: {problem}. Edit it by hand.")


def _meaning(file: ConfigFile) -> object:
    return [fields_of(spec) for spec in file.specs], file.theme, file.keys, file.readonly
