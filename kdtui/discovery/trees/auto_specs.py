"""Makes an automatic spec for each top-level workload or bare pod that no other spec covers."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from kdtui.cluster.protocol import Query
from kdtui.discovery.watches.informer import query_for
from kdtui.model import kinds
from kdtui.model.objects import Ref
from kdtui.model.spec import ALL_NAMESPACES, Spec, Target


class _Role(NamedTuple):
    is_pod: bool
    covered: bool  # By a spec that is not automatic.


_LOOSE_POD, _COVERED_POD, _LOOSE_WORKLOAD = _Role(True, False), _Role(True, True), _Role(False, False)


class _Family(Struct):
    """The pods and workloads under one top-level name."""

    members: dict[str, _Role] = field(default_factory=dict)
    tally: Counter[_Role] = field(default_factory=Counter)

    @property
    def needs_spec(self) -> bool:
        """Its pods decide, if it has any: a selector covers a workload without naming it."""
        return self.tally[_LOOSE_POD] > 0 or (self.tally[_LOOSE_WORKLOAD] > 0 and not self.tally[_COVERED_POD])


class AutoSpecMaker:
    def __init__(self, context: str, namespace: str) -> None:
        self.context, self.namespace = context, namespace
        self._families: dict[Ref, _Family] = {}
        self._top_of: dict[str, Ref] = {}
        self.changed = True

    @property
    def queries(self) -> list[Query]:
        scope = "" if self.namespace == ALL_NAMESPACES else self.namespace
        return [query_for(kind, scope) for kind in (kinds.POD, *kinds.WORKLOADS)]

    def observe(self, member: Ref, top: Ref, *, covered: bool) -> None:
        is_pod = member.is_a(kinds.POD)
        if self.namespace not in (ALL_NAMESPACES, member.namespace) or not (is_pod or member.is_a(*kinds.WORKLOADS)):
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
        tops = [top for top, family in self._families.items() if family.needs_spec]
        short = {
            top: f"{top.namespace}/{top.name}".lstrip("/") if self.namespace == ALL_NAMESPACES else top.name
            for top in tops
        }
        uses = Counter([*short.values(), *taken])
        specs = {}
        for top, name in short.items():
            unique = name if uses[name] == 1 else f"{name} ({top.kind})"
            if name not in hidden and unique not in taken:
                specs[unique] = self._spec(unique, top)
        return [specs[name] for name in sorted(specs)]

    def _spec(self, name: str, top: Ref) -> Spec:
        built_in = kinds.find_kind(f"{top.kind}.{top.group}", kinds.BUILT_IN)
        word = top.kind.lower() if built_in else f"{top.kind.lower()}.{top.group}"
        elsewhere = top.namespace if self.namespace == ALL_NAMESPACES else ""
        target = Target(kind=word, name=top.name, namespace=elsewhere or None)
        return Spec(name=name, context=self.context, namespace=self.namespace, targets=(target,), automatic=True)

    def _update(self, top: Ref, uid: str, role: _Role | None) -> None:
        family = self._families.get(top) or self._families.setdefault(top, _Family())
        needed = family.needs_spec
        if before := family.members.pop(uid, None):
            family.tally[before] -= 1
        if role:
            family.members[uid] = role
            family.tally[role] += 1
        if not family.members:
            del self._families[top]
        self.changed |= needed != family.needs_spec
