"""One spec's findings. Changes arrive pod by pod; the whole status is built only when someone asks."""

from collections import defaultdict
from datetime import datetime
from operator import attrgetter

from msgspec.structs import replace

from kdtui.discovery.cluster_runtime import ClusterRuntime
from kdtui.discovery.trees.evidence import Evidence
from kdtui.discovery.trees.graph import Graph
from kdtui.discovery.trees.plan import Plan
from kdtui.discovery.watches.informer import Informer
from kdtui.model import kinds
from kdtui.model.bounds import keep_newest
from kdtui.model.diagnosis.owner_health import owner_node
from kdtui.model.errors import InputError
from kdtui.model.health import UNKNOWN, worst
from kdtui.model.objects import Ref
from kdtui.model.spec import Spec
from kdtui.model.tree import SYNCING, Entry, ListedPod, Presence, Problem, SpecState, SpecStatus, TreeNode
from kdtui.model.workload import replica_counts

MOST_RETAINED = 20
_DEEPEST = 50


def pods_problem(informers: list[Informer]) -> Problem | None:
    for informer in informers:
        if informer.query.kind == kinds.POD and not informer.listed:
            return (
                Problem(informer.error.reason, str(informer.error), informer.error.exit_code)
                if informer.error
                else SYNCING
            )
    return None


class Tracker:
    def __init__(self, spec: Spec, runtime: ClusterRuntime, graph: Graph, evidence: Evidence) -> None:
        self._runtime, self._graph, self._evidence = runtime, graph, evidence
        self.spec = spec
        self.plan = Plan()
        self.informers: list[Informer] = []
        self.pods: dict[str, ListedPod] = {}
        self.retained: dict[str, ListedPod] = {}  # Finished and deleted, with no live pod to take their place.
        self.problem: Problem | None = SYNCING
        self.started_at: datetime | None = None
        self._status: SpecStatus | None = None

    @property
    def namespace(self) -> str:
        return self.spec.namespace or self._runtime.context.namespace

    def list_pod(self, listed: ListedPod) -> None:
        self.pods[listed.node.ref.uid] = listed
        self.retained.clear()

    def unlist_pod(self, uid: str, *, retain: bool) -> None:
        listed = self.pods.pop(uid)
        if retain and not self.pods:
            self.retained[uid] = listed
            keep_newest(self.retained, MOST_RETAINED)

    def diagnose(self, *, busy: bool) -> Problem | None:
        """Why the spec must wait. Once it runs, its data stays on show through any outage."""
        if self.spec.flaw:
            return Problem("BadManifest", self.spec.flaw, InputError.exit_code)
        if problem := pods_problem(self.informers):
            return problem
        if self.started_at:
            return None
        loading = any(
            not informer.settled.is_set() and informer.query.kind != kinds.EVENT for informer in self.informers
        )
        pending = any(root.presence is Presence.PENDING for root in self.plan.roots)
        return SYNCING if busy or loading or pending else None

    def invalidate(self) -> None:
        self._status = None

    def status(self) -> SpecStatus:
        self._status = self._status or self._build()
        return self._status

    def _build(self) -> SpecStatus:
        waiting = SpecStatus(
            spec=self.spec, context=self._runtime.context.name, namespace=self.namespace, state=SpecState.WAITING
        )
        if self.problem:
            return replace(waiting, problem=self.problem)
        listed = self.pods or self.retained
        pods = sorted(listed.values(), key=attrgetter("node.entry.ref.namespace", "node.entry.ref.name"))
        roots = self._trees(listed)
        live = [pod for each in self.pods.values() if (pod := each.node.pod) and not (pod.finished or pod.deleting)]
        replicas = (replica_counts(root.entry) for root in roots if not root.ref.is_a(kinds.JOB))
        wanted = sum(counts[1] for counts in replicas if counts)
        return replace(
            waiting,
            state=SpecState.RUNNING,
            started_at=self.started_at,
            roots=roots,
            pods=tuple(pods),
            verdict=worst(root.verdict for root in roots if root.verdict != UNKNOWN),
            live=frozenset(pod.metadata.uid for pod in live),
            unready=frozenset(pod.metadata.uid for pod in live if not pod.ready),
            lacking=max(0, wanted - len(live)),
            restarts=sum(each.node.columns.restarts for each in pods if each.node.columns),
        )

    def _trees(self, listed: dict[str, ListedPod]) -> tuple[TreeNode, ...]:
        entries, now = self._graph.entries, self._runtime.clock()
        below: dict[str, dict[str, Ref]] = defaultdict(dict)  # By parent's UID; the roots have an empty one.
        for uid, each in listed.items():
            parent = ""
            for ref in each.path:
                below[parent][ref.uid], parent = ref, ref.uid
            below[parent][uid] = each.node.ref
        watched = [entries.get(root.ref.uid, root) for root in self.plan.roots]
        others = below.pop("", {})
        idle = self._idle_services()

        def branch(ref: Ref, above: tuple[str, ...], *, whole: bool) -> TreeNode:
            if ref.uid in listed and ref.uid not in below:
                return listed[ref.uid].node
            return grow(entries.get(ref.uid) or Entry(ref, Presence.DELETED), above, whole=whole)

        def grow(entry: Entry, above: tuple[str, ...], *, whole: bool) -> TreeNode:
            """A watched object shows all that it owns; a selected pod's owner shows only listed pods."""
            uid = entry.ref.uid
            refs = dict(below.get(uid, {}))
            if whole:
                owned = (entries[child].ref for child in self._graph.children.get(uid, set()) - listed.keys())
                refs |= {ref.uid: ref for ref in owned if not ref.is_a(kinds.POD)}
            children = [
                branch(ref, (*above, uid), whole=whole)
                for ref in refs.values()
                if ref.uid not in above and len(above) < _DEEPEST
            ]
            if uid in listed:  # A pod, which may own others.
                return replace(listed[uid].node, children=tuple(sorted(children, key=lambda node: node.ref.name)))
            return owner_node(entry, children, now, self._evidence.warnings(uid), selects_nothing=uid in idle)

        # A deleted object with a retained pod says more than the placeholder for its absence.
        outlived = {(ref.kind, ref.name) for ref in others.values()}
        watched = [root for root in watched if root.ref.uid or (root.ref.kind, root.ref.name) not in outlived]
        unique = {root.ref.uid or root.ref: root for root in watched}
        rest = sorted((ref for uid, ref in others.items() if uid not in unique), key=lambda ref: (ref.name, ref.uid))
        return (
            *(grow(root, (), whole=True) for root in unique.values()),
            *(branch(ref, (), whole=False) for ref in rest),
        )

    def _idle_services(self) -> set[str]:
        return {
            service.uid
            for service, selector in self.plan.matcher.services
            if not any(
                each.node.ref.namespace == service.namespace and selector.matches(each.node.entry.metadata.labels)
                for each in self.pods.values()
            )
        }
