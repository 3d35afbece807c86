"""What a spec has found: owner trees, and the pods at their leaves."""

from collections.abc import Iterator
from datetime import datetime
from enum import Enum, StrEnum, auto

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.kubernetes.columns import Columns
from kdtui.model.kubernetes.kstatus import Status
from kdtui.model.kubernetes.objects import Metadata, Object, Ref, Resource
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.spec import Spec
from kdtui.model.verdict import UNKNOWN, Difference, Health, Verdict


class Presence(Enum):
    WATCHED = auto()
    FETCHED = auto()  # Read once, because no watch shows it.
    DELETED = auto()
    PENDING = auto()  # Named, and still being looked up.
    MISSING = auto()
    UNREADABLE = auto()


class Entry(Struct, frozen=True, gc=False):
    """What is known about one object."""

    ref: Ref
    presence: Presence
    object: Object | None = None
    note: str = ""  # Why it is missing or unreadable.

    @property
    def metadata(self) -> Metadata:
        return self.object.metadata if self.object else Metadata()

    @property
    def resource(self) -> Resource:
        """Its spec and status, which are empty unless they are watched."""
        return self.object if isinstance(self.object, Resource) else Resource()

    @property
    def deleted(self) -> bool:
        return self.presence is Presence.DELETED


class Related(Struct, frozen=True, gc=False):
    """A neighbour: an object that a workload needs or is reached by, and does not own."""

    entry: Entry
    relation: str
    verdict: Verdict

    @property
    def is_broken(self) -> bool:
        return self.verdict.health is Health.FAILING


class TreeNode(Struct, frozen=True, gc=False):
    entry: Entry
    status: Status
    verdict: Verdict
    children: tuple["TreeNode", ...] = ()
    columns: Columns | None = None  # Pods only.
    old: bool = False  # A newer revision or run has taken its place.
    related: tuple[Related, ...] = ()  # Roots only.

    @property
    def ref(self) -> Ref:
        return self.entry.ref

    @property
    def pod(self) -> Pod | None:
        return self.entry.object if isinstance(self.entry.object, Pod) else None

    def walk(self) -> Iterator["TreeNode"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def with_change(self, change: Difference | None) -> "TreeNode":
        diagnosis = self.verdict.diagnosis and replace(self.verdict.diagnosis, change=change)
        return replace(self, verdict=replace(self.verdict, diagnosis=diagnosis))

    def with_change_of(self, other: "TreeNode") -> "TreeNode":
        """What changed in a workload is also the story of a pod or a Service that fails in the same way."""
        own, its = self.verdict.diagnosis, other.verdict.diagnosis
        return self.with_change(its.change) if own and its and its.change and own.code == its.code else self


class ListedPod(Struct, frozen=True, gc=False):
    """A pod as one spec lists it."""

    node: TreeNode
    owners: tuple[Ref, ...]  # All of them, nearest first.
    path: tuple[Ref, ...]  # Its parents in the spec's tree, root first.
    ancestor_uid: str  # Of the target that brought it in; empty for a selector's match.


class SpecState(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"
    DISABLED = "disabled"


class Problem(Struct, frozen=True):
    """Why a spec is waiting."""

    reason: str  # One word, for programs.
    message: str
    exit_code: int = 0  # 0 while there is only work left to do.


SYNCING = Problem("Syncing", "Loading…")


class SpecStatus(Struct, frozen=True, kw_only=True):
    spec: Spec
    context: str
    namespace: str
    state: SpecState
    problem: Problem | None = None
    started_at: datetime | None = None
    roots: tuple[TreeNode, ...] = ()
    word_is_a_name: bool = False  # Of an object. Else the spec's word is a pattern.
    pods: tuple[ListedPod, ...] = ()
    verdict: Verdict = UNKNOWN
    live: frozenset[str] = frozenset()  # UIDs of the pods that should be ready: finished and leaving ones are not.
    unready: frozenset[str] = frozenset()
    lacking: int = 0  # Replicas that have no pod.
    restarts: int = 0
    consulted: frozenset[Ref] = frozenset()  # The objects outside its trees on which its verdicts rest.
    only: Ref | None = None  # Set if this is the part of a spec's status that one of its workloads has.

    @property
    def expected(self) -> int:
        return len(self.live) + self.lacking

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def used_objects(self) -> Iterator[Ref]:
        yield from (node.ref for root in self.roots for node in root.walk())
        yield from (ref for listed in self.pods for ref in (listed.node.ref, *listed.owners))
        yield from self.consulted

    @property
    def named_roots(self) -> tuple[TreeNode, ...]:
        """A selector's roots are only the owners of what it matched."""
        spec = self.spec
        return self.roots if spec.targets or spec.objects or spec.release or self.word_is_a_name else ()

    @property
    def unapplied(self) -> tuple[TreeNode, ...]:
        """The objects that its manifests have and the cluster lacks. A hook that is absent on purpose has a note."""
        declared = {(target.kind, target.name) for target in self.spec.objects}
        absent = (root for root in self.roots if root.entry.presence is Presence.MISSING and not root.verdict.note)
        return tuple(root for root in absent if (root.ref.kind, root.ref.name) in declared and not root.children)
