"""One edit of a spec, from the form's texts to the saved file. It has no widgets."""

from collections.abc import Mapping

from msgspec.structs import replace

from kdtui.config.manifests.sources import Source
from kdtui.config.saved.file import ConfigFile
from kdtui.config.workspace import rebased
from kdtui.model.errors import InputError
from kdtui.model.kubernetes.objects import Place
from kdtui.model.spec import Spec
from kdtui.session.options import Mode
from kdtui.session.session import Session
from kdtui.ui.specs.draft import LINES, Draft


def context_to_save(session: Session, file: ConfigFile, context: str) -> str | None:
    """Context names differ from one person to the next, so a team's file gets none unless it needs one."""
    needs_context = bool(session.workspace.context) or session.mode is not Mode.REAL
    return None if file.is_project and not needs_context else context


class SpecEdit:
    def __init__(self, session: Session, spec: Spec, replaces: str | None) -> None:
        self._session = session
        self._workspace = session.workspace
        self._replaces = replaces
        self._on_disk = self._workspace.saved(replaces) if replaces else None
        self.file = self._workspace.store.home_of(self._on_disk.name if self._on_disk else None)
        self._draft = Draft(spec, may_expose=not self.file.is_project)
        self._read_paths: tuple[str, ...] = ()  # The manifests that were last read, which typing leaves alone.
        self._source: Source | None = None
        self.spec = spec
        self.place: Place | None = None  # None while the context is unknown.
        self.problems: dict[str, str] = {}  # By line.

    @property
    def opening_texts(self) -> Mapping[str, str]:
        return self._draft.opening

    @property
    def other_file(self) -> ConfigFile | None:
        """Where it could be saved instead. A spec that has a file stays there."""
        others = (file for file in self._workspace.store.files if file.path != self.file.path)
        return None if self._on_disk else next(others, None)

    @property
    def has_unread_manifests(self) -> bool:
        return self.spec.manifests != self._read_paths

    @property
    def previewed(self) -> Spec:
        return self._workspace.previewed(replace(self.spec, manifests=self._read_paths), self._source)

    def check(self, texts: dict[str, str]) -> None:
        """Reads no manifest, since a path may be half typed."""
        self.spec, self.problems = self._draft.read(texts)
        name = self.spec.name
        if name in self._workspace.store.specs and not (self._on_disk and self._on_disk.name == name):
            self.problems["name"] = f'There is already a spec named "{name}".'
        running = self.previewed
        if running.flaw and not self.has_unread_manifests:
            self.problems.setdefault("manifests", running.flaw)
        try:
            self.place = self._session.place(running.context, running.namespace)
        except InputError as error:
            self.place = None
            if texts["context"] != self.opening_texts["context"]:  # A teammate's context is no mistake.
                self.problems["context"] = str(error)

    def switch_file(self, texts: dict[str, str]) -> None:
        """Changes `texts` to mean the same in the other file."""
        before, after = self.file, self.other_file
        if not after:
            return
        spec = rebased(self._draft.read(texts)[0], before.path.parent, after.path.parent)
        current = self._session.place().context
        if spec.context == context_to_save(self._session, before, current):
            spec = replace(spec, context=context_to_save(self._session, after, current))
        moved = Draft(spec, may_expose=not after.is_project).opening
        texts |= {path: moved[path] for path in ("manifests", "context") if path not in self.problems}
        self.file = after
        self._draft.may_expose = not after.is_project
        self._read_paths = ()
        self._source = None

    async def read_manifests(self) -> None:
        paths = self.spec.manifests
        self._source = await self._workspace.read_draft(paths, self.file) if paths else None
        self._read_paths = paths

    def merge_outside_change(self, texts: dict[str, str]) -> str:
        """If someone else has changed the spec, puts their changes into `texts` and says so."""
        self._workspace.reload_config()
        now = self._workspace.saved(self._on_disk.name) if self._on_disk else None
        if now == self._on_disk:
            return ""
        self._on_disk = now
        if now is None:
            return "It has been deleted on disk meanwhile. Saving again brings it back."
        earlier = self.opening_texts
        self._draft = Draft(now, may_expose=not self.file.is_project)
        clashes = []
        for line in LINES:
            theirs = self.opening_texts[line.path]
            if texts[line.path] == earlier[line.path]:
                texts[line.path] = theirs
            elif theirs != earlier[line.path]:
                clashes.append(f'{line.label} is "{theirs}" there')
        merged = "It has been changed on disk meanwhile, and that is merged in here"
        return ". ".join([merged, *clashes, "Save again if this is right."])

    def save(self) -> None:
        self._workspace.save(self._replaces, self._on_disk, self.spec, self.file)
