"""Finds the object in view among a spec's trees, as they are now."""

import msgspec
from msgspec.structs import replace

from kdtui.model.health.owners import status_of
from kdtui.model.kubernetes.objects import Document, Ref, Resource
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.time import Clock
from kdtui.model.tree import Presence, Related, SpecStatus, TreeNode
from kdtui.ui.tree.details.subject import Sighting


def in_a_tree(status: SpecStatus, ref: Ref) -> Sighting | None:
    for root in status.roots:
        for node in root.walk():
            if _is_the_same(node.ref, ref):
                return Sighting(node, _neighbours_of(node, root), _pods(status))
    return None


def as_a_neighbour(status: SpecStatus, ref: Ref, clock: Clock) -> Sighting | None:
    for root in status.roots:
        for related in root.related:
            if _is_the_same(related.entry.ref, ref):
                return Sighting(node_of(related, clock), pods=_pods(status))
    return None


def node_of(related: Related, clock: Clock) -> TreeNode:
    return TreeNode(related.entry, status_of(related.entry, clock()), related.verdict)


def completed(node: TreeNode, document: Document | None) -> TreeNode:
    """Where no watch has an object's spec and status, the document gives them."""
    entry = node.entry
    if not document or isinstance(entry.object, Resource | Pod):
        return node
    # A Resource cuts its spec down in place, so it is made from a copy.
    resource = msgspec.json.decode(msgspec.json.encode(document), type=Resource)
    presence = Presence.FETCHED if entry.presence is Presence.PENDING else entry.presence
    return replace(node, entry=replace(entry, presence=presence, object=resource))


def _is_the_same(found: Ref, wanted: Ref) -> bool:
    """One that was only named has no UID until it is read."""
    return found == wanted or (not wanted.uid and replace(found, uid="") == wanted)


def _neighbours_of(node: TreeNode, root: TreeNode) -> tuple[Related, ...]:
    """What is below a workload shares its neighbours, but for the nodes on which it has no pod."""
    used = {below.pod.spec.node_name for below in node.walk() if below.pod}
    return tuple(each for each in root.related if each.relation != "node" or each.entry.ref.name in used)


def _pods(status: SpecStatus) -> tuple[TreeNode, ...]:
    return tuple(listed.node for listed in status.pods)
