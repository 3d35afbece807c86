"""Decides which specs list an object, judges it, and tells subscribers and log streams what changed."""

from collections.abc import Callable, Collection, Iterable, Iterator

from kdtui.discovery.logs.streams import LogStreams
from kdtui.discovery.runtime import ClusterRuntime
from kdtui.discovery.trees.graph import Path
from kdtui.discovery.trees.lookups import Lookups
from kdtui.discovery.trees.matching import Placement
from kdtui.discovery.trees.object_events import ObjectEvents
from kdtui.discovery.trees.spec_index import SpecIndex
from kdtui.discovery.trees.tracker import Tracker
from kdtui.model.events import PodAdded, PodRemoved, Subject
from kdtui.model.health.judge import judge, status_of
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.tree import Entry, ListedPod, TreeNode
from kdtui.model.verdict import Code, Health, Verdict

_SECONDS_TO_ASK_AGAIN = 60  # For room among the init containers whose logs are read.
_SECONDS_TO_LOOK_AT_A_ROLLOUT = 2
_NOTHING: frozenset[Ref] = frozenset()  # An empty set for each of thousands of pods would add up.


def public(trackers: Iterable[Tracker]) -> list[Tracker]:
    """A private spec gets its trees, and causes no event, log stream or automatic spec."""
    return [tracker for tracker in trackers if not tracker.is_private]


def _pods_of(owner: Entry, trackers: Iterable[Tracker]) -> Iterator[TreeNode]:
    for tracker in trackers:
        for listed in tracker.pods.values():
            if any(ref.uid == owner.ref.uid for ref in listed.owners):
                yield listed.node


class Listings:
    def __init__(
        self,
        runtime: ClusterRuntime,
        index: SpecIndex,
        lookups: Lookups,
        logs: LogStreams | None,
        look_again: Callable[[str, float], None],
    ) -> None:
        """`look_again` asks for a UID to be reconciled in so many seconds."""
        self._runtime = runtime
        self._index = index
        self._lookups = lookups
        self._evidence = lookups.evidence
        self._logs = logs
        self._look_again = look_again
        self._events = ObjectEvents(runtime, lookups.evidence, lookups.revisions)
        self._interrupted: set[str] = set()  # Pods that were told to stop before they had finished.

    def sighted(self, pod: Pod) -> None:
        """For what the queue would lose, by collapsing a pod's changes into its latest state."""
        self._events.sighted(pod)
        self._evidence.sighted(pod)
        if pod.deleting and not pod.finished:
            self._interrupted.add(pod.metadata.uid)

    def reconcile_owner(self, entry: Entry, lineage: list[Path]) -> set[Tracker]:
        """Gives the specs that show it."""
        trackers = self._index.targeting(lineage) | self._index.showing(entry.ref.uid)
        if audience := public(trackers):
            subject = self._subject(lineage, audience)
            if not self._events.announce_rollout(subject, entry, _pods_of(entry, audience)):
                self._look_again(entry.ref.uid, _SECONDS_TO_LOOK_AT_A_ROLLOUT)
            self._events.announce(subject, entry, status_of(entry, self._runtime.clock()))
        return trackers

    def reconcile_pod(self, entry: Entry, lineage: list[Path]) -> set[Tracker]:
        """Gives the specs that list it, or that did until its deletion."""
        pod = entry.object if isinstance(entry.object, Pod) else None
        listed_before = self._index.listing(entry.ref.uid)
        placements = self._index.placements(entry, lineage) if pod else {}
        audience = public(placements)
        roots = [placements[tracker].parents[0].uid for tracker in audience if placements[tracker].parents]
        subject = self._subject(lineage, audience, roots)
        failing = False
        if pod and placements:
            node, consulted = self._judge(entry, pod)
            failing = node.verdict.health is Health.FAILING
            self._list(node, consulted, lineage, placements, listed_before)
            if audience:
                pod_status = node.columns.status if node.columns and not entry.deleted else ""
                self._events.announce(subject, entry, node.status, pod_status)
        if self._logs:
            rules = [tracker.spec.logs for tracker in audience]
            self._logs.reconcile(self._runtime, subject, entry, rules, failing=failing)
        self._unlist(entry, lineage, placements, listed_before)
        return set(placements)

    def release(self, uid: str, trackers: Collection[Tracker], *, is_pruned: bool) -> None:
        """Forgets what was kept for an object, as far as `trackers`, which show it, no longer need that."""
        if is_pruned:
            self._interrupted.discard(uid)
        if is_pruned or not public(trackers):
            self._events.forget(uid)
        if is_pruned or not trackers:
            self._lookups.forget(uid)
        if is_pruned or not (trackers or self._lookups.is_asked(uid)):
            self._evidence.forget(uid)

    def _judge(self, entry: Entry, pod: Pod) -> tuple[TreeNode, frozenset[Ref]]:
        """With the objects that its judge consulted."""
        uid = entry.ref.uid
        with self._lookups.asked_by(uid) as lookup:
            node = judge(entry, lookup)
        self._lookups.serve(uid)
        before = self._index.node_of(uid)
        if before and before.verdict != node.verdict:
            self._lookups.object_changed(entry)
        self._follow_its_init_container(entry, pod, node.verdict)
        return node, frozenset(lookup.consulted) if lookup.consulted else _NOTHING

    def _follow_its_init_container(self, entry: Entry, pod: Pod, verdict: Verdict) -> None:
        name = verdict.diagnosis.container if verdict.diagnosis and verdict.code is Code.INIT_WAITING else ""
        container = next((each for each in pod.containers if each.name == name), None) if name else None
        if not container or entry.deleted:
            self._evidence.init_logs.stop(entry.ref.uid)
        elif not self._evidence.init_logs.follow(pod, container):
            self._look_again(entry.ref.uid, _SECONDS_TO_ASK_AGAIN)

    def _list(
        self,
        node: TreeNode,
        consulted: frozenset[Ref],
        lineage: list[Path],
        placements: dict[Tracker, Placement],
        listed_before: set[Tracker],
    ) -> None:
        owners = tuple(path[0] for path in lineage[1:])
        for tracker, placement in placements.items():
            self._index.list_pod(tracker, ListedPod(node, owners, placement.parents, placement.ancestor_uid, consulted))
        if joined := public(placements.keys() - listed_before):
            self._runtime.events.publish(PodAdded(self._runtime.clock(), self._subject(lineage, joined)))

    def _unlist(
        self, entry: Entry, lineage: list[Path], placements: dict[Tracker, Placement], listed_before: set[Tracker]
    ) -> None:
        uid = entry.ref.uid
        left = listed_before | placements.keys() if entry.deleted else listed_before - placements.keys()
        if not left:
            return
        # Every deleted pod ends in a final phase. Only one that got there by itself has an outcome to keep.
        has_outcome = isinstance(entry.object, Pod) and entry.object.finished and uid not in self._interrupted
        for tracker in left:
            self._index.unlist_pod(tracker, uid, retain=has_outcome and tracker in placements)
        if audience := public(left):
            self._runtime.events.publish(PodRemoved(self._runtime.clock(), self._subject(lineage, audience)))

    def _subject(self, lineage: list[Path], trackers: list[Tracker], roots: Iterable[str] = ()) -> Subject:
        """`roots` adds the Services that select a pod to what is above it."""
        specs = sorted((tracker.spec.automatic, tracker.spec.name) for tracker in trackers)
        above = frozenset([*(path[0].uid for path in lineage[1:]), *roots])
        return Subject(self._runtime.context.name, lineage[0][0], tuple(name for _, name in specs), above)
