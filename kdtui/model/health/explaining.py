"""Gives a tree what only its surroundings can tell: its neighbours, and the root of its fault."""

from msgspec.structs import replace

from kdtui.model.health.lookup import Lookup
from kdtui.model.health.neighbours import judge_as_a_neighbour, neighbours_of, routes_to
from kdtui.model.health.roots import hint_for, traced
from kdtui.model.health.workload import Workload, workload_of
from kdtui.model.kubernetes import kinds
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import Diagnosis, Health, Verdict


def explained(root: TreeNode, around: Lookup) -> TreeNode:
    if not root.ref.uid or root.entry.deleted:
        return root
    if (verdict := judge_as_a_neighbour(root, around)) and _says_more(verdict, root.verdict):
        root = replace(root, verdict=verdict)
    workload = workload_of(root)
    is_a_service = root.ref.is_a(kinds.SERVICE)
    related = tuple(routes_to(root.entry, around)) if is_a_service else neighbours_of(workload, around)
    return replace(_with_its_root(root, workload, around), related=related)


def _says_more(verdict: Verdict, own: Verdict) -> bool:
    return verdict.health is Health.FAILING or (bool(verdict.note) and own.health is Health.HEALTHY)


def _with_its_root(root: TreeNode, workload: Workload, around: Lookup) -> TreeNode:
    diagnosis = root.verdict.diagnosis
    subject = next((node for node in root.walk() if node.ref == diagnosis.subject), None) if diagnosis else None
    if not (diagnosis and subject):
        return root
    deeper = traced(diagnosis, subject.entry, workload, around)
    if deeper is not diagnosis:
        root = _rediagnosed(root, diagnosis, deeper)
    hint = hint_for(deeper, subject.entry, workload, around)
    return replace(root, verdict=replace(root.verdict, note=hint)) if hint else root


def _rediagnosed(node: TreeNode, before: Diagnosis, after: Diagnosis) -> TreeNode:
    """All the way down to the subject."""
    own = node.verdict.diagnosis
    if not own or own.subject != before.subject:
        return node
    children = tuple(_rediagnosed(child, before, after) for child in node.children)
    # An owner may have added words of its own, such as that its deadline has passed.
    deeper = replace(
        own, message=own.message + after.message[len(before.message) :], chain=after.chain, next=after.next
    )
    return replace(node, verdict=replace(node.verdict, diagnosis=deeper), children=children)
