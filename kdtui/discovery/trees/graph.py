"""Who owns whom in one cluster. An owner that is not known yet, or no longer exists, has a placeholder."""

from collections.abc import Hashable, Iterator
from typing import TypeVar

from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.pod import Pod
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

    def put(self, entry: Entry) -> list[str]:
        """Store an entry, and give the UIDs of all objects whose place in a tree it may have changed."""
        ref = entry.ref
        before = self.entries.get(ref.uid)
        if entry == before:
            return []
        self.entries[ref.uid] = entry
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
