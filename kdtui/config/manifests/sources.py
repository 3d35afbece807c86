"""Keeps loaded manifests, and reads them again only when their files have changed.

A folder can be of any size, so while the event loop runs, every look at one happens in a thread.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from kdtui.config.manifests.kustomize import Kustomization
from kdtui.config.manifests.loader import Input, Manifests, files_at, load_manifests
from kdtui.model.errors import InputError
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import WORKLOADS
from kdtui.model.masking.known import known_credentials
from kdtui.model.masking.objects import credentials_in_object
from kdtui.model.text import has_controls

_POLL_SECONDS = 0.75
_CONFIRM_SECONDS = 0.2
_REST_PER_LOOK = 10  # A huge folder is looked at less often.
_NAMING_LABELS = ("app.kubernetes.io/instance", "app.kubernetes.io/part-of", "app.kubernetes.io/name", "app")
_HELMS_PLACEHOLDER = "release-name"

Fingerprint = tuple[tuple[Path, int, int, int], ...]
Inputs = tuple[Input, ...]


def fingerprint(paths: Iterable[Path]) -> Fingerprint:
    found = []
    for path in paths:
        with suppress(InputError, OSError):
            for file in files_at(path):
                with suppress(OSError):
                    if file.is_file():  # A pipe is read once, and never again.
                        info = file.stat()
                        found.append((file, info.st_ino, info.st_size, info.st_ctime_ns))
    return tuple(found)


async def until_changed(news: Callable[[], Awaitable[object | None]]) -> None:
    """Polls, so that it survives editors that replace files, and folders that do not exist yet.

    `news` gives None while nothing differs. Two looks must agree on it, so that no file is read half-written.
    """
    loop = asyncio.get_running_loop()
    earlier = None
    rest = 0.0
    while True:
        await asyncio.sleep(max(rest, _POLL_SECONDS) if earlier is None else _CONFIRM_SECONDS)
        start = loop.time()
        latest = await news()
        rest = _REST_PER_LOOK * (loop.time() - start)
        if latest is not None and latest == earlier:
            return
        earlier = latest


def name_for(documents: Sequence[Document]) -> str:
    """Names piped manifests after the application that their labels agree on, else their first workload or object."""
    labelled = [labels for document in documents if isinstance(labels := document["metadata"].get("labels"), dict)]
    for key in _NAMING_LABELS:
        values = {str(labels[key]) for labels in labelled if labels.get(key)} - {_HELMS_PLACEHOLDER}
        if len(values) == 1 and not has_controls(name := values.pop()):
            return name
    workloads = [document for document in documents if document["kind"] in {kind.name for kind in WORKLOADS}]
    first, *others = dict.fromkeys(document["metadata"]["name"] for document in workloads or documents)
    return f"{first} +{len(others)}" if others else str(first)


def located(path: str, folder: Path) -> Path:
    return folder / os.path.expanduser(path)  # noqa: PTH111 - Path.expanduser can raise.


class Source(Struct, frozen=True):
    """The manifests of one spec. Once they have loaded, a broken edit leaves the last good ones."""

    inputs: Inputs
    manifests: Manifests | None = None
    problem: str = ""
    read_as: Fingerprint | None = None  # None until they have been read.

    def look(self) -> Fingerprint:
        places = (given.folder if isinstance(given, Kustomization) else given for given in self.inputs)
        return fingerprint(place for place in places if isinstance(place, Path))

    def refreshed(self, *, renders_again: bool = False) -> "Source":
        """As it is on disk now. Blocks. A kustomization's bases may be anywhere, so only a rendering shows them."""
        now = self.look()
        must_render = renders_again and any(isinstance(given, Kustomization) for given in self.inputs)
        if now == self.read_as and not must_render:
            return self
        try:
            manifests = load_manifests(self.inputs)
        except InputError as error:
            return Source(self.inputs, self.manifests, str(error), now)
        known_credentials.learn(credentials_in_object(manifests.documents))
        return Source(self.inputs, manifests, read_as=now)


class Sources:
    """The sources of the running specs. Specs that name the same files share them."""

    def __init__(self, stdin: bytes, kustomizations: Sequence[str]) -> None:
        """Both are from the command line."""
        self._given: dict[str, Input] = {path: Kustomization(Path(path)) for path in kustomizations}
        self._given["-"] = stdin
        self._kept: dict[Inputs, Source] = {}
        self.has_unread = asyncio.Event()

    def get(self, paths: Sequence[str], folder: Path) -> Source:
        """As it was last read, if ever. `paths` are relative to `folder`."""
        given = self._given if folder == Path() else {}  # A config file's folder is absolute.
        inputs = tuple(given.get(path, located(path, folder)) for path in paths)
        return self._kept.get(inputs) or Source(inputs)

    def is_only_for_this_run(self, path: str) -> bool:
        return path in self._given

    def keep(self, sources: Iterable[Source]) -> None:
        self._kept = {source.inputs: source for source in sources}
        if any(source.read_as is None for source in self._kept.values()):
            self.has_unread.set()

    def read_blocking(self) -> None:
        """For the start, before there is an event loop."""
        self.has_unread.clear()
        self._kept = {inputs: source.refreshed() for inputs, source in self._kept.items()}

    async def read(self) -> None:
        self.has_unread.clear()
        for source in list(self._kept.values()):
            fresh = await asyncio.to_thread(source.refreshed)
            if self._kept.get(source.inputs) is source:  # Else it was dropped meanwhile, or read more recently.
                self._kept[source.inputs] = fresh

    async def changes(self) -> list[Fingerprint] | None:
        """What is on disk now, if that differs from what was read."""
        sources = [source for source in self._kept.values() if source.read_as is not None]
        now = [await asyncio.to_thread(source.look) for source in sources]
        return now if now != [source.read_as for source in sources] else None

    @property
    def problems(self) -> list[str]:
        """The problems of the sources that go on with their last good manifests."""
        return [source.problem for source in self._kept.values() if source.problem and source.manifests]

    @property
    def notices(self) -> list[str]:
        return [notice for source in self._kept.values() if source.manifests for notice in source.manifests.notices]
