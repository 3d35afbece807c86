"""Builds trees from the bottom up, since an owner's verdict rests on those of its children."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from kdtui.discovery.trees.graph import Graph, Path
from kdtui.model.health.judge import judge
from kdtui.model.health.lookup import Lookup
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.spec import Declared, Target
from kdtui.model.tree import Entry, Presence, TreeNode

_DEEPEST = 50
_TOP = ""  # Stands for the parent of the roots.


class TreeBuilder:
    """A target shows all that it owns. The owner of a selected pod shows only the pods that were selected."""

    def __init__(self, graph: Graph, lookup: Lookup, pods: Iterable[tuple[Path, TreeNode]]) -> None:
        """Each pod is already judged, and comes with its parents, the root first."""
        self._graph = graph
        self._lookup = lookup
        self._pods: dict[str, TreeNode] = {}
        self._on_the_way_to_pods: dict[str, dict[str, Ref]] = defaultdict(dict)  # Children, by their parent's UID.
        for parents, node in pods:
            pod = node.ref
            self._pods[pod.uid] = node
            parent = _TOP
            for ref in (*parents, pod):
                self._on_the_way_to_pods[parent][ref.uid] = ref
                parent = ref.uid

    def build(self, roots: Sequence[Entry] = (), declared: Declared | None = None) -> tuple[TreeNode, ...]:
        """The targets in their order, then the tops of selected pods by name."""
        tops = self._on_the_way_to_pods.pop(_TOP, {})
        top_names = {(ref.kind, ref.name) for ref in tops.values()}
        targets: dict[str | Ref, Entry] = {}
        for root in roots:
            if root.ref.uid:
                targets[root.ref.uid] = self._graph.entries.get(root.ref.uid, root)
            elif (root.ref.kind, root.ref.name) not in top_names:
                targets[root.ref] = root  # Else a deleted object's retained pod says more than this placeholder.
        others = sorted((ref for uid, ref in tops.items() if uid not in targets), key=lambda ref: (ref.name, ref.uid))
        return (
            *(self.below(entry, declared.of(entry.ref) if declared else None) for entry in targets.values()),
            *(self._node_at(ref, (), under_target=False) for ref in others),
        )

    def below(self, target: Entry, declared: Target | None = None) -> TreeNode:
        return self._node_of(target, (), under_target=True, declared=declared)

    def _node_at(self, ref: Ref, above: tuple[str, ...], *, under_target: bool) -> TreeNode:
        is_leaf_pod = ref.uid in self._pods and ref.uid not in self._on_the_way_to_pods
        if is_leaf_pod:
            return self._pods[ref.uid]
        entry = self._graph.entries.get(ref.uid) or Entry(ref, Presence.DELETED)
        return self._node_of(entry, above, under_target=under_target)

    def _node_of(
        self, entry: Entry, above: tuple[str, ...], *, under_target: bool, declared: Target | None = None
    ) -> TreeNode:
        uid = entry.ref.uid
        refs = dict(self._on_the_way_to_pods.get(uid, {}))
        if under_target:
            unlisted = (child for child in self._graph.children.get(uid, ()) if child not in self._pods)
            owned = (self._graph.entries[child].ref for child in unlisted)
            refs |= {ref.uid: ref for ref in owned if not ref.is_a(kinds.POD)}
        # Owners can form a cycle, or a chain of any length.
        below = [ref for ref in refs.values() if ref.uid not in above] if len(above) < _DEEPEST else []
        children = [self._node_at(ref, (*above, uid), under_target=under_target) for ref in below]
        if uid in self._pods:  # A pod that owns other objects.
            return replace(self._pods[uid], children=tuple(sorted(children, key=lambda node: node.ref.name)))
        return judge(entry, self._lookup, children, declared)
