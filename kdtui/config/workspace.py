"""The specs of this run: the command line's targets or the saved ones, with their manifests read."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kdtui.config.sources import Fingerprint, Source, fingerprint
from kdtui.config.store import ConfigStore
from kdtui.config.themes import load_themes
from kdtui.model.errors import InputError, did_you_mean
from kdtui.model.objects import Ref
from kdtui.model.spec import ALL_NAMESPACES, Spec, Survey, Watch

_POLL_SECONDS = 0.3

Target = Spec | str
"""A spec made from the command line, or the name of a saved one."""


class Workspace:
    def __init__(
        self,
        store: ConfigStore,
        targets: Sequence[Target] = (),
        *,
        context: str | None = None,
        namespace: str | None = None,
        stdin: bytes = b"",
        readonly: bool = False,
        admits: Callable[[Spec], bool] = lambda spec: True,
    ) -> None:
        """`context` and `namespace` narrow the saved specs, and fill in what a spec leaves out."""
        self.store, self.context, self.namespace = store, context, namespace
        self._stdin, self._readonly, self._admits = stdin, readonly, admits
        self.surveys = not targets
        self._targets = list(targets)  # With `surveys`, these are the specs saved in this run.
        self._history: list[tuple[list[Target], bool]] = []
        self._sources: dict[tuple[Path | bytes, ...], Source] = {}
        self._applied: dict[str, tuple[Watch, ...]] = {}
        self._written: dict[str, Spec] = {}
        self._source_of: dict[str, Source] = {}
        self._listeners: list[Callable[[], None]] = []
        self.specs: list[Spec] = []
        self._seen = self._fingerprint()
        self.themes, self._theme_problems = load_themes(self._themes_folder)
        self._resolve()

    @property
    def survey(self) -> Survey | None:
        return Survey(self.context, self.namespace) if self.surveys else None

    @property
    def readonly(self) -> bool:
        return self._readonly or self.store.settings.readonly

    @property
    def why_readonly(self) -> str:
        cause = "--readonly or --local" if self._readonly else f"readonly in {self.store.settings.path}"
        return f"Applying is turned off by {cause}."

    @property
    def problems(self) -> list[str]:
        """What is broken on disk. The last good state goes on running."""
        manifests = (source.problem for source in self._sources.values() if source.problem and source.manifests)
        return [*self.store.problems, *manifests]

    @property
    def theme_problems(self) -> list[str]:
        file = self.store.settings
        hint = did_you_mean(file.theme, self.themes) or f" There are: {', '.join(self.themes)}."
        unknown = f'{file.path}:{file.theme_line}: theme: There is no theme "{file.theme}".{hint}'
        return self._theme_problems + [unknown] * (file.theme not in ("", *self.themes))

    @property
    def notices(self) -> list[str]:
        loaded = (source.manifests for source in self._sources.values() if source.manifests)
        return [
            *(it for file in self.store.files for it in file.notices),
            *(it for each in loaded for it in each.notices),
        ]

    def subscribe(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    def documents(self, name: str) -> list[dict[str, Any]]:
        """A spec's manifests as they are on disk now. A broken file gives an error, not the last good ones."""
        if not (source := self._source_of.get(name)):
            raise InputError(f"{name} has no manifests. Give it some, or start kdtui with -f.")
        source.refresh()
        if source.problem or not source.manifests:
            raise InputError(source.problem)
        return source.manifests.documents

    def record_applied(self, name: str, refs: Sequence[Ref]) -> None:
        self._applied[name] = tuple(Watch(uid=ref.uid, namespace=ref.namespace) for ref in refs if ref.namespace)
        self._resolve()

    def move(self, context: str | None, namespace: str | None) -> None:
        self.context, self.namespace = context, namespace
        self._applied.clear()
        self._resolve()

    def saved(self, name: str) -> Spec | None:
        """As it is written in its file."""
        spec = self._written.get(name)
        return (
            self.store.specs.get(name) if spec and spec not in self._targets and name in self._saved_names() else None
        )

    def savable(self, running: Spec) -> Spec:
        """An automatic spec, or one from the command line, as it would be written."""
        spec = replace(running, objects=(), flaw="", automatic=False)
        if "-" in spec.manifests:  # Standard input will not be there next time.
            return replace(spec, manifests=(), watches=tuple(it for it in running.objects if it.kind))
        return self._rebased(spec, Path())

    def copied(self, spec: Spec, original: str) -> Spec:
        """A copy may be saved in another file than its original, and its manifests are relative to that."""
        return self._rebased(spec, self.store.home_of(original).path.parent) if self.saved(original) else spec

    def _rebased(self, spec: Spec, origin: Path) -> Spec:
        folder = self.store.home_of(None).path.parent
        paths = (path.absolute() for path in self._inputs(spec, origin) if isinstance(path, Path))
        return replace(
            spec, manifests=tuple(str(it.relative_to(folder) if it.is_relative_to(folder) else it) for it in paths)
        )

    def previewed(self, spec: Spec, name: str | None) -> Spec:
        """An unsaved spec as it would run, were it saved in place of `name`."""
        source = Source(self._inputs(spec, self.store.home_of(name).path.parent))
        if spec.manifests:
            source = self._sources.get(tuple(source.inputs), source)
            source.refresh()
        return self._placed(replace(spec, disabled=False), source if spec.manifests else None)

    def save(self, name: str | None, before: Spec | None, after: Spec | None) -> None:
        """Replace the running spec `name`, whose saved form is `before`. Any of the three may be None."""
        if writes := bool(before or after):
            self.store.save(before, after)
        self._history.append((self._targets, writes))
        own = self._written.get(name or "")
        replaced = [(after and after.name) if target in (name, own) else target for target in self._targets]
        self._targets = list(dict.fromkeys(filter(None, [*replaced, after and after.name])))
        self._resolve()

    def undo(self) -> None:
        if not self._history:
            raise InputError("There is nothing to undo.")
        if self._history[-1][1]:
            self.store.undo()
        self._targets = self._history.pop()[0]
        self._resolve()

    def save_theme(self, name: str) -> None:
        self.store.save_theme(name)
        self._resolve()

    def reload(self) -> None:
        self._seen = self._fingerprint()
        self.store.reload()
        self.themes, self._theme_problems = load_themes(self._themes_folder)
        self._resolve()

    async def follow_files(self) -> None:
        """A change is taken up once two looks agree, so that a file is never read half-written."""
        latest = self._seen
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            earlier, latest = latest, self._fingerprint()
            if earlier == latest != self._seen:
                self.reload()

    @property
    def _themes_folder(self) -> Path:
        return self.store.settings.path.parent / "themes"

    def _fingerprint(self) -> Fingerprint:
        manifests = (path for source in self._sources.values() for path in source.paths)
        return fingerprint([*(file.path for file in self.store.files), self._themes_folder, *manifests])

    def _saved_names(self) -> list[str]:
        def in_view(spec: Spec) -> bool:
            in_context = not self.context or spec.context in (None, self.context)
            in_namespace = self.namespace in (None, ALL_NAMESPACES) or spec.namespace in (None, self.namespace)
            return self.surveys and in_context and in_namespace and self._admits(spec)

        return [name for name, spec in self.store.specs.items() if name in self._targets or in_view(spec)]

    def _resolve(self) -> None:
        known, self._sources = self._sources, {}
        self._written, self._source_of, self.specs, uses = {}, {}, [], Counter[str]()
        saved = self.store.specs
        chosen = [
            *((saved[name], self.store.home_of(name).path.parent) for name in self._saved_names()),
            *((target, Path()) for target in self._targets if isinstance(target, Spec)),
        ]
        for written, folder in chosen:
            source = None
            if written.manifests and not written.disabled:
                inputs = self._inputs(written, folder)
                source = self._sources.setdefault(inputs, known.get(inputs) or Source(inputs))
                source.refresh()
            for spec in self._expanded(written, source):
                uses[spec.name] += 1
                name = spec.name if uses[spec.name] == 1 else f"{spec.name} ({uses[spec.name]})"
                self._written[name] = written
                self._source_of |= {name: source} if source and spec.manifests else {}
                self.specs.append(replace(spec, name=name))
        for listener in self._listeners:
            listener()

    def _expanded(self, spec: Spec, source: Source | None) -> Iterator[Spec]:
        manifests = source.manifests if source else None
        if not manifests or manifests.documents or spec.watches or spec.selectors or spec.patterns:
            yield self._placed(spec, source)
        yield from (self._placed(discovery, None) for discovery in (manifests.discoveries if manifests else ()))

    def _placed(self, spec: Spec, source: Source | None) -> Spec:
        # -A widens what is typed with it. A saved spec was written for its own namespace.
        stays = self.namespace == ALL_NAMESPACES and spec not in self._targets
        spec = replace(
            spec, context=spec.context or self.context, namespace=spec.namespace or (None if stays else self.namespace)
        )
        if source and source.manifests:
            return replace(spec, objects=source.manifests.watches + self._applied.get(spec.name, ()))
        return replace(spec, flaw=source.problem) if source else spec

    def _inputs(self, spec: Spec, folder: Path) -> tuple[Path | bytes, ...]:
        return tuple(self._stdin if path == "-" else folder / os.path.expanduser(path) for path in spec.manifests)  # noqa: PTH111
