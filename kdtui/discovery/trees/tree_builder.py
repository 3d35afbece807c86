"""Builds a spec's trees from its roots, its pods and the graph."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime

from msgspec.structs import replace

from kdtui.discovery.trees.evidence import Evidence
from kdtui.discovery.trees.graph import Graph
from kdtui.discovery.trees.plan import Plan
from kdtui.model.health.facts import OwnerFacts
from kdtui.model.health.owners import judge_owner, status_of
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.rollouts.revisions import ranked
from kdtui.model.spec import Declared
from kdtui.model.tree import Entry, ListedPod, Presence, TreeNode

_DEEPEST = 50
_TOP = ""  # Stands for the parent of the roots.


class TreeBuilder:
    """A target shows all that it owns. The owner of a selected pod shows only the pods that the spec lists."""

    def __init__(
        self,
        graph: Graph,
        evidence: Evidence,
        now: datetime,
        pods: Mapping[str, ListedPod],
        idle_services: Mapping[str, list[Entry]],
        declared: Declared,
    ) -> None:
        self._graph = graph
        self._evidence = evidence
        self._now = now
        self._pods = pods
        self._idle_services = idle_services
        self._declared = declared
        self._on_the_way_to_pods: dict[str, dict[str, Ref]] = defaultdict(dict)  # Children, by their parent's UID.
        for uid, listed in pods.items():
            parent = _TOP
            for ref in listed.path:
                self._on_the_way_to_pods[parent][ref.uid] = ref
                parent = ref.uid
            self._on_the_way_to_pods[parent][uid] = listed.node.ref

    def build(self, plan: Plan) -> tuple[TreeNode, ...]:
        """The targets in their order, then the tops of selected pods by name."""
        tops = self._on_the_way_to_pods.pop(_TOP, {})
        top_names = {(ref.kind, ref.name) for ref in tops.values()}
        targets: dict[str | Ref, Entry] = {}
        for root in plan.roots:
            if root.ref.uid:
                targets[root.ref.uid] = self._graph.entries.get(root.ref.uid, root)
            elif (root.ref.kind, root.ref.name) not in top_names:
                targets[root.ref] = root  # Else a deleted object's retained pod says more than this placeholder.
        others = sorted((ref for uid, ref in tops.items() if uid not in targets), key=lambda ref: (ref.name, ref.uid))
        return (
            *(self._node_of(entry, (), under_target=True) for entry in targets.values()),
            *(self._node_at(ref, (), under_target=False) for ref in others),
        )

    def _node_at(self, ref: Ref, above: tuple[str, ...], *, under_target: bool) -> TreeNode:
        is_leaf_pod = ref.uid in self._pods and ref.uid not in self._on_the_way_to_pods
        if is_leaf_pod:
            return self._pods[ref.uid].node
        entry = self._graph.entries.get(ref.uid) or Entry(ref, Presence.DELETED)
        return self._node_of(entry, above, under_target=under_target)

    def _node_of(self, entry: Entry, above: tuple[str, ...], *, under_target: bool) -> TreeNode:
        uid = entry.ref.uid
        refs = dict(self._on_the_way_to_pods.get(uid, {}))
        if under_target:
            unlisted = self._graph.children.get(uid, set()) - self._pods.keys()
            owned = (self._graph.entries[child].ref for child in unlisted)
            refs |= {ref.uid: ref for ref in owned if not ref.is_a(kinds.POD)}
        path = (*above, uid)
        # Owners can form a cycle, or a chain of any length.
        below = [ref for ref in refs.values() if ref.uid not in above] if len(above) < _DEEPEST else []
        children = [self._node_at(ref, path, under_target=under_target) for ref in below]
        if uid in self._pods:  # A pod that owns other objects.
            return replace(self._pods[uid].node, children=tuple(sorted(children, key=lambda node: node.ref.name)))
        facts = OwnerFacts(
            entry=entry,
            status=status_of(entry, self._now),
            now=self._now,
            children=ranked(entry, children),
            events=self._evidence.events(uid),
            declared=None if above else self._declared.of(entry.ref),
            idle_backends=self._idle_services.get(uid),
        )
        return TreeNode(entry, facts.status, judge_owner(facts), tuple(facts.children))
