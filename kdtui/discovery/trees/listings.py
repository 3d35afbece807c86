"""Decides which specs list an object, judges it, and tells subscribers and log streams what changed."""

from collections.abc import Callable, Collection, Iterable, Iterator

from kdtui.discovery.logs.streams import LogStreams
from kdtui.discovery.runtime import ClusterRuntime
from kdtui.discovery.trees.evidence import Evidence
from kdtui.discovery.trees.graph import Path
from kdtui.discovery.trees.matching import Placement
from kdtui.discovery.trees.object_events import ObjectEvents
from kdtui.discovery.trees.spec_index import SpecIndex
from kdtui.discovery.trees.tracker import Tracker
from kdtui.model.events import PodAdded, PodRemoved, Subject
from kdtui.model.health.facts import OwnerFacts
from kdtui.model.health.owners import changes_with_time, judge_owner, status_of
from kdtui.model.health.pod_facts import PodFacts
from kdtui.model.health.pod_startup import INIT_WAITING, running_init_container
from kdtui.model.health.pods import judge_pod
from kdtui.model.kubernetes.columns import columns
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.tree import Entry, ListedPod, TreeNode
from kdtui.model.verdict import Health, Verdict

_SECONDS_TO_ASK_AGAIN = 60  # For room among the init containers whose logs are read.
_SECONDS_TO_LOOK_AT_A_ROLLOUT = 2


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
        evidence: Evidence,
        logs: LogStreams | None,
        look_again: Callable[[str, float], None],
    ) -> None:
        """`look_again` asks for a UID to be reconciled in so many seconds."""
        self._runtime = runtime
        self._index = index
        self._evidence = evidence
        self._logs = logs
        self._look_again = look_again
        self._events = ObjectEvents(runtime, evidence)
        self._interrupted: set[str] = set()  # Pods that were told to stop before they had finished.

    def sighted(self, pod: Pod) -> None:
        """For what the queue would lose, by collapsing a pod's changes into its latest state."""
        self._events.sighted(pod)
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
        if trackers and changes_with_time(entry) and not entry.deleted:
            self._index.touch(trackers)  # It may be here because it is due, with no change of its own.
            self._look_again_when_due(entry)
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
            node = self._judge(entry, pod)
            failing = node.verdict.health is Health.FAILING
            self._list(node, lineage, placements, listed_before)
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
            self._evidence.forget(uid)

    def _judge(self, entry: Entry, pod: Pod) -> TreeNode:
        uid = entry.ref.uid
        now = self._runtime.clock()
        verdict = judge_pod(PodFacts(entry.ref, pod, now, self._evidence.events(uid), self._evidence.last_lines(uid)))
        if verdict.expires and not entry.deleted:
            self._look_again(uid, (verdict.expires - now).total_seconds())
        if verdict.health is Health.FAILING and not entry.deleted:
            for container in pod.containers:
                if container.crash:
                    self._evidence.read(pod, container.name, container.crash)
        self._follow_its_init_container(entry, pod, verdict)
        return TreeNode(entry, status_of(entry, now), verdict, columns=columns(pod))

    def _follow_its_init_container(self, entry: Entry, pod: Pod, verdict: Verdict) -> None:
        is_waiting = verdict.diagnosis is not None and verdict.diagnosis.code == INIT_WAITING and not entry.deleted
        container = running_init_container(pod) if is_waiting else None
        if not container:
            self._evidence.init_logs.stop(entry.ref.uid)
        elif not self._evidence.init_logs.follow(pod, container):
            self._look_again(entry.ref.uid, _SECONDS_TO_ASK_AGAIN)

    def _look_again_when_due(self, owner: Entry) -> None:
        """Its times do not depend on its children, so it is judged without them."""
        now = self._runtime.clock()
        verdict = judge_owner(OwnerFacts(entry=owner, status=status_of(owner, now), now=now))
        if verdict.expires:
            self._look_again(owner.ref.uid, (verdict.expires - now).total_seconds())

    def _list(
        self, node: TreeNode, lineage: list[Path], placements: dict[Tracker, Placement], listed_before: set[Tracker]
    ) -> None:
        owners = tuple(path[0] for path in lineage[1:])
        for tracker, placement in placements.items():
            self._index.list_pod(tracker, ListedPod(node, owners, placement.parents, placement.ancestor_uid))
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
