"""One spec's findings. Changes arrive pod by pod; the whole status is built only when someone asks, or for a review."""

from collections.abc import Iterable
from datetime import datetime
from operator import attrgetter

from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError
from kdtui.discovery.runtime import InternalError, contained
from kdtui.discovery.trees.lookups import Lookups
from kdtui.discovery.trees.plan import Plan
from kdtui.discovery.trees.tree_builder import TreeBuilder
from kdtui.discovery.watches.informers import Informer
from kdtui.model.bounds import keep_newest
from kdtui.model.errors import InputError
from kdtui.model.health.neighbours import with_its_neighbours
from kdtui.model.health.parts import verdict_of, wanted_replicas
from kdtui.model.spec import Declared, Spec
from kdtui.model.tree import SYNCING, ListedPod, Presence, Problem, SpecState, SpecStatus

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
    def __init__(self, spec: Spec, lookups: Lookups) -> None:
        self._runtime = lookups.runtime
        self._lookups = lookups
        self._status: SpecStatus | None = None
        self.spec = spec
        self.plan = Plan()
        self.informers: list[Informer] = []  # The required ones.
        self.shows_neighbours = False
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
        with self._lookups.asked_by(self) as lookup:
            builder = TreeBuilder(self._lookups.graph, lookup, ((each.path, each.node) for each in shown.values()))
            roots = builder.build(self.plan.roots, Declared(self.spec))
            if self.shows_neighbours:
                roots = tuple(with_its_neighbours(root, lookup) for root in roots)
        pods = (listed.node.pod for listed in self.pods.values())
        live = [pod for pod in pods if pod and pod.is_live]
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
            consulted=frozenset(lookup.consulted),
        )
