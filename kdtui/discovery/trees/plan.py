"""Works out what a spec needs from its cluster, given what is known so far."""

from collections.abc import Iterator

from msgspec import Struct, field

from kdtui.cluster.errors import NotFound
from kdtui.cluster.protocol import Query
from kdtui.discovery.trees.graph import Graph
from kdtui.discovery.trees.matching import Claim, Matcher
from kdtui.discovery.watches.catalog import Catalog
from kdtui.discovery.watches.informer import query_for
from kdtui.discovery.watches.informers import Mirror
from kdtui.model import kinds
from kdtui.model.errors import InputError, did_you_mean
from kdtui.model.objects import Ref
from kdtui.model.selector import Selector
from kdtui.model.spec import ALL_NAMESPACES, Spec, Watch
from kdtui.model.tree import Entry, Presence

_MOST_NAMES_COMPARED = 1000


class Plan(Struct, frozen=True):
    matcher: Matcher = field(default_factory=Matcher)
    queries: tuple[Query, ...] = ()
    roots: tuple[Entry, ...] = ()  # A placeholder with no UID stands for each object that is absent.


class Planner(Struct, frozen=True):
    graph: Graph
    catalog: Catalog
    mirror: Mirror

    def plan(self, spec: Spec, home: str) -> Plan:
        """`home` is the spec's own namespace."""
        everywhere, home = home == ALL_NAMESPACES, "" if home == ALL_NAMESPACES else home
        claims = [self._claim(watch, home) for watch in (*spec.watches, *spec.objects)]
        namespaces = {claim.namespace for claim in claims if not claim.kind or claim.kind.namespaced}
        if everywhere or (not namespaces and not spec.objects):
            namespaces = {home}
        elif (spec.selectors or spec.patterns) and (spec.namespace or not namespaces or not spec.objects):
            namespaces.add(home)
        queries = [query_for(kind, name) for name in sorted(namespaces) for kind in (kinds.POD, kinds.EVENT)]
        roots: list[Entry] = []
        for claim in claims:
            scope = "" if everywhere else claim.namespace
            wanted = (claim.kind, claim.kind and kinds.CHILD_KIND.get(claim.kind))
            queries += [query_for(kind, scope) for kind in wanted if kind]
            roots += self._found(claim) or self._absent(claim, scope, suggest=len(claims) < 10)
        services = tuple(pair for root in roots if not spec.selectors_only for pair in _service_selector(root))
        matcher = Matcher(
            tuple(claims), services, spec.selectors, spec.patterns, frozenset(namespaces), spec.selectors_only
        )
        return Plan(matcher, tuple(dict.fromkeys(queries)), tuple(roots))

    def _claim(self, watch: Watch, home: str) -> Claim:
        word = watch.kind_word
        if not word and (known := self.graph.entries.get(watch.uid)):
            word = f"{known.ref.kind}.{known.ref.group}"
        kind = self.catalog.find(word) if word else None
        return Claim(watch, kind, "" if kind and not kind.namespaced else watch.namespace or home)

    def _found(self, claim: Claim) -> list[Entry]:
        if claim.watch.uid:
            uids = self.graph.entries.keys() & {claim.watch.uid}
        elif claim.kind:
            uids = self.graph.named.get((claim.kind.group, claim.kind.name, claim.watch.name), set())
        else:
            return []
        found = [entry for uid in uids if claim.reaches((entry := self.graph.entries[uid]).ref)]
        return sorted(found, key=lambda entry: (entry.deleted, entry.ref.namespace, entry.ref.uid))

    def _absent(self, claim: Claim, scope: str, *, suggest: bool) -> list[Entry]:
        watch, kind = claim.watch, claim.kind
        if not watch.kind:
            return []  # A bare UID says nothing of what to look for.
        if not kind:
            ref = Ref(watch.api_version, watch.kind, claim.namespace, watch.name)
            answer = Presence.UNREADABLE if self.catalog.error else Presence.MISSING
            presence = answer if self.catalog.asked else Presence.PENDING
            return [Entry(ref, presence, note=self.catalog.explain(watch.kind_word))]
        ref = Ref(kind.api_version, kind.name, claim.namespace, watch.name)
        feed = self.mirror.open(query_for(kind, scope))
        if not feed.settled.is_set():
            return [Entry(ref, Presence.PENDING)]
        if not feed.listed and not isinstance(feed.error, NotFound):
            return [Entry(ref, Presence.UNREADABLE, note=str(feed.error))]
        where = f" in namespace {claim.namespace}" if claim.namespace else ""
        hint = ""
        if suggest and len(feed.store) <= _MOST_NAMES_COMPARED:
            hint = did_you_mean(watch.name, {other.metadata.name for other in feed.store.values()} - {watch.name})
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
