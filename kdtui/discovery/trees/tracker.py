"""One spec's findings. Changes arrive pod by pod; the whole status is built only when someone asks."""

from collections.abc import Iterable
from datetime import datetime
from operator import attrgetter

from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, NotSaved
from kdtui.discovery.runtime import InternalError, contained
from kdtui.discovery.trees.changes import Changes
from kdtui.discovery.trees.neighbourhood import RelatedObjects
from kdtui.discovery.trees.plan import SCALABLE, Plan
from kdtui.discovery.trees.tree_builder import TreeBuilder
from kdtui.discovery.watches.informers import Informer
from kdtui.model.bounds import keep_newest
from kdtui.model.errors import InputError
from kdtui.model.events import Subject
from kdtui.model.health.explaining import explained
from kdtui.model.health.parts import verdict_of, wanted_replicas
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.spec import Declared, Spec
from kdtui.model.tree import SYNCING, Entry, ListedPod, Presence, Problem, SpecState, SpecStatus, TreeNode

MOST_RETAINED = 20


def problem_of(error: ClusterError) -> Problem:
    return Problem(error.reason, str(error), error.exit_code)


def pods_problem(informers: Iterable[Informer]) -> Problem | None:
    """Why there is no whole list of pods yet."""
    for informer in informers:
        if informer.is_of_pods and not informer.listed:
            return problem_of(informer.error) if informer.error else SYNCING
    return None


