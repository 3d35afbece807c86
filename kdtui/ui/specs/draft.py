"""A spec as the lines of a form, and one edit of it, from those lines to the saved file. It has no widgets.

The lines are checked by the same code that reads a config.
"""

import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from kdtui.config.manifests.sources import Source
from kdtui.config.parsing.fields import Field, Mistakes
from kdtui.config.saved.file import ConfigFile
from kdtui.config.spec_fields import fields_of, read_spec
from kdtui.config.workspace import rebased
from kdtui.model.errors import InputError
from kdtui.model.kubernetes.objects import Place
from kdtui.model.spec import Spec
from kdtui.session.options import Mode
from kdtui.session.session import Session

_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
# A target, or else a quote that is never closed. Spaces and commas part targets, except in quotes.
_TARGET_WORD = re.compile(rf"""(?:{_QUOTED}|[^\s,"'])+|["']""")
_BEFORE_NAMESPACE = re.compile(rf"(?:{_QUOTED}|[^@])*")
_NEEDS_QUOTES = re.compile(r"""[\s,@"']""")


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _selectors(text: str) -> list[str]:
    return [part.strip() for part in text.split(";") if part.strip()]


def quoted_name(name: str) -> str:
    if not _NEEDS_QUOTES.search(name):
        return name
    return shlex.quote(name) if '"' in name else f'"{name}"'


def _unquoted(word: str) -> str:
    return re.sub(_QUOTED, lambda found: found[0][1:-1], word)


def _target_word(target: str | dict[str, str]) -> str:
    if isinstance(target, str):
        kind, _, name = target.partition("/")
        return f"{kind}/{quoted_name(name)}"
    if "uid" in target:
        word = f"uid:{quoted_name(target['uid'])}"
    else:
        word = "/".join(quoted_name(target[key]) for key in ("kind", "name") if key in target)
    return f"{word}@{target['namespace']}" if "namespace" in target else word


def _read_targets(text: str) -> list[Any]:
    words = _TARGET_WORD.findall(text)
    if '"' in words or "'" in words:
        raise ValueError("No closing quotation")  # As shlex says for the Manifests line.
    return [_target_value(word) for word in words]


def _target_value(word: str) -> str | dict[str, str | None]:
    """The first `@` outside quotes starts the namespace."""
    found = _BEFORE_NAMESPACE.match(word)
    assert found  # The pattern also matches nothing at all.
    subject = _unquoted(found[0])
    namespace = _unquoted(word[found.end() + 1 :])
    if subject.startswith("uid:"):
        return {"uid": subject.removeprefix("uid:"), "namespace": namespace or None}
    if not namespace:
        return _unquoted(word)
    kind, _, name = subject.partition("/")
    return {"kind": kind, "name": name, "namespace": namespace}


class Line(Struct, frozen=True):
    path: str  # In a spec's config form.
    label: str
    help: str
    write: Callable[[Any], str] = str
    read: Callable[[str], Any] = str.strip


LINES = (
    Line("name", "Name", "Its name in the list of specs."),
    Line(
        "watches",
        "Workloads",
        "KIND/NAME, such as deploy/web svc/api. Add @NAMESPACE for another one.",
        lambda targets: " ".join(map(_target_word, targets)),
        _read_targets,
    ),
    Line(
        "selectors", "Label selectors", "Such as app=web,tier in (a,b). Put ; between selectors.", "; ".join, _selectors
    ),
    Line("match", "Pod names", "Regular expressions, with spaces between.", " ".join, str.split),
    Line("manifests", "Manifests", "Files or folders, relative to the config file.", shlex.join, shlex.split),
    Line("namespace", "Namespace", "Empty: the context's. * is all of them."),
    Line("context", "Context", "Empty: whichever is current, which suits a file shared with a team."),
    Line("forwards", "Forwards", "LOCAL:REMOTE, such as 8080:http 5432.", " ".join, _words),
    Line("logs.since", "Logs since", "Such as 1h. Empty: no limit."),
    Line("logs.onlyContainers", "Only containers", "Show logs of these containers only.", " ".join, _words),
    Line(
        "logs.ignoreContainers",
        "Ignore containers",
        "Show no logs of these containers, such as istio-proxy.",
        " ".join,
        _words,
    ),
    Line("strategy", "Find pods by", "Empty: their owners, and the selectors. selectors-only: the selectors alone."),
    Line("release", "Helm release", "Also the objects that Helm has made for the release of this name."),
)


class Draft:
    def __init__(self, spec: Spec, *, may_expose: bool) -> None:
        self._spec = spec
        self.may_expose = may_expose
        fields = fields_of(spec)
        self.opening: dict[str, str] = {}  # The text that each line starts with.
        for line in LINES:
            mapping, key = _place_of(line, fields)
            self.opening[line.path] = line.write(mapping[key]) if mapping.get(key) else ""

    def read(self, texts: dict[str, str]) -> tuple[Spec, dict[str, str]]:
        """As much of a spec as the texts make, and the first mistake in each line."""
        fields: dict[str, Any] = {"logs": {}, **fields_of(self._spec)}
        problems = {}
        for line in LINES:
            text = texts[line.path]
            if text == self.opening[line.path]:
                continue  # A line that was not touched keeps its value, even one that text cannot express.
            mapping, key = _place_of(line, fields)
            try:
                mapping[key] = line.read(text) or None
            except ValueError as error:
                problems[line.path] = f"{error}."
        root = Field(fields, Mistakes(""))
        spec = read_spec(root, may_expose=self.may_expose)
        for _, mistake in root.mistakes.found:
            where, _, message = mistake.partition(": ")
            path = where.partition("[")[0]  # A mistake in `watches[2].name` belongs to the line `watches`.
            problems.setdefault(path, message)
        return spec, problems


def _place_of(line: Line, fields: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The mapping that holds the line's value, and its key there."""
    parent, _, key = line.path.rpartition(".")
    mapping = fields.get(parent, {}) if parent else fields
    return mapping, key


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
