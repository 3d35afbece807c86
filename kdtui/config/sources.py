"""Keeps loaded manifests, and notices when files change."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kdtui.config.manifests import Manifests, files_at, load_manifests
from kdtui.model.errors import InputError

Fingerprint = list[tuple[Path, int, int, int]]


def fingerprint(paths: Iterable[Path]) -> Fingerprint:
    """Polled, because it must survive editors that replace files, and folders that do not exist yet."""
    found = []
    for path in paths:
        with suppress(InputError, OSError):
            for file in files_at(path):
                with suppress(OSError):
                    if file.is_file():  # A pipe is read once, and never again.
                        found.append((file, (info := file.stat()).st_ino, info.st_size, info.st_ctime_ns))
    return found


@dataclass(slots=True)
class Source:
    """The manifests of one spec. Once they have loaded, a broken edit leaves the last good ones."""

    inputs: Sequence[Path | bytes]
    manifests: Manifests | None = None
    problem: str = ""
    _seen: Fingerprint | None = None

    @property
    def paths(self) -> list[Path]:
        return [each for each in self.inputs if isinstance(each, Path)]

    def refresh(self) -> None:
        if (now := fingerprint(self.paths)) != self._seen:
            self._seen = now
            try:
                self.manifests, self.problem = load_manifests(self.inputs), ""
            except InputError as error:
                self.problem = str(error)