class Tracker:
    def __init__(self, spec: Spec, neighbourhood: RelatedObjects, changes: Changes) -> None:
        self._changes = changes
        self._runtime = neighbourhood.runtime
        self._graph = neighbourhood.graph
        self._evidence = neighbourhood.evidence
        self._neighbourhood = neighbourhood
        self._status: SpecStatus | None = None
        self.spec = spec
        self.plan = Plan()
        self.informers: list[Informer] = []  # The required ones.
        self.optional_informers: list[Informer] = []
        self.has_idle_service = False
        self.pods: dict[str, ListedPod] = {}
        self.retained: dict[str, ListedPod] = {}  # Finished and deleted, with no live pod to take their place.
        self.problem: Problem | None = SYNCING
        self.crashes: dict[object, InternalError] = {}  # By the key that could not be reconciled.
        self.started_at: datetime | None = None

    @property
    def namespace(self) -> str:
        return self.spec.namespace or self._runtime.context.namespace

    @property
    def is_private(self) -> bool:
        return bool(self.spec.private_id)

    def list_pod(self, listed: ListedPod) -> None:
        self.pods[listed.node.ref.uid] = listed
        self.retained.clear()

    def unlist_pod(self, uid: str, *, retain: bool) -> None:
        listed = self.pods.pop(uid)
        if retain and not self.pods:
            self.retained[uid] = listed
            keep_newest(self.retained, MOST_RETAINED)

    def reason_to_wait(self, *, owners_pending: bool) -> Problem | None:
        """Once the spec runs, its data stays on show through any outage."""
        if self.spec.flaw:
            return Problem("BadManifest", self.spec.flaw, InputError.exit_code)
        if self.spec.loading:
            return SYNCING
        if problem := pods_problem(self.informers):
            return problem
        if self.started_at:
            return None
        lists_pending = not all(informer.settled.is_set() for informer in self.informers)
        roots_pending = any(root.presence is Presence.PENDING for root in self.plan.roots)
        return SYNCING if owners_pending or lists_pending or roots_pending else None

    def invalidate(self) -> None:
        self._status = None

    def status(self) -> SpecStatus:
        if self._status is None:
            try:
                with contained(f"judging {self.spec.name}"):
                    self._status = self._build()
            except InternalError as error:
                self._status = self._waiting(problem_of(error))
        return self._status

    def _waiting(self, problem: Problem | None) -> SpecStatus:
        context = self._runtime.context.name
        return SpecStatus(
            spec=self.spec, context=context, namespace=self.namespace, state=SpecState.WAITING, problem=problem
        )

    def _build(self) -> SpecStatus:
        if self.crashes:  # Part of its tree may be out of date, and a false green is worse than no verdict.
            return self._waiting(problem_of(next(iter(self.crashes.values()))))
        if self.problem:
            return self._waiting(self.problem)
        shown = self.pods or self.retained
        idle = self._idle_services()
        self.has_idle_service = bool(idle)
        builder = TreeBuilder(self._graph, self._evidence, self._runtime.clock(), shown, idle, Declared(self.spec))
        roots, consulted = self._explained(builder.build(self.plan))
        pods = (listed.node.pod for listed in self.pods.values())
        live = [pod for pod in pods if pod and not (pod.finished or pod.deleting)]
        return replace(
            self._waiting(None),
            state=SpecState.RUNNING,
            started_at=self.started_at,
            roots=roots,
            word_is_a_name=bool(self.spec.word and self.plan.roots),
            pods=tuple(sorted(shown.values(), key=attrgetter("node.entry.ref.namespace", "node.entry.ref.name"))),
            verdict=verdict_of(roots),
            live=frozenset(pod.metadata.uid for pod in live),
            unready=frozenset(pod.metadata.uid for pod in live if not pod.ready),
            lacking=max(0, wanted_replicas(roots) - len(live)),
            restarts=sum(listed.node.columns.restarts for listed in shown.values() if listed.node.columns),
            consulted=consulted,
        )

    def _explained(self, roots: tuple[TreeNode, ...]) -> tuple[tuple[TreeNode, ...], frozenset[Ref]]:
        """With the neighbours that were consulted."""
        if self.is_private:
            return roots, frozenset()
        for root in roots:
            for node in (root, *_backends(root)):
                self._changes.observe(node)
        with self._neighbourhood.asked_by(self) as around:
            if self._neighbourhood.is_open:
                roots = tuple(self._with_its_change(explained(root, around)) for root in roots)
            return roots, frozenset(around.consulted)

    def _with_its_change(self, root: TreeNode) -> TreeNode:
        subject = Subject(self._runtime.context.name, root.ref, (self.spec.name,))
        self._changes.tell_of_hint(root, subject)
        for backend in _backends(root):
            root = root.with_change_of(self._changes.with_its_change(backend, replace(subject, ref=backend.ref)))
        return self._changes.with_its_change(root, subject)

    def _idle_services(self) -> dict[str, list[Entry]]:
        """By the UID of each that selects no pod: the workloads whose pods it would select, or kinds that may."""
        idle = [pair for pair in self.plan.matcher.services if not self._has_pod(pair[0].namespace, pair[1])]
        if not idle:
            return {}
        scalable = [informer for informer in self.optional_informers if informer.query.kind in SCALABLE]
        uids = [*(root.ref.uid for root in self.plan.roots), *(uid for informer in scalable for uid in informer.store)]
        workloads = [entry for uid in dict.fromkeys(uids) if (entry := self._graph.entries.get(uid))]
        left_out = [informer.query.kind for informer in scalable if isinstance(informer.error, NotSaved)]
        unknown = [Entry(Ref(kind.api_version, kind.name), Presence.UNREADABLE) for kind in left_out]
        return {
            ref.uid: [each for each in workloads if _would_select(ref, selector, each)] or unknown
            for ref, selector in idle
        }

    def _has_pod(self, namespace: str, selector: Selector) -> bool:
        entries = (listed.node.entry for listed in self.pods.values())
        return any(entry.ref.namespace == namespace and selector.matches(entry.metadata.labels) for entry in entries)


def _backends(root: TreeNode) -> tuple[TreeNode, ...]:
    return root.children if root.ref.is_a(kinds.SERVICE) else ()


def _would_select(service: Ref, selector: Selector, workload: Entry) -> bool:
    template = workload.resource.template
    is_beside_it = workload.ref.namespace == service.namespace and not workload.deleted
    return is_beside_it and template is not None and selector.matches(template.labels)
