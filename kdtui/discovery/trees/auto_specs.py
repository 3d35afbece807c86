"""Makes an automatic spec for each top-level workload or bare pod that no other spec covers."""

from collections import Counter, defaultdict
from collections.abc import Collection

from msgspec import Struct, field
from msgspec.structs import replace

from kdtui.discovery.watches.informers import Informers, Need, query_for
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.spec import ALL_NAMESPACES, Spec, Target


class _Role(Struct, frozen=True, gc=False):
    is_pod: bool
    covered: bool  # By a spec that is not automatic.


_LOOSE_POD = _Role(is_pod=True, covered=False)
_COVERED_POD = _Role(is_pod=True, covered=True)
_LOOSE_WORKLOAD = _Role(is_pod=False, covered=False)


class _Family(Struct):
    """The pods and workloads under one top-level name."""

    members: dict[str, _Role] = field(default_factory=dict)
    tally: Counter[_Role] = field(default_factory=Counter)

    @property
    def needs_spec(self) -> bool:
        """Its pods decide, if it has any: a selector covers a workload without naming it."""
        return self.tally[_LOOSE_POD] > 0 or (self.tally[_LOOSE_WORKLOAD] > 0 and not self.tally[_COVERED_POD])


class AutoSpecMaker:
    def __init__(self, context: str, namespaces: tuple[str, ...], informers: Informers) -> None:
        self._context = context
        self._informers = informers
        self._families: dict[Ref, _Family] = defaultdict(_Family)
        self._top_of: dict[str, Ref] = {}
        self._orphans: list[Ref] = []
        self._made: dict[str, tuple[Ref, Spec]] = {}  # By name, each with what it was made for.
        self.namespaces = namespaces
        self._is_everywhere = namespaces == (ALL_NAMESPACES,)
        self.changed = True  # The specs may differ from those last given.
        scopes = [""] if self._is_everywhere else namespaces
        queries = [query_for(kind, scope) for scope in scopes for kind in (kinds.POD, *kinds.WORKLOADS)]
        # The specs will want the warnings, and asking only then would cost the first sync another round trip.
        warnings = {query_for(kinds.EVENT, scope): Need.PRIVATE for scope in scopes}
        by_query = informers.hold(self, dict.fromkeys(queries, Need.REQUIRED) | warnings)
        held = [by_query[query] for query in queries]
        self.pods = [informer for informer in held if informer.is_of_pods]
        self._workloads = [informer for informer in held if not informer.is_of_pods]

    def close(self) -> None:
        self._informers.hold(self, {})

    def knows_enough(self, *, others_may_cover: bool) -> bool:
        """With no other spec that might cover them, workloads get theirs while a long list of pods is still coming."""
        if not all(workload.settled.is_set() for workload in self._workloads):
            return False
        usable = [
            pods for pods in self.pods if pods.listed or (pods.is_mid_list and not (pods.error or others_may_cover))
        ]
        # One namespace that cannot be read must not hide the others.
        return bool(usable) and all(pods in usable or pods.error for pods in self.pods)

    def set_orphans(self, orphans: list[Ref]) -> None:
        """Each gets a spec too."""
        self.changed |= orphans != self._orphans
        self._orphans = orphans

    def observe(self, member: Ref, top: Ref, *, covered: bool) -> None:
        is_pod = member.is_a(kinds.POD)
        is_in_scope = self._is_everywhere or member.namespace in self.namespaces
        if not (is_in_scope and (is_pod or member.is_a(*kinds.WORKLOADS))):
            return
        top = replace(top, uid="", api_version=f"{top.group}/")  # A re-created workload keeps its spec.
        if self._top_of.get(member.uid) != top:
            self.forget(member.uid)
        self._top_of[member.uid] = top
        self._update(top, member.uid, _Role(is_pod, covered))

    def forget(self, uid: str) -> None:
        if top := self._top_of.pop(uid, None):
            self._update(top, uid, None)

    def specs(self, taken: Collection[str], hidden: Collection[str]) -> list[Spec]:
        """`taken` are the other specs' names, and `hidden` those of the disabled ones."""
        self.changed = False
        names = {top: self._name_of(top) for top, family in self._families.items() if family.needs_spec}
        uses = Counter([*names.values(), *taken])
        orphan_names = {orphan: f"{self._name_of(orphan)} ({orphan.kind})" for orphan in self._orphans}
        names |= orphan_names
        uses.update(orphan_names.values())
        made, self._made = self._made, {}
        for top, name in names.items():
            unique = name if uses[name] == 1 else f"{name} ({top.kind})"
            if name not in hidden and unique not in taken:
                earlier = made.get(unique)
                self._made[unique] = earlier if earlier and earlier[0] == top else (top, self._spec(unique, top))
        return [self._made[name][1] for name in sorted(self._made)]

    def _name_of(self, top: Ref) -> str:
        spans_namespaces = self._is_everywhere or len(self.namespaces) > 1
        return f"{top.namespace}/{top.name}" if spans_namespaces and top.namespace else top.name

    def _spec(self, name: str, top: Ref) -> Spec:
        own_namespace = top.namespace if self._is_everywhere else ""
        namespace = top.namespace if top.namespace in self.namespaces else self.namespaces[0]
        target = replace(Target.of(top.kind, top.group, top.name), namespace=own_namespace or None)
        return Spec(name=name, context=self._context, namespace=namespace, targets=(target,), automatic=True)

    def _update(self, top: Ref, uid: str, role: _Role | None) -> None:
        family = self._families[top]
        needed = family.needs_spec
        if before := family.members.pop(uid, None):
            family.tally[before] -= 1
        if role:
            family.members[uid] = role
            family.tally[role] += 1
        if not family.members:
            del self._families[top]
        self.changed |= needed != family.needs_spec
