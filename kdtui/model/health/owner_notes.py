"""Carries a hint about a pod up to its owners, since only the top of a tree is always in view."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from kdtui.model.health.facts import OwnerFacts
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import State
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import Verdict


def with_note_of_a_pod(verdict: Verdict, facts: OwnerFacts) -> Verdict:
    """An owner's own note comes first. A Deployment speaks for its ReplicaSets."""
    is_spoken_for = facts.ref.is_a(kinds.REPLICA_SET) and bool(facts.entry.metadata.owner_references)
    if verdict.note or is_spoken_for or facts.status.state is State.NOT_FOUND:
        return verdict
    note = next(_notes(facts.children, verdict, is_old=False), "")
    return replace(verdict, note=note) if note else verdict


def _notes(nodes: Sequence[TreeNode], owner: Verdict, *, is_old: bool) -> Iterator[str]:
    for node in nodes:
        if node.children:
            yield from _notes(node.children, owner, is_old=is_old or node.old)
        elif (node.verdict.note or node.verdict.diagnosis) and (note := _note_of(node, owner, is_old or node.old)):
            yield f"{node.ref}: {note}"


def _note_of(node: TreeNode, owner: Verdict, is_old: bool) -> str:
    pod = node.pod
    if not pod:
        return ""
    if owner.diagnosis and owner.diagnosis.subject == node.ref:
        return node.verdict.note
    if node.entry.deleted:
        return ""
    # A pod that is leaving no longer counts for its owner's health, so its trouble is only a note there.
    if pod.deleting:
        return node.verdict.cause if node.verdict.lasts else node.verdict.note
    return "" if is_old or pod.finished else node.verdict.note
