"""Decides which pods a spec lists, and where they hang in its tree."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from kdtui.discovery.trees.graph import Path, main_line, name_of
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.patterns import TooSlow, is_found
from kdtui.model.spec import Target
from kdtui.model.tree import Entry

_ANY_POD = ()


class ResolvedTarget(Struct, frozen=True):
    """A spec's target, with its kind and namespace resolved."""

    target: Target
    kind: Kind | None  # None if the target names none, or one that the cluster lacks.
    namespace: str  # Empty: any.

    @property
    def key(self) -> Hashable:
        """Its UID, else its name as the graph has it. None while it cannot match anything."""
        if self.target.uid:
            return self.target.uid
        return (self.kind.group, self.kind.name, self.target.name) if self.kind else None

    def reaches(self, ref: Ref) -> bool:
        return not self.namespace or ref.namespace in ("", self.namespace)


def keys_of(lineage: Sequence[Path], labels: Mapping[str, str] | None = None) -> Iterator[Hashable]:
    """Every matcher that may want an object has one of these among its `keys`. Only pods give labels."""
    for path in lineage:
        yield from (path[0].uid, name_of(path[0]))
    if labels is not None:
        yield from (*labels.items(), _ANY_POD)


def _has_name(pattern: re.Pattern[str], name: str) -> bool:
    try:
        return is_found(pattern, name)
    except TooSlow:  # A pattern backtracks so long only while it fails.
        return False


def release_key(name: str) -> Hashable:
    return (name,)


class Placement(Struct, frozen=True, gc=False):
    """Where a pod hangs in a spec's tree."""

    parents: Path  # The root first.
    ancestor_uid: str = ""  # Of the target that brought it in. Empty for a selector's match.


class Matcher(Struct, frozen=True, dict=True):
    targets: tuple[ResolvedTarget, ...] = ()
    services: tuple[tuple[Ref, Selector], ...] = ()
    selectors: tuple[Selector, ...] = ()
    patterns: tuple[re.Pattern[str], ...] = ()
    namespaces: frozenset[str] = frozenset()  # Where its pods are watched; an empty name means everywhere.
    selectors_only: bool = False
    release: str = ""  # Its members are among the targets.

    @property
    def selects(self) -> bool:
        return bool(self.services or self.selectors or self.patterns)

    @cached_property
    def keys(self) -> set[Hashable]:
        """What `SpecIndex` files the spec under. One required label is enough to find a selector by."""
        keys = set(self._targets_by_key)
        if self.release:
            keys.update([release_key(self.release), release_key("")])
        if self.patterns:
            keys.add(_ANY_POD)
        for selector in (*self.selectors, *(selector for _, selector in self.services)):
            required = next((term for term in selector.requirements if term.operator == "In"), None)
            keys.update([(required.key, value) for value in required.values] if required else [_ANY_POD])
        return keys

    def looks_in(self, namespace: str) -> bool:
        return "" in self.namespaces or namespace in self.namespaces

    def path_from_target(self, lineage: Sequence[Path]) -> Path | None:
        """The path from the ancestor that the spec's earliest target names."""
        found = [
            (order, path)
            for path in lineage
            for key in (path[0].uid, name_of(path[0]))
            for order, resolved in self._targets_by_key.get(key, ())
            if resolved.reaches(path[0])
        ]
        return min(found, key=lambda pair: pair[0])[1] if found else None

    def place(self, pod: Entry, lineage: list[Path]) -> Placement | None:
        """None if the spec does not list the pod. Ownership outranks labels."""
        ref = pod.ref
        if not self.looks_in(ref.namespace):
            return None
        if not self.selectors_only and (path := self.path_from_target(lineage)):
            return Placement(path[:-1], ancestor_uid=path[0].uid)
        labels = pod.metadata.labels
        for service, selector in self.services:
            if service.namespace == ref.namespace and selector.matches(labels):
                return Placement((service, *main_line(lineage)[:-1]))
        labels_match = any(selector.matches(labels) for selector in self.selectors)
        if labels_match or any(_has_name(pattern, ref.name) for pattern in self.patterns):
            return Placement(main_line(lineage)[:-1])
        return None

    @cached_property
    def _targets_by_key(self) -> dict[Hashable, list[tuple[int, ResolvedTarget]]]:
        found: dict[Hashable, list[tuple[int, ResolvedTarget]]] = {}
        for order, resolved in enumerate(self.targets):
            if resolved.key:
                found.setdefault(resolved.key, []).append((order, resolved))
        return found
