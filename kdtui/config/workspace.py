"""The specs of this run: the command line's targets or the saved ones, with their manifests read."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from kdtui.config.manifests.polling import Poller
from kdtui.config.manifests.sources import Source, Sources, located
from kdtui.config.saved.store import ConfigStore
from kdtui.model.errors import InputError
from kdtui.model.objects import Document, Ref
from kdtui.model.spec import ALL_NAMESPACES, AutoSpecs, Spec, Target

Choice = Spec | str
"""A spec made from the command line, or the name of a saved one."""


class _Origin(Struct, frozen=True):
    """Where a running spec comes from."""

    written: Spec
    source: Source | None


class Workspace:
    def __init__(
        self,
        store: ConfigStore,
        choices: Sequence[Choice] = (),
        *,
        context: str | None = None,
        namespace: str | None = None,
        stdin: bytes = b"",
        readonly: bool = False,
        admits: Callable[[Spec], bool] = lambda spec: True,
    ) -> None:
        """`context` and `namespace` narrow the saved specs, and fill in what a spec leaves out."""
        self.store, self.context, self.namespace = store, context, namespace
        self._readonly, self._admits = readonly, admits
        self.wants_auto_specs = not choices
        self._choices = list(choices)  # Those saved in this run join them.
        self._history: list[tuple[list[Choice], bool]] = []  # The targets before each edit, and whether it wrote.
        self._sources = Sources(stdin)
        self._poller = Poller(lambda: [*store.paths, *self._sources.paths])
        self._applied: dict[str, tuple[Target, ...]] = {}
        self._origins: dict[str, _Origin] = {}
        self._listeners: list[Callable[[], None]] = []
        self.specs: list[Spec] = []
        self._resolve()

    @property
    def auto_specs(self) -> AutoSpecs | None:
        return AutoSpecs(self.context, self.namespace) if self.wants_auto_specs else None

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
        return [*self.store.problems, *self._sources.problems]

    @property
    def notices(self) -> list[str]:
        return [*(notice for file in self.store.files for notice in file.notices), *self._sources.notices]

    def subscribe(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    def documents(self, name: str) -> list[Document]:
        """A spec's manifests as they are on disk now. A broken file gives an error, not the last good ones."""
        if not ((origin := self._origins.get(name)) and (source := origin.source)):
            raise InputError(f"{name} has no manifests. Give it some, or start kdtui with -f.")
        source.refresh()
        if source.problem or not source.manifests:
            raise InputError(source.problem)
        return source.manifests.documents

    def add(self, spec: Spec) -> None:
        """For this run only."""
        self._choices = [*self._choices, spec]
        self._resolve()

    def record_applied(self, name: str, refs: Sequence[Ref]) -> None:
        self._applied[name] = tuple(Target(uid=ref.uid, namespace=ref.namespace) for ref in refs if ref.namespace)
        self._resolve()

    def move(self, context: str | None, namespace: str | None) -> None:
        self.context, self.namespace = context, namespace
        self._applied.clear()
        self._resolve()

    def saved(self, name: str) -> Spec | None:
        """As it is written in its file."""
        origin = self._origins.get(name)
        is_saved = origin and origin.written not in self._choices and name in self._saved_names()
        return self.store.specs[name] if is_saved else None

    def savable(self, running: Spec) -> Spec:
        """An automatic spec, or one from the command line, as it would be written."""
        spec = replace(running, objects=(), flaw="", automatic=False)
        if "-" in spec.manifests:  # Standard input will not be there next time.
            return replace(spec, manifests=(), targets=tuple(it for it in running.objects if it.kind))
        return self._rebased(spec, Path())

    def copied(self, spec: Spec, original: str) -> Spec:
        """A copy may be saved in another file than its original, and its manifests are relative to that."""
        return self._rebased(spec, self._folder_of(original)) if self.saved(original) else spec

    def previewed(self, spec: Spec, name: str | None) -> Spec:
        """An unsaved spec as it would run, were it saved in place of `name`."""
        source = self._sources.open(spec.manifests, self._folder_of(name)) if spec.manifests else None
        return self._placed(replace(spec, disabled=False), source)

    def save(self, name: str | None, before: Spec | None, after: Spec | None) -> None:
        """Replace the running spec `name`, whose saved form is `before`. Any of the three may be None."""
        if writes := bool(before or after):
            self.store.save(before, after)
        self._history.append((self._choices, writes))
        origin, successor = self._origins.get(name or ""), after.name if after else None
        old = [name, origin.written] if origin else [name]
        replaced = [successor if choice in old else choice for choice in self._choices]
        self._choices = list(dict.fromkeys(filter(None, [*replaced, successor])))
        self._resolve()

    def undo(self) -> None:
        if not self._history:
            raise InputError("There is nothing to undo.")
        if self._history[-1][1]:
            self.store.undo()
        self._choices = self._history.pop()[0]
        self._resolve()

    def save_theme(self, name: str) -> None:
        self.store.save_theme(name)
        self._resolve()

    def reload(self) -> None:
        self._poller.take_as_read()
        self.store.reload()
        self._resolve()

    async def follow_files(self) -> None:
        while True:
            await self._poller.changed()
            self.reload()

    def _folder_of(self, name: str | None) -> Path:
        return self.store.home_of(name).path.parent

    def _rebased(self, spec: Spec, origin: Path) -> Spec:
        """With its manifests relative to the file that new specs go to."""
        folder, paths = self._folder_of(None), (located(path, origin).absolute() for path in spec.manifests)
        relative = (path.relative_to(folder) if path.is_relative_to(folder) else path for path in paths)
        return replace(spec, manifests=tuple(map(str, relative)))

    def _saved_names(self) -> list[str]:
        def in_view(spec: Spec) -> bool:
            in_context = not self.context or spec.context in (None, self.context)
            in_namespace = self.namespace in (None, ALL_NAMESPACES) or spec.namespace in (None, self.namespace)
            return self.wants_auto_specs and in_context and in_namespace and self._admits(spec)

        return [name for name, spec in self.store.specs.items() if name in self._choices or in_view(spec)]

    def _resolve(self) -> None:
        saved, uses, sources = self.store.specs, Counter[str](), []
        chosen = [
            *((saved[name], self._folder_of(name)) for name in self._saved_names()),
            *((choice, Path()) for choice in self._choices if isinstance(choice, Spec)),
        ]
        self._origins, self.specs = {}, []
        for written, folder in chosen:
            source = None
            if written.manifests and not written.disabled:
                sources.append(source := self._sources.open(written.manifests, folder))
            for spec in self._expanded(written, source):
                uses[spec.name] += 1
                name = spec.name if uses[spec.name] == 1 else f"{spec.name} ({uses[spec.name]})"
                self._origins[name] = _Origin(written, source if spec.manifests else None)
                self.specs.append(replace(spec, name=name))
        self._sources.keep(sources)
        for listener in self._listeners:
            listener()

    def _expanded(self, spec: Spec, source: Source | None) -> Iterator[Spec]:
        manifests = source.manifests if source else None
        if not manifests or manifests.documents or spec.targets or spec.selectors or spec.patterns:
            yield self._placed(spec, source)
        yield from (self._placed(discovery, None) for discovery in (manifests.discoveries if manifests else ()))

    def _placed(self, spec: Spec, source: Source | None) -> Spec:
        # -A widens what is typed with it. A saved spec was written for its own namespace.
        stays = self.namespace == ALL_NAMESPACES and spec not in self._choices
        namespace = spec.namespace or (None if stays else self.namespace)
        spec = replace(spec, context=spec.context or self.context, namespace=namespace)
        if source and source.manifests:
            return replace(spec, objects=source.manifests.targets + self._applied.get(spec.name, ()))
        return replace(spec, flaw=source.problem) if source else spec
