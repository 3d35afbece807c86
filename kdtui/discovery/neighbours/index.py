"""The neighbours of one cluster, by name and by what they point at."""

from collections.abc import Iterable

from kdtui.model.health.edges import Key, targets_of
from kdtui.model.tree import Entry


def all_of(kind: str, namespace: str) -> Key:
    return Key(kind, namespace, "*")


NAMESPACES = all_of("Namespace", "")  # Its answer changes when a namespace gets its first neighbour of a kind.


class RelationIndex:
    def __init__(self) -> None:
        self._by_name: dict[Key, dict[str, Entry]] = {}  # By `all_of`, then by name.
        self._pointing: dict[Key, dict[str, Entry]] = {}  # By target, then by UID.

    @property
    def namespaces(self) -> set[str]:
        return {key.namespace for key in self._by_name}

    def get(self, key: Key) -> Entry | None:
        return self._by_name.get(all_of(key.kind, key.namespace), {}).get(key.name)

    def all(self, kind: str, namespace: str) -> list[Entry]:
        return list(self._by_name.get(all_of(kind, namespace), {}).values())

    def pointing_at(self, key: Key) -> list[Entry]:
        return list(self._pointing.get(key, {}).values())

    def put(self, entry: Entry) -> set[Key]:
        """Gives the keys whose answers have changed. A deleted entry is dropped."""
        ref = entry.ref
        key, group = Key(ref.kind, ref.namespace, ref.name), all_of(ref.kind, ref.namespace)
        before = self.get(key)
        if entry == before:
            return set()
        firsts = [] if group in self._by_name else [NAMESPACES]
        old_targets = targets_of(before) if before else []
        new_targets = [] if entry.deleted else targets_of(entry)
        if before:
            _drop(self._by_name, [group], ref.name)
            _drop(self._pointing, old_targets, before.ref.uid)
        if not entry.deleted:
            self._by_name.setdefault(group, {})[ref.name] = entry
        for target in new_targets:
            self._pointing.setdefault(target, {})[ref.uid] = entry
        return {key, group, *old_targets, *new_targets, *firsts}


def _drop(index: dict[Key, dict[str, Entry]], keys: Iterable[Key], name: str) -> None:
    for key in keys:
        index.get(key, {}).pop(name, None)
        if not index.get(key):
            index.pop(key, None)
