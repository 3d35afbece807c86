"""One cluster's specs, indexed so that an object finds those that concern it without a scan."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from kdtui.discovery.trees.graph import Path, unindex
from kdtui.discovery.trees.matching import Placement, keys_of, release_key
from kdtui.discovery.trees.plan import Plan
from kdtui.discovery.trees.tracker import Tracker
from kdtui.model.kubernetes.kinds import POD
from kdtui.model.kubernetes.objects import Annotations
from kdtui.model.tree import Entry, ListedPod, TreeNode


class SpecIndex:
    def __init__(self) -> None:
        self._by_key: dict[Hashable, set[Tracker]] = {}
        self._by_pod: dict[str, set[Tracker]] = {}
        self._by_parent: dict[str, Counter[Tracker]] = defaultdict(Counter)  # Listed pods under an object.
        self._changed: set[Tracker] = set()

    def touch(self, trackers: Iterable[Tracker]) -> None:
        for tracker in trackers:
            tracker.invalidate()
            self._changed.add(tracker)

    def take_changed(self) -> set[Tracker]:
        """Those touched since the last call."""
        changed, self._changed = self._changed, set()
        return changed

    def assign(self, tracker: Tracker, plan: Plan) -> None:
        before, after = tracker.plan.matcher.keys, plan.matcher.keys
        for key in before - after:
            unindex(self._by_key, key, tracker)
        for key in after - before:
            self._by_key.setdefault(key, set()).add(tracker)
        tracker.plan = plan

    def of_release(self, marks: Annotations) -> set[Tracker]:
        """A hook does not name its release, so it may be of any."""
        return self._candidates([release_key(marks.release)]) if marks.release or marks.hook else set()

    def listing(self, uid: str) -> set[Tracker]:
        """The specs that list the pod now."""
        return set(self._by_pod.get(uid, ()))

    def node_of(self, uid: str) -> TreeNode | None:
        """A pod with its verdict, if a spec lists it."""
        return next((tracker.pods[uid].node for tracker in self._by_pod.get(uid, ())), None)

    def targeting(self, lineage: list[Path]) -> set[Tracker]:
        """The specs that have an object, or one of its ancestors, as a target."""
        candidates = self._candidates(keys_of(lineage))
        return {tracker for tracker in candidates if tracker.plan.matcher.path_from_target(lineage)}

    def showing(self, uid: str) -> set[Tracker]:
        """The specs in which a listed pod hangs under this object."""
        return set(self._by_parent.get(uid, ()))

    def placements(self, pod: Entry, lineage: list[Path]) -> dict[Tracker, Placement]:
        """The specs that should list the pod."""
        candidates = self._candidates(keys_of(lineage, pod.metadata.labels))
        return {tracker: found for tracker in candidates if (found := tracker.plan.matcher.place(pod, lineage))}

    def concerned_with(self, entry: Entry, lineage: list[Path]) -> set[Tracker]:
        """The specs that show an object in any way, or should."""
        uid = entry.ref.uid
        placed = self.placements(entry, lineage) if entry.ref.is_a(POD) else {}
        return self.listing(uid) | self.showing(uid) | self.targeting(lineage) | placed.keys()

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
            counts = self._by_parent[ref.uid]
            counts[tracker] += step
            if not counts[tracker]:
                del counts[tracker]
            if not counts:
                del self._by_parent[ref.uid]
