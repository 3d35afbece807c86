"""Keeps one cluster's specs in step with what its watches see.

Watches change the graph and queue keys: an object's UID, or a spec's tracker. Each key is then reconciled
from the current state, not from the event, so neither the order nor the number of events matters.
"""

from collections.abc import Callable, Collection, Sequence

from kdtui.cluster.errors import NotFound
from kdtui.discovery.cluster_runtime import Link
from kdtui.discovery.logs.streams import LogStreams
from kdtui.discovery.trees.auto_specs import Surveyor
from kdtui.discovery.trees.evidence import Evidence
from kdtui.discovery.trees.graph import Graph, Path, main_line
from kdtui.discovery.trees.object_events import Announcer
from kdtui.discovery.trees.owners import Owners
from kdtui.discovery.trees.plan import Plan, Planner
from kdtui.discovery.trees.queue import KeyQueue
from kdtui.discovery.trees.spec_index import Roster, subject_of
from kdtui.discovery.trees.tracker import Tracker, pods_problem
from kdtui.discovery.watches.catalog import Catalog
from kdtui.discovery.watches.informer import Feed
from kdtui.discovery.watches.informers import Mirror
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
from kdtui.model.tree import Entry, ListedPod, Node, Presence, Problem

_KEYS_PER_TURN = 50  # Then the keyboard gets a turn.
_LINGER_SECONDS = 300  # An automatic spec outlives a finished, deleted workload, so that its outcome is seen.


