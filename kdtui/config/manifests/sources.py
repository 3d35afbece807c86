"""Keeps loaded manifests, and reads them again only when their files have changed."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from kdtui.config.manifests.loader import Manifests, load_manifests
from kdtui.config.manifests.polling import Fingerprint, fingerprint
from kdtui.model.errors import InputError

Inputs = tuple[Path | bytes, ...]


def located(path: str, folder: Path) -> Path:
    return folder / os.path.expanduser(path)  # noqa: PTH111 - Path.expanduser can raise.


class Source(Struct):
    """The manifests of one spec. Once they have loaded, a broken edit leaves the last good ones."""

    inputs: Inputs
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


class Sources:
    """Those of the running specs. Specs that name the same files share them."""

    def __init__(self, stdin: bytes) -> None:
        self._stdin = stdin
        self._known: dict[Inputs, Source] = {}  # A draft's too, until the next `keep`.
        self._kept: list[Source] = []

    def open(self, paths: Sequence[str], folder: Path) -> Source:
        """As it is on disk now. `paths` are relative to `folder`."""
        inputs = tuple(self._stdin if path == "-" else located(path, folder) for path in paths)
        source = self._known.setdefault(inputs, Source(inputs))
        source.refresh()
        return source

    def keep(self, sources: Iterable[Source]) -> None:
        self._known = {source.inputs: source for source in sources}
        self._kept = list(self._known.values())

    @property
    def paths(self) -> list[Path]:
        return [path for source in self._kept for path in source.paths]

    @property
    def problems(self) -> list[str]:
        """Of those that go on with their last good manifests."""
        return [source.problem for source in self._kept if source.problem and source.manifests]

    @property
    def notices(self) -> list[str]:
        return [notice for source in self._kept if source.manifests for notice in source.manifests.notices]
