"""The specs of this run: the command line's targets or the saved ones, with their manifests read."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from kdtui.config.manifests.sources import Fingerprint, Source, Sources, fingerprint, located, name_for, until_changed
from kdtui.config.saved.file import ConfigFile
from kdtui.config.saved.store import ConfigStore
from kdtui.model.errors import InputError
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.operations.applied import Manifest
from kdtui.model.patterns import parse_pattern
from kdtui.model.spec import ALL_NAMESPACES, AutoSpecs, Spec, Target
from kdtui.model.tree import SpecStatus

Choice = Spec | str
"""A spec made from the command line, or the name of a saved one."""


class _Origin(Struct, frozen=True):
    """Where a running spec comes from."""

    written: Spec
    source: Source | None


class _Edit(Struct, frozen=True):
    choices_before: list[Choice]
    wrote_a_file: bool


class Workspace:
    def __init__(
        self,
        store: ConfigStore,
        choices: Sequence[Choice] = (),
        *,
        context: str | None = None,
        namespace: str | None = None,
        more_namespaces: Sequence[str] = (),
        stdin: bytes = b"",
        kustomizations: Sequence[str] = (),
        readonly: str = "",
        admits: Callable[[Spec], bool] = lambda spec: True,
        changed: Callable[[], None] = lambda: None,
    ) -> None:
        """`context` and `namespace` narrow the saved specs, and fill in what a spec leaves out. For a saved spec among
        the `choices`, they take the place of its own.

        `readonly` names the flag that turns off every change."""
        self.store = store
        self.context = context
        self.namespace = namespace
        self.more_namespaces = tuple(more_namespaces)
        self.specs: list[Spec] = []
        self._readonly = readonly
        self._admits = admits
        self._changed = changed
        self._shows_everything = not choices
        self._choices = list(choices)  # Those saved in this run join them.
        named = {choice for choice in choices if isinstance(choice, str)}
        self._sent_to_context = named if context else set()
        self._sent_to_namespace = named if namespace else set()
        self._edits: list[_Edit] = []
        self._sources = Sources(stdin, kustomizations)
        self._config_read_as = fingerprint(store.paths)
        self._applied: dict[str, tuple[Target, ...]] = {}
        self._origins: dict[str, _Origin] = {}
        self._resolve()  # Finds out which manifests there are.
        self._sources.read_blocking()
        self._choices = [self._named_after_content(choice) for choice in self._choices]
        self._resolve()

    @property
    def auto_specs(self) -> AutoSpecs | None:
        return AutoSpecs(self.context, self.namespace, self.more_namespaces) if self._shows_everything else None

    @property
    def out_of_view(self) -> list[Spec]:
        """The enabled saved specs that are not running, such as those of another context."""
        return [spec for name, spec in self.store.specs.items() if name not in self._origins and not spec.disabled]

    @property
    def problems(self) -> list[str]:
        """What is broken on disk. The last good state goes on running."""
        return [*self.store.problems, *self._sources.problems]

    @property
    def notices(self) -> list[str]:
        of_config = (notice for file in self.store.files for notice in file.notices)
        return [*of_config, *self.store.passed_over, *self._sources.notices]

    def show_instead(
        self, choices: Sequence[Choice], context: str, namespaces: Sequence[str], *, automatic: bool
    ) -> None:
        """For a replay, which goes where its recording went."""
        self.context = context
        self.namespace, *more = namespaces
        self.more_namespaces = tuple(more)
        self._shows_everything = automatic or not choices
        self._choices = [self._named_after_content(choice) for choice in choices]
        self._update()

    def why_readonly(self, context: str) -> str:
        """Empty if that context may be changed."""
        if self._readonly:
            return f"Changes and shells are turned off by {self._readonly}."
        return next(filter(None, (rule.why_readonly(context) for rule in self.store.readonly_rules)), "")

    def check_namespaces(self) -> None:
        """`-n staging` must not lead to a verdict on production. A chart may still put a Role or the like elsewhere."""
        if self._shows_everything or self.namespace in (None, ALL_NAMESPACES):
            return
        for spec in self.specs:
            targets = [*spec.targets, *spec.objects]
            elsewhere = [target for target in targets if target.namespace not in (None, *self._namespaces)]
            decisive = [target for target in elsewhere if target.runs_pods or target in spec.targets]
            if strays := decisive or (elsewhere if len(elsewhere) == len(targets) else []):
                flagged = ",".join(filter(None, self._namespaces))
                raise InputError(
                    f"{spec.copy_of or spec.name} has {strays[0]} in namespace {strays[0].namespace}, "
                    f"but -n says {flagged}. Correct one of the two, or leave -n out."
                )

    def check_writable(self, context: str) -> None:
        """For saying so before a question is asked. The engine's guard is what enforces it."""
        if why := self.why_readonly(context):
            raise InputError(why)

    async def manifests(self, name: str, *, is_launch: bool = False) -> list[Manifest]:
        """A spec's manifests as they are on disk now. A broken file gives an error, not the last good ones."""
        origin = self._origins.get(name)
        if not (origin and origin.source):
            raise InputError(f"{name} has no manifests. Give it some, or start kdtui with -f.")
        source = await asyncio.to_thread(origin.source.refreshed, renders_again=not is_launch)
        if source.problem or not source.manifests:
            raise InputError(source.problem)
        return source.manifests.objects

    def add(self, spec: Spec) -> None:
        """For this run only."""
        self._choices = [*self._choices, spec]
        self._update()

    def record_applied(self, name: str, refs: Sequence[Ref]) -> None:
        self._applied[name] = tuple(Target(uid=ref.uid, namespace=ref.namespace) for ref in refs if ref.namespace)
        self._update()

    def move(self, context: str | None, namespace: str | None, more_namespaces: Sequence[str] = ()) -> None:
        self.context = context
        self.namespace = namespace
        self.more_namespaces = tuple(more_namespaces)
        self._applied.clear()
        self._update()

    def saved(self, name: str) -> Spec | None:
        """As it is written in its file."""
        origin = self._origins.get(name)
        is_saved = origin and origin.written not in self._choices and name in self._saved_names()
        return self.store.specs[name] if is_saved else None

    def savable(self, status: SpecStatus) -> Spec:
        """An automatic spec, or one from the command line, as it would be written."""
        running = status.spec
        spec = replace(running, word="", copy_of="", objects=(), flaw="", automatic=False, loading=False)
        if status.word_is_a_name:
            named = (Target(kind=root.ref.kind.lower(), name=root.ref.name) for root in status.roots)
            return replace(spec, targets=tuple(dict.fromkeys(named)))
        if running.word:
            return replace(spec, patterns=(parse_pattern(running.word),))
        if any(map(self._sources.is_only_for_this_run, spec.manifests)):
            return replace(spec, manifests=(), targets=tuple(target for target in running.objects if target.kind))
        return rebased(spec, Path(), self._folder_of(None))

    def copied(self, spec: Spec, original: str) -> Spec:
        """A copy may be saved in another file than its original, and its manifests are relative to that."""
        return rebased(spec, self._folder_of(original), self._folder_of(None)) if self.saved(original) else spec

    async def read_draft(self, manifests: Sequence[str], home: ConfigFile) -> Source:
        """The manifests of an unsaved spec, were it saved in that file."""
        return await asyncio.to_thread(self._sources.get(manifests, home.path.parent).refreshed)

    def previewed(self, draft: Spec, source: Source | None) -> Spec:
        """An unsaved spec as it would run."""
        return self._placed(replace(draft, disabled=False), source)

    def save(self, name: str | None, before: Spec | None, after: Spec | None, home: ConfigFile | None = None) -> None:
        """Replaces the running spec `name`, whose saved form is `before`. Any of the three may be None."""
        writes = bool(before or after)
        if writes:
            self.store.save(before, after, home)
        self._edits.append(_Edit(self._choices, writes))
        origin = self._origins.get(name or "")
        predecessors = [name, origin.written] if origin else [name]
        successor = after.name if after else None
        for sent in (self._sent_to_context, self._sent_to_namespace):
            if successor and name in sent:
                sent.add(successor)
        choices = [successor if choice in predecessors else choice for choice in self._choices]
        self._choices = list(dict.fromkeys(filter(None, [*choices, successor])))
        self._update()

    def undo(self) -> None:
        if not self._edits:
            raise InputError("There is nothing to undo.")
        if self._edits[-1].wrote_a_file:
            self.store.undo()
        self._choices = self._edits.pop().choices_before
        self._update()

    def save_theme(self, name: str) -> None:
        self.store.save_theme(name)
        self._update()

    def reload_config(self) -> None:
        self._config_read_as = fingerprint(self.store.paths)
        self.store.reload()
        self._update()

    async def follow_files(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for follow in (self._follow_config, self._follow_manifests, self._read_new_manifests):
                tasks.create_task(follow())

    async def _follow_config(self) -> None:
        async def news() -> Fingerprint | None:
            now = fingerprint(self.store.paths)
            return now if now != self._config_read_as else None

        while True:
            await until_changed(news)
            self.reload_config()

    async def _follow_manifests(self) -> None:
        while True:
            await until_changed(self._sources.changes)
            await self._sources.read()
            self._update()

    async def _read_new_manifests(self) -> None:
        while True:
            await self._sources.has_unread.wait()
            await self._sources.read()
            self._update()

    def _named_after_content(self, choice: Choice) -> Choice:
        if not isinstance(choice, Spec) or choice.manifests != ("-",):
            return choice
        piped = self._sources.get(choice.manifests, Path()).manifests
        return replace(choice, name=name_for(piped.documents)) if piped and piped.objects else choice

    def _folder_of(self, name: str | None) -> Path:
        return self.store.home_of(name).path.parent

    def _saved_names(self) -> list[str]:
        return [name for name, spec in self.store.specs.items() if name in self._choices or self._is_in_view(spec)]

    def _is_in_view(self, saved: Spec) -> bool:
        in_context = not self.context or saved.context in (None, self.context)
        in_namespace = self.namespace in (None, ALL_NAMESPACES) or saved.namespace in (None, *self._namespaces)
        return self._shows_everything and in_context and in_namespace and self._admits(saved)

    def _update(self) -> None:
        self._resolve()
        self._changed()

    def _resolve(self) -> None:
        """Reads no file. A spec whose manifests have not been read yet is `loading` until they are."""
        saved = self.store.specs
        chosen = [(saved[name], self._folder_of(name)) for name in self._saved_names()]
        chosen += [(choice, Path()) for choice in self._choices if isinstance(choice, Spec)]
        uses = Counter[str]()
        sources = []
        self._origins = {}
        self.specs = []
        for written, folder in chosen:
            source = None
            if written.manifests and not written.disabled:
                source = self._sources.get(written.manifests, folder)
                sources.append(source)
            for copy in self._in_each_namespace(self._where_it_was_sent(written)):
                for spec in self._expanded(copy, source):
                    uses[spec.name] += 1
                    name = spec.name if uses[spec.name] == 1 else f"{spec.name} ({uses[spec.name]})"
                    self._origins[name] = _Origin(written, source if spec.manifests else None)
                    self.specs.append(replace(spec, name=name))
        self._sources.keep(sources)

    @property
    def _namespaces(self) -> list[str | None]:
        return [self.namespace, *self.more_namespaces]

    def _where_it_was_sent(self, saved: Spec) -> Spec:
        """A flag on the command line wins over a file."""
        if saved in self._choices:
            return saved
        if saved.name in self._sent_to_context:
            saved = replace(saved, context=self.context)
        if saved.name not in self._sent_to_namespace:
            return saved
        return replace(saved, namespace=ALL_NAMESPACES if self.namespace == ALL_NAMESPACES else None)

    def _in_each_namespace(self, spec: Spec) -> list[Spec]:
        """Several namespaces widen what is typed with them. Only the first copy forwards, as a port is bound once."""
        is_typed = spec in self._choices or spec.name in self._choices
        if not (self.more_namespaces and is_typed) or spec.namespace:
            return [spec]
        return [
            replace(
                spec,
                name=f"{name}/{spec.name}",
                copy_of=spec.name,
                namespace=name,
                forwards=() if index else spec.forwards,
            )
            for index, name in enumerate(self._namespaces)
        ]

    def _expanded(self, spec: Spec, source: Source | None) -> list[Spec]:
        """Each of Tilt's objects is a spec of its own. If there is nothing else, they take the spec's place."""
        if not (source and source.manifests):
            return [self._placed(spec, source)]
        of_tilt = [self._placed(discovery, None) for discovery in source.manifests.discoveries]
        has_own_content = source.manifests.objects or spec.targets or spec.selectors or spec.patterns or spec.release
        return [self._placed(spec, source), *of_tilt] if has_own_content else of_tilt

    def _placed(self, spec: Spec, source: Source | None) -> Spec:
        # -A widens what is typed with it. A saved spec was written for its own namespace.
        ignores_the_flag = self.namespace == ALL_NAMESPACES and spec not in self._choices
        namespace = spec.namespace or (None if ignores_the_flag else self.namespace)
        spec = replace(spec, context=spec.context or self.context, namespace=namespace)
        if source is None:
            return spec
        if source.manifests:
            return replace(spec, objects=source.manifests.targets + self._applied.get(spec.name, ()))
        return replace(spec, flaw=source.problem, loading=source.read_as is None)


def rebased(spec: Spec, origin: Path, folder: Path) -> Spec:
    """The spec's manifests are relative to `origin`. Makes them relative to `folder`, or absolute if outside it."""
    paths = (Path(os.path.normpath(located(path, origin).absolute())) for path in spec.manifests)
    relative = (path.relative_to(folder) if path.is_relative_to(folder) else path for path in paths)
    return replace(spec, manifests=tuple(map(str, relative)))
