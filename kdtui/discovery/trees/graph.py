"""Who owns whom in one cluster. An owner that is not known yet, or no longer exists, has a placeholder."""

from collections.abc import Hashable, Iterable, Iterator
from typing import TypeVar

from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.tree import Entry, Presence

Path = tuple[Ref, ...]
"""From an ancestor down to an object, both included."""

Name = tuple[str, str, str]
_K = TypeVar("_K", bound=Hashable)
_V = TypeVar("_V", bound=Hashable)


def name_of(ref: Ref) -> Name:
    return ref.group, ref.kind, ref.name


def unindex(index: dict[_K, set[_V]], key: _K, value: _V) -> None:
    """Empty sets go too, so that an index never outgrows what it indexes."""
    if key in index:
        index[key].discard(value)
        if not index[key]:
            del index[key]


class Graph:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.children: dict[str, set[str]] = {}
        self.named: dict[Name, set[str]] = {}
        self.pods: dict[str, set[str]] = {}  # By namespace.
        # The pods with each value of a label, by namespace and label. Only labels that have been asked for are kept.
        self._labelled: dict[str, dict[str, dict[str, set[str]]]] = {}

    def put(self, entry: Entry) -> list[str]:
        """Store an entry, and give the UIDs of all objects whose place in a tree it may have changed."""
        ref = entry.ref
        before = self.entries.get(ref.uid)
        if entry == before:
            return []
        self.entries[ref.uid] = entry
        self._index_labels(before, entry)
        owners = entry.metadata.owner_references
        keeps_its_place = before and before.presence is entry.presence and before.metadata.owner_references == owners
        if keeps_its_place:
            return [ref.uid]
        touched = [ref.uid, *(self._unlink(before) if before else ())]
        self.named.setdefault(name_of(ref), set()).add(ref.uid)
        if isinstance(entry.object, Pod):
            self.pods.setdefault(ref.namespace, set()).add(ref.uid)
        for owner in owners:
            if owner.uid and owner.uid != ref.uid:
                self.children.setdefault(owner.uid, set()).add(ref.uid)
                if owner.uid not in self.entries:
                    named = Ref(owner.api_version, owner.kind, ref.namespace, owner.name, owner.uid)
                    touched += self.put(Entry(named, Presence.PENDING))
        return [*touched, *self.descendants(ref.uid)]

    def prune(self, uid: str) -> list[str]:
        """Drop the entry if no watch shows it and no child names it. Gives its owners, which may follow."""
        entry = self.entries[uid]
        if entry.presence is Presence.WATCHED or uid in self.children:
            return []
        del self.entries[uid]
        self._index_labels(entry, None)
        return self._unlink(entry)

    def lineage(self, uid: str) -> list[Path]:
        """A path to the object from itself and from each ancestor, in pre-order with controllers first."""
        paths = []
        seen = set()
        stack = [(uid, Path())]
        while stack:
            uid, below = stack.pop()
            if uid not in seen and (entry := self.entries.get(uid)):
                seen.add(uid)
                path = (entry.ref, *below)
                paths.append(path)
                owners = sorted(entry.metadata.owner_references, key=lambda owner: not owner.controller)
                stack += [(owner.uid, path) for owner in reversed(owners)]
        return paths

    def descendants(self, uid: str) -> Iterator[str]:
        seen = {uid}
        stack = [uid]
        while stack:
            fresh = self.children.get(stack.pop(), set()) - seen
            seen |= fresh
            stack += fresh
            yield from fresh

    def selected(self, namespace: str, selector: Selector) -> Iterator[Entry]:
        """The pods that match, found without a scan if the selector requires a label."""
        uids: Iterable[str] = self.pods.get(namespace, ())
        if required := next((term for term in selector.requirements if term.operator == "In"), None):
            by_value = self._pods_by_value(namespace, required.key)
            uids = (uid for value in required.values for uid in by_value.get(value, ()))
        return (pod for pod in map(self.entries.__getitem__, uids) if selector.matches(pod.metadata.labels))

    def _pods_by_value(self, namespace: str, label: str) -> dict[str, set[str]]:
        by_label = self._labelled.setdefault(namespace, {})
        if label not in by_label:
            by_label[label] = {}
            for uid in self.pods.get(namespace, ()):
                if (value := self.entries[uid].metadata.labels.get(label)) is not None:
                    by_label[label].setdefault(value, set()).add(uid)
        return by_label[label]

    def _index_labels(self, before: Entry | None, after: Entry | None) -> None:
        for entry, is_present in ((before, False), (after, True)):
            if not (entry and isinstance(entry.object, Pod)):
                continue
            for label, by_value in self._labelled.get(entry.ref.namespace, {}).items():
                value = entry.metadata.labels.get(label)
                if value is not None and is_present:
                    by_value.setdefault(value, set()).add(entry.ref.uid)
                elif value is not None:
                    unindex(by_value, value, entry.ref.uid)

    def _unlink(self, entry: Entry) -> list[str]:
        ref = entry.ref
        unindex(self.named, name_of(ref), ref.uid)
        unindex(self.pods, ref.namespace, ref.uid)
        for owner in entry.metadata.owner_references:
            unindex(self.children, owner.uid, ref.uid)
        return [owner.uid for owner in entry.metadata.owner_references]


def main_line(lineage: list[Path]) -> Path:
    """The path from the top-level owner, by way of controllers."""
    # In pre-order, the paths grow by one step each until the first top is reached. Later ones are side branches.
    return [path for depth, path in enumerate(lineage, start=1) if len(path) == depth][-1]
