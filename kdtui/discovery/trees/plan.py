"""Works out what a spec needs from its cluster, given what is known so far."""

import re
from collections.abc import Sequence

from msgspec import Struct, field

from kdtui.cluster.errors import NotFound, NotSaved
from kdtui.cluster.protocol import Context, Query
from kdtui.discovery.trees.evidence import normal_events_about
from kdtui.discovery.trees.graph import Graph
from kdtui.discovery.trees.matching import Matcher, ResolvedTarget
from kdtui.discovery.trees.releases import Release, Releases
from kdtui.discovery.watches.catalog import Catalog
from kdtui.discovery.watches.informers import Informers, Need, query_for
from kdtui.model.errors import did_you_mean
from kdtui.model.health.edges import selector_of
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.patterns import parse_pattern
from kdtui.model.spec import ALL_NAMESPACES, Spec, Target
from kdtui.model.tree import Entry, Presence

# Looking for a near miss costs targets times names, so it is done only for few of each.
_MOST_TARGETS_HINTED = 9
_MOST_NAMES_COMPARED = 1000

_EVERYWHERE = ""
_NAMED_BY_A_WORD = (*kinds.WORKLOADS, kinds.POD)


class Plan(Struct, frozen=True):
    matcher: Matcher = field(default_factory=Matcher)
    required: tuple[Query, ...] = ()  # Pods, the targets' kinds, and the kinds between the two.
    optional: tuple[Query, ...] = ()  # Warnings, and the other events of Jobs that may have come and gone.
    roots: tuple[Entry, ...] = ()  # A placeholder with no UID stands for each target that is absent.
    records: Query | None = None  # Helm's, of a release. They have no place in a tree.


class _Word(Struct, frozen=True):
    targets: list[ResolvedTarget] = []  # One of each kind that it may name.
    queries: list[Query] = []
    found: list[Entry] = []
    patterns: tuple[re.Pattern[str], ...] = ()


