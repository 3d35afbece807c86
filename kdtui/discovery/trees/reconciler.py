"""Keeps one cluster's specs in step with what its watches see.

Watches change the graph and queue keys: an object's UID, or a spec's tracker. Each key is then reconciled
from the current state, not from the event, so neither the order nor the number of events matters.
"""

from collections.abc import Callable, Collection, Sequence

from kdtui.cluster.errors import NotFound
from kdtui.discovery.cluster_runtime import ClusterRuntime
from kdtui.discovery.logs.streams import LogStreams
from kdtui.discovery.trees.auto_specs import AutoSpecMaker
from kdtui.discovery.trees.evidence import Evidence
from kdtui.discovery.trees.graph import Graph, Path, main_line
from kdtui.discovery.trees.object_events import ObjectEvents
from kdtui.discovery.trees.owners import Owners
from kdtui.discovery.trees.plan import Plan, Planner
from kdtui.discovery.trees.queue import KeyQueue
from kdtui.discovery.trees.spec_index import SpecIndex, subject_of
from kdtui.discovery.trees.tracker import Tracker, pods_problem
from kdtui.discovery.watches.catalog import Catalog
from kdtui.discovery.watches.informer import Informer
from kdtui.discovery.watches.informers import Informers
from kdtui.model import kinds
from kdtui.model.columns import columns
from kdtui.model.diagnosis.owner_health import status_of
from kdtui.model.diagnosis.pod_health import judge_pod
from kdtui.model.events import PodAdded, PodRemoved
from kdtui.model.health import Health
from kdtui.model.kinds import Kind
from kdtui.model.objects import ClusterEvent, Object
from kdtui.model.pod import Pod
from kdtui.model.spec import Spec
from kdtui.model.tree import Entry, ListedPod, Presence, Problem, TreeNode

_KEYS_PER_TURN = 50  # Then the keyboard gets a turn.
_LINGER_SECONDS = 300  # An automatic spec outlives a finished, deleted workload, so that its outcome is seen.


