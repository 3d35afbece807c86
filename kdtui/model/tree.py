"""What a spec has found: owner trees, and the pods at their leaves."""

from collections.abc import Iterator
from datetime import datetime
from enum import Enum, StrEnum, auto

from msgspec import Struct

from kdtui.model.kubernetes.columns import Columns
from kdtui.model.kubernetes.kinds import CRON_JOB, JOB, SERVICE
from kdtui.model.kubernetes.kstatus import Status
from kdtui.model.kubernetes.objects import Metadata, Object, Ref, Resource
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.spec import Spec
from kdtui.model.verdict import UNKNOWN, Code, Diagnosis, Difference, Health, Verdict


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
    suggests_a_name: bool = False  # The note does.
    is_unsaved: bool = False  # It is unreadable because a dump or a recording leaves its kind out.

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


class Relation(StrEnum):
    """What a neighbour is to a workload."""

    SERVICE = auto()
    INGRESS = auto()
    ROUTE = auto()
    GATEWAY = auto()
    AUTOSCALER = auto()
    BUDGET = auto()
    POLICY = auto()
    CLAIM = auto()
    CONFIG = auto()
    PRODUCER = auto()
    NODE = auto()


class Role(StrEnum):
    """What a revision is to an Argo Rollout that is under way."""

    STABLE = auto()
    CANARY = auto()
    PREVIEW = auto()


class TreeNode(Struct, frozen=True, gc=False):
    """An object with its verdict."""

    entry: Entry
    status: Status
    verdict: Verdict
    children: tuple["TreeNode", ...] = ()
    columns: Columns | None = None  # Pods only.
    old: bool = False  # A newer revision or run has taken its place.
    role: Role | None = None
    related: tuple["TreeNode", ...] = ()  # A root's neighbours: what it needs or is reached by, and does not own.
    relation: Relation | None = None  # Neighbours only.

    @property
    def ref(self) -> Ref:
        return self.entry.ref

    @property
    def pod(self) -> Pod | None:
        return self.entry.object if isinstance(self.entry.object, Pod) else None

    @property
    def is_live(self) -> bool:
        """It is no pod that has finished or is leaving."""
        return not isinstance(self.entry.object, Pod) or self.entry.object.is_live

    @property
    def tops(self) -> tuple["TreeNode", ...]:
        """A root, and for a Service also the workloads that it selects. Each has hints and a change of its own."""
        if not self.ref.is_a(SERVICE):
            return (self,)
        return self, *(child for child in self.children if child.is_live and not child.ref.is_a(JOB, CRON_JOB))

    @property
    def own_diagnosis(self) -> Diagnosis | None:
        """None also if the fault is that of another object, such as a pod below it."""
        diagnosis = self.verdict.diagnosis
        return diagnosis if diagnosis and diagnosis.subject == self.ref else None

    @property
    def culprit(self) -> "TreeNode | None":
        """The object at fault, if it is in this tree."""
        diagnosis = self.verdict.diagnosis
        return next((node for node in self.walk() if node.ref == diagnosis.subject), None) if diagnosis else None

    @property
    def is_an_echo(self) -> bool:
        """It is a Service that is unwell only because a workload is, which is shown in another tree."""
        is_unwell = self.verdict.health in (Health.PROGRESSING, Health.FAILING)
        is_a_bare_service = not self.children and self.ref.is_a(SERVICE) and not self.entry.metadata.deletion_timestamp
        own = self.own_diagnosis
        awaits_its_workload = own is not None and own.awaits is not None and self.relation is not None
        return is_unwell and is_a_bare_service and (not own or awaits_its_workload)

    @property
    def change(self) -> Difference | None:
        """What changed before it failed or got worse. An echo leaves that to its workload's own tree."""
        diagnosis = self.verdict.in_logs if self.verdict.is_worse else self.verdict.diagnosis
        return diagnosis.change if diagnosis and not self.is_an_echo else None

    @property
    def is_broken(self) -> bool:
        return self.verdict.health is Health.FAILING and not self.is_an_echo

    @property
    def has_something_to_say(self) -> bool:
        """As a neighbour. Its workload's own row tells of a rollout, but not of a load balancer that is awaited."""
        return self.is_broken or bool(self.verdict.hints) or self.verdict.code is Code.NO_ADDRESS

    @property
    def telling_neighbours(self) -> list["TreeNode"]:
        """Those that have something to say, unless its own diagnosis leads to them."""
        in_chain = {link.subject for link in self.verdict.diagnosis.chain} if self.verdict.diagnosis else set()
        return [each for each in self.related if each.has_something_to_say and each.ref not in in_chain]

    def walk(self) -> Iterator["TreeNode"]:
        yield self
        for child in self.children:
            yield from child.walk()


class ListedPod(Struct, frozen=True, gc=False):
    """A pod as one spec lists it."""

    node: TreeNode
    owners: tuple[Ref, ...]  # All of them, nearest first.
    path: tuple[Ref, ...]  # Its parents in the spec's tree, root first.
    ancestor_uid: str  # Of the target that brought it in; empty for a selector's match.
    consulted: frozenset[Ref] = frozenset()  # The other objects on which its verdict rests.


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
        yield from (ref for listed in self.pods for ref in (listed.node.ref, *listed.owners, *listed.consulted))
        yield from self.consulted

    @property
    def named_roots(self) -> tuple[TreeNode, ...]:
        """A selector's roots are only the owners of what it matched."""
        spec = self.spec
        return self.roots if spec.targets or spec.objects or spec.release or self.word_is_a_name else ()

    @property
    def unapplied(self) -> tuple[TreeNode, ...]:
        """The objects that its manifests have and the cluster lacks. A hook that is absent on purpose is at rest."""
        declared = {(target.kind, target.name) for target in self.spec.objects}
        absent = (root for root in self.roots if root.entry.presence is Presence.MISSING and not root.verdict.rest)
        return tuple(root for root in absent if (root.ref.kind, root.ref.name) in declared and not root.children)