class Planner(Struct, frozen=True):
    context: Context
    graph: Graph
    catalog: Catalog
    informers: Informers
    releases: Releases

    def plan(self, spec: Spec, namespace: str) -> Plan:
        """`namespace` is the spec's own, or else its context's."""
        home = _EVERYWHERE if namespace == ALL_NAMESPACES else namespace
        release = self.releases.find(spec.release, home) if spec.release else Release()
        targets = [self._resolve(target, home) for target in (*spec.targets, *spec.objects)]
        targets += (_member(kind, ref) for kind, ref in release.members)
        namespaces = _pod_namespaces(spec, targets, home)
        required = [query_for(kinds.POD, name) for name in namespaces]
        required += release.required
        roots = []
        for target in targets:
            watched_in = _EVERYWHERE if home == _EVERYWHERE else target.namespace
            required += [query_for(kind, watched_in) for kind in _kinds_in_tree(target.kind)]
            found = self._found(target)
            if not found and target.target.kind:  # A bare UID says nothing of what is absent.
                found = [self._placeholder(target, watched_in, hint=len(targets) <= _MOST_TARGETS_HINTED)]
            roots += found
        word = self._word(spec.word, home) if spec.word else _Word()
        required += word.queries
        roots += [*word.found, *release.itself]
        matcher = Matcher(
            targets=(*targets, *word.targets),
            services=() if spec.selectors_only else _service_selectors(roots),
            selectors=spec.selectors,
            patterns=spec.patterns + word.patterns,
            namespaces=frozenset(namespaces),
            selectors_only=spec.selectors_only,
            release=spec.release,
        )
        optional = [query_for(kinds.EVENT, name) for name in namespaces]
        absent_jobs = (root.ref for root in roots if root.presence is Presence.MISSING and root.ref.is_a(kinds.JOB))
        optional += {normal_events_about(job.kind, job.namespace) for job in absent_jobs}
        return Plan(matcher, tuple(dict.fromkeys(required)), tuple(optional), tuple(roots), release.records)

    def _word(self, word: str, home: str) -> _Word:
        """It is a pattern only once no object is known to have that name, or other pods' logs would begin to show."""
        targets = [ResolvedTarget(Target(kind=kind.name, name=word), kind, home) for kind in _NAMED_BY_A_WORD]
        queries = [query_for(kind, home) for kind in _NAMED_BY_A_WORD]
        found = [entry for target in targets for entry in self._found(target)]
        informers = [self.informers.open(query, Need.PRIVATE) for query in queries]
        is_pattern = not found and all(informer.settled.is_set() for informer in informers)
        return _Word(targets, queries, found, (parse_pattern(word),) if is_pattern else ())

    def _resolve(self, target: Target, home: str) -> ResolvedTarget:
        word = target.kind_word
        if not word and (known := self.graph.entries.get(target.uid)):
            word = f"{known.ref.kind}.{known.ref.group}"
        kind = self.catalog.find(word) if word else None
        is_cluster_scoped = kind is not None and not kind.namespaced
        return ResolvedTarget(target, kind, _EVERYWHERE if is_cluster_scoped else target.namespace or home)

    def _found(self, resolved: ResolvedTarget) -> list[Entry]:
        """Several when the target reaches all namespaces, or its object has been made again. Live ones come first."""
        target, kind = resolved.target, resolved.kind
        if target.uid:
            uids = self.graph.entries.keys() & {target.uid}
        elif kind:
            uids = self.graph.named.get((kind.group, kind.name, target.name), set())
        else:
            return []
        entries = [self.graph.entries[uid] for uid in uids]
        reached = [entry for entry in entries if resolved.reaches(entry.ref)]
        return sorted(reached, key=lambda entry: (entry.deleted, entry.ref.namespace, entry.ref.uid))

    def _placeholder(self, resolved: ResolvedTarget, watched_in: str, *, hint: bool) -> Entry:
        """Says whether the target is still being looked for, cannot be looked for, or does not exist."""
        target, kind = resolved.target, resolved.kind
        if not kind:
            return self._placeholder_of_unknown_kind(resolved)
        ref = Ref(kind.api_version, kind.name, resolved.namespace, target.name)
        informer = self.informers.open(query_for(kind, watched_in), Need.PRIVATE)  # The spec's hold raises the need.
        if not informer.settled.is_set():
            return Entry(ref, Presence.PENDING)
        if not informer.listed and not isinstance(informer.error, NotFound):
            is_unsaved = isinstance(informer.error, NotSaved)
            return Entry(ref, Presence.UNREADABLE, note=str(informer.error), is_unsaved=is_unsaved)
        if (kind, resolved.namespace) in self.context.not_saved:
            note = f"The saved cluster leaves out the {kind.plural} of namespace {resolved.namespace}."
            return Entry(ref, Presence.UNREADABLE, note=note, is_unsaved=True)
        where = f" in namespace {resolved.namespace}" if resolved.namespace else ""
        suggestion = ""
        if hint and len(informer.store) <= _MOST_NAMES_COMPARED:
            other_names = {other.metadata.name for other in informer.store.values()} - {target.name}
            suggestion = did_you_mean(target.name, other_names)
        return Entry(
            ref, Presence.MISSING, note=f"There is no {ref}{where}.{suggestion}", suggests_a_name=bool(suggestion)
        )

    def _placeholder_of_unknown_kind(self, resolved: ResolvedTarget) -> Entry:
        target = resolved.target
        if not self.catalog.asked:
            presence = Presence.PENDING
        else:
            presence = Presence.UNREADABLE if self.catalog.error else Presence.MISSING
        ref = Ref(target.api_version, target.kind, resolved.namespace, target.name)
        word = target.kind_word
        return Entry(
            ref, presence, note=self.catalog.explain(word), suggests_a_name=bool(self.catalog.suggestion(word))
        )


def _member(kind: Kind, ref: Ref) -> ResolvedTarget:
    return ResolvedTarget(Target(api_version=ref.api_version, kind=ref.kind, name=ref.name), kind, ref.namespace)


def _pod_namespaces(spec: Spec, targets: Sequence[ResolvedTarget], home: str) -> list[str]:
    """Where the spec's pods are watched: beside its targets, and at home."""
    if home == _EVERYWHERE:
        return [home]
    namespaces = {resolved.namespace for resolved in targets if not resolved.kind or resolved.kind.namespaced}
    selects = bool(spec.selectors or spec.patterns)
    # Manifests say where their application lives. A role may not even reach the context's default namespace.
    manifests_say_where = bool(spec.objects and namespaces) and not spec.namespace
    names_no_place = not namespaces and not spec.objects
    needs_home = names_no_place or (selects and not manifests_say_where)
    return sorted(namespaces | {home} if needs_home else namespaces)


def _kinds_in_tree(kind: Kind | None) -> list[Kind]:
    """The kind itself, and the one through which it owns its pods."""
    if kind is None:
        return []
    return [kind, kinds.CHILD_KIND[kind]] if kind in kinds.CHILD_KIND else [kind]


def _service_selectors(roots: Sequence[Entry]) -> tuple[tuple[Ref, Selector], ...]:
    """A Service stands for the pods that it selects. One with no selector selects none."""
    services = (root for root in roots if root.ref.is_a(kinds.SERVICE) and not root.deleted)
    return tuple((service.ref, selector) for service in services if (selector := selector_of(service)))
