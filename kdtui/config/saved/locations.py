"""Where the config files are."""

import os
from pathlib import Path

from platformdirs import user_config_path

PROJECT_FILE = "kdtui.yaml"


def user_file() -> Path:
    return user_config_path("kdtui") / "config.yaml"


def project_file_here() -> Path:
    return Path(PROJECT_FILE).absolute()


def project_file_of_repository() -> Path:
    """The nearest one up to the repository's root, or else where a new one belongs. Outside one, it looks only here."""
    candidates = project_files_of_repository()
    return next(filter(_exists, candidates), candidates[-1])


def project_files_of_repository() -> list[Path]:
    """Each place where there may be one, the nearest first."""
    folders = [Path.cwd(), *Path.cwd().parents]
    depth = next((index for index, folder in enumerate(folders) if _exists(folder / ".git")), 0)
    return [folder / PROJECT_FILE for folder in folders[: depth + 1]]


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path.exists can raise.