class Reconciler:
    def __init__(self, link: Link, logs: LogStreams | None, publish: Callable[[Collection[str]], None]) -> None:
        self.link, self._logs, self._publish = link, logs, publish
        self._queue: KeyQueue[str | Tracker] = KeyQueue()
        self._graph, self._roster = Graph(), Roster()
        self._mirror = Mirror(link, self)
        self.catalog = Catalog(link, self._replan)
        self.evidence = Evidence(link, lambda uid: self._requeue([uid]))
        self._planner = Planner(self._graph, self.catalog, self._mirror)
        self._owners = Owners(link, self._mirror, self.catalog, self._graph, self._store)
        self._announcer = Announcer(link, self.evidence)
        self._chosen: Sequence[Spec] = ()
        self._all_specs: Sequence[Spec] = ()
        self._surveyor: Surveyor | None = None
        self._survey_feeds: list[Feed] = []
        self._unstarted: set[Tracker] = set()
        self._altered: set[str] = set()  # Queued because the graph changed, not just to be looked at again.
        self._interrupted: set[str] = set()  # Pods that were told to stop before they had finished.
        self.trackers: dict[str, Tracker] = {}

    def set_specs(self, chosen: Sequence[Spec], survey: str | None, everyone: Sequence[Spec]) -> None:
        """`survey` is the namespace for automatic specs, whose names must differ from `everyone`'s."""
        self._chosen, self._all_specs = chosen, everyone
        if survey != (self._surveyor and self._surveyor.namespace):
            self._surveyor = Surveyor(self.link.context.name, survey) if survey else None
            self._survey_feeds = self._mirror.hold(Surveyor, self._surveyor.queries if self._surveyor else ())
            self._queue.add(self._graph.entries)
        taken = {spec.name for spec in everyone}
        kept = [each.spec for name, each in self.trackers.items() if each.spec.automatic and name not in taken]
        self._track([*chosen, *(spec for spec in kept if spec.namespace == survey)])
        if self._surveyor:
            self._surveyor.changed = True
        self._queue.add()

    @property
    def survey_problem(self) -> Problem | None:
        return pods_problem(self._survey_feeds)

    @property
    def synced(self) -> bool:
        """Nothing is on its way: each spec has its whole status, or a reason why it cannot."""
        settled = all(feed.settled.is_set() for feed in self._mirror.feeds.values())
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
            self._announcer.sighted(subject)
            if subject.deleting and not subject.finished:
                self._interrupted.add(subject.metadata.uid)
        self._store(Entry(subject.ref(kind), Presence.DELETED if deleted else Presence.WATCHED, subject))

    def unwatched(self, kind: Kind, subject: Object) -> None:
        if isinstance(subject, ClusterEvent):
            self.evidence.warn(subject, deleted=True)
        else:
            self._store(Entry(subject.ref(kind), Presence.PENDING))

    def feed_changed(self, feed: Feed) -> None:
        if isinstance(feed.error, NotFound):
            self.catalog.refresh()
        self._queue.add(holder for holder in feed.holders if isinstance(holder, Tracker))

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
            self.trackers[spec.name] = tracker = known or Tracker(spec, self.link, self._graph, self.evidence)
            if not known or known.spec != spec:
                tracker.spec, tracker.started_at = spec, None
                self._roster.touch([tracker])
                self._queue.add([tracker, *tracker.pods])
        self._roster.touch(before.values())
        self._queue.add(before.values())

    def _reconcile_spec(self, tracker: Tracker) -> None:
        current = self.trackers.get(tracker.spec.name) is tracker
        before = tracker.plan
        plan = self._planner.plan(tracker.spec, tracker.namespace) if current else Plan()
        self._roster.assign(tracker, plan)
        tracker.feeds = self._mirror.hold(tracker, plan.queries)
        if current:
            self._unstarted.add(tracker)
        else:
            self._unstarted.discard(tracker)
        if plan.roots != before.roots:
            self._roster.touch([tracker])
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
            if self._surveyor:
                self._surveyor.forget(uid)
            return
        lineage = self._graph.lineage(uid)
        if altered:
            self._queue.add(self._roster.claiming(lineage[:1]))  # It is one of their roots.
        if entry.ref.is_a(kinds.POD):
            trackers = self._reconcile_pod(entry, lineage)
        else:
            trackers = self._reconcile_owner(entry, lineage)
            self._roster.touch(trackers if altered else ())
        self._requeue(self._graph.prune(uid))
        if pruned := uid not in self._graph.entries:
            self._interrupted.discard(uid)
        if pruned or not trackers:
            self._announcer.forget(uid)
            self.evidence.forget(uid)
        self._owners.attend(uid)
        self._survey(entry, lineage, trackers)

    def _reconcile_owner(self, entry: Entry, lineage: list[Path]) -> set[Tracker]:
        trackers = self._roster.claiming(lineage) | self._roster.showing(entry.ref.uid)
        if trackers:
            subject = subject_of(self.link.context.name, lineage, trackers)
            self._announcer.announce(subject, entry, status_of(entry, self.link.clock()))
        return trackers

    def _reconcile_pod(self, entry: Entry, lineage: list[Path]) -> set[Tracker]:
        uid, pod, context, now = entry.ref.uid, entry.object, self.link.context.name, self.link.clock()
        before = self._roster.listing(uid)
        places = self._roster.placements(entry, lineage) if isinstance(pod, Pod) else {}
        subject = subject_of(context, lineage, places, (path[0].uid for path, _ in places.values() if path))
        failing = False
        if isinstance(pod, Pod) and places:
            node, owners = self._pod_node(entry, pod), tuple(path[0] for path in lineage[1:])
            failing = node.verdict.health is Health.FAILING
            for tracker, (path, ancestor) in places.items():
                self._roster.list_pod(tracker, ListedPod(node, owners, path, ancestor))
            if joined := places.keys() - before:
                self.link.emit(PodAdded(now, subject_of(context, lineage, joined)))
            pod_status = node.columns.status if node.columns and not entry.deleted else ""
            self._announcer.announce(subject, entry, node.status, pod_status)
        if self._logs:
            self._logs.reconcile(self.link, subject, entry, [tracker.spec.logs for tracker in places], failing)
        # Every deleted pod ends in a final phase. Only one that got there by itself has an outcome to keep.
        finished = isinstance(pod, Pod) and pod.finished and uid not in self._interrupted
        left = (before | places.keys()) if entry.deleted else (before - places.keys())
        if left:
            for tracker in left:
                self._roster.unlist_pod(tracker, uid, retain=finished and tracker in places)
            self.link.emit(PodRemoved(now, subject_of(context, lineage, left)))
        return set(places)

    def _pod_node(self, entry: Entry, pod: Pod) -> Node:
        uid, now = entry.ref.uid, self.link.clock()
        verdict = judge_pod(pod, now, self.evidence.warnings(uid), self.evidence.last_lines(uid))
        if verdict.expires and not entry.deleted:
            self._queue.add_later(uid, (verdict.expires - now).total_seconds())
        if verdict.health is Health.FAILING and not entry.deleted:
            for container in pod.containers:
                if container.crash:
                    self.evidence.read(pod, container.name, container.crash)
        return Node(entry, status_of(entry, now), verdict, columns=columns(pod))

    def _survey(self, entry: Entry, lineage: list[Path], trackers: set[Tracker]) -> None:
        if not self._surveyor:
            return
        uid, top = entry.ref.uid, main_line(lineage)[0]
        if any(tracker.spec.automatic and uid in tracker.retained for tracker in trackers):
            self._queue.add_later(uid, _LINGER_SECONDS)
        elif entry.presence is not Presence.WATCHED or self._graph.entries[top.uid].presence is Presence.PENDING:
            self._surveyor.forget(uid)
        else:
            self._surveyor.observe(entry.ref, top, covered=any(not each.spec.automatic for each in trackers))

    def _conclude(self) -> None:
        busy = bool(self._queue or self._owners.pending)
        if self._surveyor and self._surveyor.changed and not busy and self._has_surveyed_enough():
            disabled = {spec.name for spec in self._all_specs if spec.disabled}
            self._track([*self._chosen, *self._surveyor.specs({spec.name for spec in self._all_specs}, disabled)])
        if self._queue or any(feed.store and not feed.listed for feed in self._mirror.feeds.values()):
            self.link.unhurried.clear()
        else:
            self.link.unhurried.set()
        if not self._queue:
            self._mirror.sweep(self._owners.need)
            self._start_trackers(busy=busy)
        changed, self._roster.changed = self._roster.changed, set()
        self._publish({tracker.spec.name for tracker in changed})

    def _has_surveyed_enough(self) -> bool:
        """With no other spec that might cover them, workloads get theirs while a long list of pods is still coming."""
        pods, *workloads = self._survey_feeds
        has_pods = pods.listed or bool(pods.store and not pods.error and not self._chosen)
        return has_pods and all(feed.settled.is_set() for feed in workloads)

    def _start_trackers(self, *, busy: bool) -> None:
        for tracker in list(self._unstarted):
            if (problem := tracker.diagnose(busy=busy)) != tracker.problem:
                tracker.problem = problem
                self._roster.touch([tracker])
            if not problem:
                tracker.started_at = tracker.started_at or self.link.clock()
                self._unstarted.discard(tracker)