class Reconciler:
    def __init__(
        self, runtime: ClusterRuntime, logs: LogStreams | None, publish: Callable[[Collection[str]], None]
    ) -> None:
        self.runtime, self._logs, self._publish = runtime, logs, publish
        self._queue: KeyQueue[str | Tracker] = KeyQueue()
        self._graph, self._index = Graph(), SpecIndex()
        self._informers = Informers(runtime, self)
        self.catalog = Catalog(runtime, self._replan)
        self.evidence = Evidence(runtime, lambda uid: self._requeue([uid]))
        self._planner = Planner(self._graph, self.catalog, self._informers)
        self._owners = Owners(runtime, self._informers, self.catalog, self._graph, self._store)
        self._object_events = ObjectEvents(runtime, self.evidence)
        self._chosen: Sequence[Spec] = ()
        self._all_specs: Sequence[Spec] = ()
        self._auto_specs: AutoSpecMaker | None = None
        self._auto_informers: list[Informer] = []
        self._unstarted: set[Tracker] = set()
        self._altered: set[str] = set()  # Queued because the graph changed, not just to be looked at again.
        self._interrupted: set[str] = set()  # Pods that were told to stop before they had finished.
        self.trackers: dict[str, Tracker] = {}

    def set_specs(self, chosen: Sequence[Spec], auto_specs: str | None, everyone: Sequence[Spec]) -> None:
        """`survey` is the namespace for automatic specs, whose names must differ from `everyone`'s."""
        self._chosen, self._all_specs = chosen, everyone
        if auto_specs != (self._auto_specs and self._auto_specs.namespace):
            self._auto_specs = AutoSpecMaker(self.runtime.context.name, auto_specs) if auto_specs else None
            self._auto_informers = self._informers.hold(
                AutoSpecMaker, self._auto_specs.queries if self._auto_specs else ()
            )
            self._queue.add(self._graph.entries)
        taken = {spec.name for spec in everyone}
        kept = [each.spec for name, each in self.trackers.items() if each.spec.automatic and name not in taken]
        self._track([*chosen, *(spec for spec in kept if spec.namespace == auto_specs)])
        if self._auto_specs:
            self._auto_specs.changed = True
        self._queue.add()

    @property
    def auto_specs_problem(self) -> Problem | None:
        return pods_problem(self._auto_informers)

    @property
    def synced(self) -> bool:
        """Nothing is on its way: each spec has its whole status, or a reason why it cannot."""
        settled = all(informer.settled.is_set() for informer in self._informers.informers.values())
        waiting = any(tracker.problem and not tracker.problem.exit_code for tracker in self._unstarted)
        return settled and not (self._queue or self._owners.pending or self.evidence.reading or waiting)

    async def run(self) -> None:
        while True:
            await self._queue.wait()
            for _ in range(_KEYS_PER_TURN):
                if not self._queue:
                    break
                key = self._queue.take()
                if isinstance(key, Tracker):
                    self._reconcile_spec(key)
                else:
                    self._reconcile_object(key)
            self._conclude()

    def seen(self, kind: Kind, subject: Object, *, deleted: bool) -> None:
        if isinstance(subject, ClusterEvent):
            self.evidence.warn(subject, deleted=deleted)
            return
        if isinstance(subject, Pod):
            self._object_events.sighted(subject)
            if subject.deleting and not subject.finished:
                self._interrupted.add(subject.metadata.uid)
        self._store(Entry(subject.ref(kind), Presence.DELETED if deleted else Presence.WATCHED, subject))

    def unwatched(self, kind: Kind, subject: Object) -> None:
        if isinstance(subject, ClusterEvent):
            self.evidence.warn(subject, deleted=True)
        else:
            self._store(Entry(subject.ref(kind), Presence.PENDING))

    def informer_changed(self, informer: Informer) -> None:
        if isinstance(informer.error, NotFound):
            self.catalog.refresh()
        self._queue.add(holder for holder in informer.holders if isinstance(holder, Tracker))

    def _store(self, entry: Entry) -> None:
        self._requeue(self._graph.put(entry))

    def _requeue(self, altered: list[str]) -> None:
        self._altered.update(altered)
        self._queue.add(altered)

    def _replan(self) -> None:
        self._queue.add(self.trackers.values())

    def _track(self, specs: Sequence[Spec]) -> None:
        before, self.trackers = self.trackers, {}
        for spec in specs:
            known = before.pop(spec.name, None)
            self.trackers[spec.name] = tracker = known or Tracker(spec, self.runtime, self._graph, self.evidence)
            if not known or known.spec != spec:
                tracker.spec, tracker.started_at = spec, None
                self._index.touch([tracker])
                self._queue.add([tracker, *tracker.pods])
        self._index.touch(before.values())
        self._queue.add(before.values())

    def _reconcile_spec(self, tracker: Tracker) -> None:
        current = self.trackers.get(tracker.spec.name) is tracker
        before = tracker.plan
        plan = self._planner.plan(tracker.spec, tracker.namespace) if current else Plan()
        self._index.assign(tracker, plan)
        tracker.informers = self._informers.hold(tracker, plan.queries)
        if current:
            self._unstarted.add(tracker)
        else:
            self._unstarted.discard(tracker)
        if plan.roots != before.roots:
            self._index.touch([tracker])
        if plan.matcher == before.matcher:
            return
        if not tracker.started_at:
            tracker.retained.clear()
        for uid in {root.ref.uid for root in (*before.roots, *plan.roots) if root.ref.uid}:
            self._queue.add([uid, *self._graph.descendants(uid)])
        self._queue.add(tracker.pods)
        for namespace, pods in self._graph.pods.items():
            if plan.matcher.selects and plan.matcher.looks_in(namespace):
                self._queue.add(pods)

    def _reconcile_object(self, uid: str) -> None:
        altered = uid in self._altered
        self._altered.discard(uid)
        if not (entry := self._graph.entries.get(uid)):
            if self._auto_specs:
                self._auto_specs.forget(uid)
            return
        lineage = self._graph.lineage(uid)
        if altered:
            self._queue.add(self._index.targeting(lineage[:1]))  # It is one of their roots.
        if entry.ref.is_a(kinds.POD):
            trackers = self._reconcile_pod(entry, lineage)
        else:
            trackers = self._reconcile_owner(entry, lineage)
            self._index.touch(trackers if altered else ())
        self._requeue(self._graph.prune(uid))
        if pruned := uid not in self._graph.entries:
            self._interrupted.discard(uid)
        if pruned or not trackers:
            self._object_events.forget(uid)
            self.evidence.forget(uid)
        self._owners.attend(uid)
        self._observe_for_auto_specs(entry, lineage, trackers)

    def _reconcile_owner(self, entry: Entry, lineage: list[Path]) -> set[Tracker]:
        trackers = self._index.targeting(lineage) | self._index.showing(entry.ref.uid)
        if trackers:
            subject = subject_of(self.runtime.context.name, lineage, trackers)
            self._object_events.announce(subject, entry, status_of(entry, self.runtime.clock()))
        return trackers

    def _reconcile_pod(self, entry: Entry, lineage: list[Path]) -> set[Tracker]:
        uid, pod, context, now = entry.ref.uid, entry.object, self.runtime.context.name, self.runtime.clock()
        before = self._index.listing(uid)
        places = self._index.placements(entry, lineage) if isinstance(pod, Pod) else {}
        subject = subject_of(context, lineage, places, (path[0].uid for path, _ in places.values() if path))
        failing = False
        if isinstance(pod, Pod) and places:
            node, owners = self._pod_node(entry, pod), tuple(path[0] for path in lineage[1:])
            failing = node.verdict.health is Health.FAILING
            for tracker, (path, ancestor) in places.items():
                self._index.list_pod(tracker, ListedPod(node, owners, path, ancestor))
            if joined := places.keys() - before:
                self.runtime.emit(PodAdded(now, subject_of(context, lineage, joined)))
            pod_status = node.columns.status if node.columns and not entry.deleted else ""
            self._object_events.announce(subject, entry, node.status, pod_status)
        if self._logs:
            self._logs.reconcile(self.runtime, subject, entry, [tracker.spec.logs for tracker in places], failing)
        # Every deleted pod ends in a final phase. Only one that got there by itself has an outcome to keep.
        finished = isinstance(pod, Pod) and pod.finished and uid not in self._interrupted
        left = (before | places.keys()) if entry.deleted else (before - places.keys())
        if left:
            for tracker in left:
                self._index.unlist_pod(tracker, uid, retain=finished and tracker in places)
            self.runtime.emit(PodRemoved(now, subject_of(context, lineage, left)))
        return set(places)

    def _pod_node(self, entry: Entry, pod: Pod) -> TreeNode:
        uid, now = entry.ref.uid, self.runtime.clock()
        verdict = judge_pod(pod, now, self.evidence.warnings(uid), self.evidence.last_lines(uid))
        if verdict.expires and not entry.deleted:
            self._queue.add_later(uid, (verdict.expires - now).total_seconds())
        if verdict.health is Health.FAILING and not entry.deleted:
            for container in pod.containers:
                if container.crash:
                    self.evidence.read(pod, container.name, container.crash)
        return TreeNode(entry, status_of(entry, now), verdict, columns=columns(pod))

    def _observe_for_auto_specs(self, entry: Entry, lineage: list[Path], trackers: set[Tracker]) -> None:
        if not self._auto_specs:
            return
        uid, top = entry.ref.uid, main_line(lineage)[0]
        if any(tracker.spec.automatic and uid in tracker.retained for tracker in trackers):
            self._queue.add_later(uid, _LINGER_SECONDS)
        elif entry.presence is not Presence.WATCHED or self._graph.entries[top.uid].presence is Presence.PENDING:
            self._auto_specs.forget(uid)
        else:
            self._auto_specs.observe(entry.ref, top, covered=any(not each.spec.automatic for each in trackers))

    def _conclude(self) -> None:
        busy = bool(self._queue or self._owners.pending)
        if self._auto_specs and self._auto_specs.changed and not busy and self._can_make_auto_specs():
            disabled = {spec.name for spec in self._all_specs if spec.disabled}
            self._track([*self._chosen, *self._auto_specs.specs({spec.name for spec in self._all_specs}, disabled)])
        if self._queue or any(
            informer.store and not informer.listed for informer in self._informers.informers.values()
        ):
            self.runtime.unhurried.clear()
        else:
            self.runtime.unhurried.set()
        if not self._queue:
            self._informers.sweep(self._owners.need)
            self._start_trackers(busy=busy)
        changed, self._index.changed = self._index.changed, set()
        self._publish({tracker.spec.name for tracker in changed})

    def _can_make_auto_specs(self) -> bool:
        """With no other spec that might cover them, workloads get theirs while a long list of pods is still coming."""
        pods, *workloads = self._auto_informers
        has_pods = pods.listed or bool(pods.store and not pods.error and not self._chosen)
        return has_pods and all(informer.settled.is_set() for informer in workloads)

    def _start_trackers(self, *, busy: bool) -> None:
        for tracker in list(self._unstarted):
            if (problem := tracker.diagnose(busy=busy)) != tracker.problem:
                tracker.problem = problem
                self._index.touch([tracker])
            if not problem:
                tracker.started_at = tracker.started_at or self.runtime.clock()
                self._unstarted.discard(tracker)
