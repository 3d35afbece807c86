"""Discovery specs: which pods matter, and what to do with them."""

import re
from datetime import datetime, timedelta
from typing import Self

from msgspec import Struct, field

from kdtui.model.errors import InputError
from kdtui.model.forward import Forward
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import BUILT_IN, find_kind, group_of
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.text import has_controls

ALL_NAMESPACES = "*"

_NAMESPACE = re.compile(r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?")
_RELEASE = re.compile(r"[a-z0-9][a-z0-9.-]{0,52}")
_TARGET = re.compile(r"([A-Za-z][\w.-]*)/([^/%]+)", re.ASCII)
_HOOK_KEYS = ("helm.sh/hook", "argocd.argoproj.io/hook")
# A deploy makes the hooks of these moments. All others, such as tests, belong to some other occasion.
_DEPLOY_HOOKS = frozenset(
    {"pre-install", "post-install", "pre-upgrade", "post-upgrade", "crd-install", "presync", "sync", "postsync"}
)


class Target(Struct, frozen=True, kw_only=True):
    """An object and all that it owns. A UID pins one object; a name follows a re-created one."""

    kind: str = ""  # Any name that kubectl accepts.
    name: str = ""
    uid: str = ""
    namespace: str | None = None  # None: the spec's.
    api_version: str = ""  # Given by a manifest, whose `kind` is then exact.
    hooks: tuple[str, ...] = ()  # When its manifest is a hook: the moments at which Helm or Argo CD makes it.
    runs_pods: bool = False  # By its manifest.

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _TARGET.fullmatch(text)
        if not found or not _is_object_name(found[2]):
            raise InputError(f'"{text}" is not a KIND/NAME. Write it like deploy/web.')
        return cls(kind=found[1], name=found[2])

    @classmethod
    def of(cls, kind: str, group: str, name: str) -> Self:
        """As a user would write it."""
        is_built_in = find_kind(f"{kind}.{group}", BUILT_IN)
        return cls(kind=kind.lower() if is_built_in else f"{kind.lower()}.{group}", name=name)

    @property
    def kind_word(self) -> str:
        return f"{self.kind}.{group_of(self.api_version)}" if self.api_version else self.kind

    def __str__(self) -> str:
        if self.kind and self.name:
            return f"{self.kind}/{self.name}"
        return self.name or self.uid


def _is_object_name(name: str) -> bool:
    """RBAC's names may be any segment of a path, spaces included. A space at either end is taken for a slip."""
    has_stray_space = name != name.strip(" ")
    return name not in (".", "..") and not has_stray_space and not has_controls(name)


class LogRules(Struct, frozen=True, kw_only=True):
    since: timedelta | datetime | None = None
    only: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()

    def admits(self, container: str) -> bool:
        return container in self.only if self.only else container not in self.ignore


class Spec(Struct, frozen=True, kw_only=True):
    """A pod is listed if a target owns it, a selector matches its labels, or a pattern its name."""

    name: str
    context: str | None = None  # None: the current one.
    namespace: str | None = None  # None: the context's.
    targets: tuple[Target, ...] = ()
    selectors: tuple[Selector, ...] = ()
    patterns: tuple[re.Pattern[str], ...] = ()
    manifests: tuple[str, ...] = ()  # Paths, as written.
    release: str = ""  # A Helm release, whose objects are targets for as long as they belong to it.
    selectors_only: bool = False  # Targets and manifests show their objects, but bring in no pods.
    logs: LogRules = field(default_factory=LogRules)
    forwards: tuple[Forward, ...] = ()
    disabled: bool = False

    # These are never saved.
    word: str = ""  # From the command line: a workload or pod of this name, or else a pattern of pods' names.
    copy_of: str = ""  # The name of the spec that was asked for in several namespaces, of which this has one.
    objects: tuple[Target, ...] = ()  # What the manifests hold, and what applying them made.
    flaw: str = ""  # Why the manifests have never loaded.
    automatic: bool = False
    loading: bool = False  # Its manifests have not been read yet.
    private_id: int = 0  # Not 0 for a spec that only its holder sees, such as a form's draft.

    @property
    def is_an_application(self) -> bool:
        """Its objects come from manifests or a release, so nobody has named or ordered its workloads."""
        return bool(self.objects or self.release)


class AutoSpecs(Struct, frozen=True):
    """Asks for an automatic spec for each top-level workload that no other spec covers."""

    context: str | None = None
    namespace: str | None = None
    more_namespaces: tuple[str, ...] = ()


def check_namespace(name: str) -> str:
    if not _NAMESPACE.fullmatch(name):
        raise InputError(f'"{name}" is not a namespace: use lower-case letters, digits and dashes.')
    return name


def check_release(name: str) -> str:
    if not _RELEASE.fullmatch(name):
        raise InputError(
            f'"{name}" is not the name of a Helm release: use lower-case letters, digits, dots and dashes.'
        )
    return name


class Declared:
    """What a spec's manifests say of the objects in its tree."""

    def __init__(self, spec: Spec) -> None:
        self._targets = {
            (group_of(target.api_version), target.kind, target.name, target.namespace): target
            for target in spec.objects
        }

    def of(self, ref: Ref) -> Target | None:
        key = (ref.group, ref.kind, ref.name)
        return self._targets.get((*key, ref.namespace)) or self._targets.get((*key, None))


def hooks_of(manifest: Document) -> tuple[str, ...]:
    """The moments at which Helm or Argo CD makes it."""
    annotations = manifest["metadata"].get("annotations")
    moments = [str(annotations.get(key) or "") for key in _HOOK_KEYS] if isinstance(annotations, dict) else []
    return tuple(",".join(moments).replace(",", " ").split())


def is_no_part_of_a_deploy(target: Target) -> bool:
    return bool(target.hooks) and _DEPLOY_HOOKS.isdisjoint(map(str.lower, target.hooks))
