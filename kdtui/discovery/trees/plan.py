"""Works out what a spec needs from its cluster, given what is known so far."""

from collections.abc import Iterator

from msgspec import Struct, field

from kdtui.cluster.errors import NotFound
from kdtui.cluster.protocol import Query
from kdtui.discovery.trees.graph import Graph
from kdtui.discovery.trees.matching import Matcher, ResolvedTarget
from kdtui.discovery.watches.catalog import Catalog
from kdtui.discovery.watches.informer import query_for
from kdtui.discovery.watches.informers import Informers
from kdtui.model import kinds
from kdtui.model.errors import InputError, did_you_mean
from kdtui.model.objects import Ref
from kdtui.model.selector import Selector
from kdtui.model.spec import ALL_NAMESPACES, Spec, Target
from kdtui.model.tree import Entry, Presence

_MOST_NAMES_COMPARED = 1000


class Plan(Struct, frozen=True):
    matcher: Matcher = field(default_factory=Matcher)
    queries: tuple[Query, ...] = ()
    roots: tuple[Entry, ...] = ()  # A placeholder with no UID stands for each object that is absent.


class Planner(Struct, frozen=True):
    graph: Graph
    catalog: Catalog
    informers: Informers

    def plan(self, spec: Spec, home: str) -> Plan:
        """`home` is the spec's own namespace."""
        everywhere, home = home == ALL_NAMESPACES, "" if home == ALL_NAMESPACES else home
        targets = [self._resolve(target, home) for target in (*spec.targets, *spec.objects)]
        namespaces = {resolved.namespace for resolved in targets if not resolved.kind or resolved.kind.namespaced}
        if everywhere or (not namespaces and not spec.objects):
            namespaces = {home}
        elif (spec.selectors or spec.patterns) and (spec.namespace or not namespaces or not spec.objects):
            namespaces.add(home)
        queries = [query_for(kind, name) for name in sorted(namespaces) for kind in (kinds.POD, kinds.EVENT)]
        roots: list[Entry] = []
        for resolved in targets:
            scope = "" if everywhere else resolved.namespace
            wanted = (resolved.kind, resolved.kind and kinds.CHILD_KIND.get(resolved.kind))
            queries += [query_for(kind, scope) for kind in wanted if kind]
            roots += self._found(resolved) or self._absent(resolved, scope, suggest=len(targets) < 10)
        services = tuple(pair for root in roots if not spec.selectors_only for pair in _service_selector(root))
        matcher = Matcher(
            tuple(targets), services, spec.selectors, spec.patterns, frozenset(namespaces), spec.selectors_only
        )
        return Plan(matcher, tuple(dict.fromkeys(queries)), tuple(roots))

    def _resolve(self, target: Target, home: str) -> ResolvedTarget:
        word = target.kind_word
        if not word and (known := self.graph.entries.get(target.uid)):
            word = f"{known.ref.kind}.{known.ref.group}"
        kind = self.catalog.find(word) if word else None
        return ResolvedTarget(target, kind, "" if kind and not kind.namespaced else target.namespace or home)

    def _found(self, resolved: ResolvedTarget) -> list[Entry]:
        if resolved.target.uid:
            uids = self.graph.entries.keys() & {resolved.target.uid}
        elif resolved.kind:
            uids = self.graph.named.get((resolved.kind.group, resolved.kind.name, resolved.target.name), set())
        else:
            return []
        found = [entry for uid in uids if resolved.reaches((entry := self.graph.entries[uid]).ref)]
        return sorted(found, key=lambda entry: (entry.deleted, entry.ref.namespace, entry.ref.uid))

    def _absent(self, resolved: ResolvedTarget, scope: str, *, suggest: bool) -> list[Entry]:
        target, kind = resolved.target, resolved.kind
        if not target.kind:
            return []  # A bare UID says nothing of what to look for.
        if not kind:
            ref = Ref(target.api_version, target.kind, resolved.namespace, target.name)
            answer = Presence.UNREADABLE if self.catalog.error else Presence.MISSING
            presence = answer if self.catalog.asked else Presence.PENDING
            return [Entry(ref, presence, note=self.catalog.explain(target.kind_word))]
        ref = Ref(kind.api_version, kind.name, resolved.namespace, target.name)
        informer = self.informers.open(query_for(kind, scope))
        if not informer.settled.is_set():
            return [Entry(ref, Presence.PENDING)]
        if not informer.listed and not isinstance(informer.error, NotFound):
            return [Entry(ref, Presence.UNREADABLE, note=str(informer.error))]
        where = f" in namespace {resolved.namespace}" if resolved.namespace else ""
        hint = ""
        if suggest and len(informer.store) <= _MOST_NAMES_COMPARED:
            hint = did_you_mean(target.name, {other.metadata.name for other in informer.store.values()} - {target.name})
        return [Entry(ref, Presence.MISSING, note=f"There is no {ref}{where}.{hint}")]


def _service_selector(root: Entry) -> Iterator[tuple[Ref, Selector]]:
    """A Service stands for the pods that it selects. One with no selector selects none."""
    if root.ref.is_a(kinds.SERVICE) and not root.deleted:
        labels = root.resource.get("spec.selector")
        if labels and isinstance(labels, dict):
            try:
                yield root.ref, Selector.of_labels({key: str(value) for key, value in labels.items()})
            except InputError:  # Only in a saved file; a server would have refused it.
                return
