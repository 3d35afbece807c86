"""One cluster's specs, indexed so that an object finds those that concern it without a scan."""

from collections import Counter
from collections.abc import Hashable, Iterable

from kdtui.discovery.trees.graph import Path, unindex
from kdtui.discovery.trees.matching import keys_of
from kdtui.discovery.trees.plan import Plan
from kdtui.discovery.trees.tracker import Tracker
from kdtui.model.events import Subject
from kdtui.model.tree import Entry, ListedPod


class SpecIndex:
    def __init__(self) -> None:
        self._by_key: dict[Hashable, set[Tracker]] = {}
        self._by_pod: dict[str, set[Tracker]] = {}
        self._by_parent: dict[str, Counter[Tracker]] = {}  # How many listed pods hang under an object.
        self.changed: set[Tracker] = set()

    def touch(self, trackers: Iterable[Tracker]) -> None:
        for tracker in trackers:
            tracker.invalidate()
            self.changed.add(tracker)

    def assign(self, tracker: Tracker, plan: Plan) -> None:
        before, after = tracker.plan.matcher.keys, plan.matcher.keys
        for key in before - after:
            unindex(self._by_key, key, tracker)
        for key in after - before:
            self._by_key.setdefault(key, set()).add(tracker)
        tracker.plan = plan

    def listing(self, uid: str) -> set[Tracker]:
        return set(self._by_pod.get(uid, ()))

    def targeting(self, lineage: list[Path]) -> set[Tracker]:
        """The specs that watch an object or one of its ancestors."""
        return {
            tracker for tracker in self._candidates(keys_of(lineage)) if tracker.plan.matcher.path_from_target(lineage)
        }

    def showing(self, uid: str) -> set[Tracker]:
        return set(self._by_parent.get(uid, ()))

    def placements(self, pod: Entry, lineage: list[Path]) -> dict[Tracker, tuple[Path, str]]:
        candidates = self._candidates(keys_of(lineage, pod.metadata.labels))
        return {tracker: place for tracker in candidates if (place := tracker.plan.matcher.place(pod, lineage))}

    def list_pod(self, tracker: Tracker, listed: ListedPod) -> None:
        uid = listed.node.ref.uid
        if (before := tracker.pods.get(uid)) == listed:
            return
        if not before or before.path != listed.path:
            self._count(tracker, listed.path, +1)
            self._count(tracker, before.path if before else (), -1)
        self._by_pod.setdefault(uid, set()).add(tracker)
        tracker.list_pod(listed)
        self.touch([tracker])

    def unlist_pod(self, tracker: Tracker, uid: str, *, retain: bool = False) -> None:
        self._count(tracker, tracker.pods[uid].path, -1)
        unindex(self._by_pod, uid, tracker)
        tracker.unlist_pod(uid, retain=retain)
        self.touch([tracker])

    def _candidates(self, keys: Iterable[Hashable]) -> set[Tracker]:
        return {tracker for key in keys for tracker in self._by_key.get(key, ())}

    def _count(self, tracker: Tracker, path: Path, step: int) -> None:
        for ref in path:
            counts = self._by_parent.get(ref.uid) or self._by_parent.setdefault(ref.uid, Counter())
            counts[tracker] += step
            if not counts[tracker]:
                del counts[tracker]
            if not counts:
                del self._by_parent[ref.uid]


def subject_of(context: str, lineage: list[Path], trackers: Iterable[Tracker], services: Iterable[str] = ()) -> Subject:
    specs = sorted(trackers, key=lambda tracker: (tracker.spec.automatic, tracker.spec.name))
    above = frozenset([*(path[0].uid for path in lineage[1:]), *services])
    return Subject(context, lineage[0][0], tuple(tracker.spec.name for tracker in specs), above)
