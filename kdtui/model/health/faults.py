"""Gathers the faults and notes of some trees. Several objects with one root are told once."""

from collections.abc import Hashable, Iterator, Sequence

from msgspec import Struct

from kdtui.model.kubernetes.objects import Ref
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import Diagnosis, Health, Verdict


class Fault(Struct, frozen=True):
    """One object that is not well."""

    ref: Ref
    health: Health
    diagnosis: Diagnosis
    subject: TreeNode | None  # Where the symptom is, if that is in a tree.
    hint: str = ""


class Remark(Struct, frozen=True):
    ref: Ref
    note: str


def faults_in(roots: Sequence[TreeNode]) -> list[list[Fault]]:
    """By their root, the worst first. In each list the one nearest to the root comes first."""
    faults = {fault.ref: fault for fault in reversed([fault for root in roots for fault in _faults_of(root)])}
    owners = {node.ref: _controller_of(node) for root in roots for node in root.walk() if node.pod}
    by_root: dict[Hashable, list[Fault]] = {}
    for fault in reversed(faults.values()):
        by_root.setdefault(_root_of(fault, owners), []).append(fault)
    groups = [sorted(group, key=_distance) for group in by_root.values()]
    return sorted(groups, key=lambda group: all(fault.health is not Health.FAILING for fault in group))


def remarks_in(roots: Sequence[TreeNode]) -> list[Remark]:
    """What is at rest on purpose, is not judged, or is only a hint."""
    verdicts = (pair for root in roots for pair in _verdicts_of(root))
    return list(
        dict.fromkeys(Remark(ref, verdict.note) for ref, verdict in verdicts if verdict.note and not verdict.diagnosis)
    )


def _verdicts_of(root: TreeNode) -> Iterator[tuple[Ref, Verdict]]:
    yield root.ref, root.verdict
    yield from ((related.entry.ref, related.verdict) for related in root.related)


def _faults_of(root: TreeNode) -> Iterator[Fault]:
    if diagnosis := root.verdict.diagnosis:
        subject = next((node for node in root.walk() if node.ref == diagnosis.subject), None)
        yield Fault(root.ref, root.verdict.health, diagnosis, subject, root.verdict.note)
    for related in root.related:
        if related.is_broken and related.verdict.diagnosis:
            yield Fault(related.entry.ref, Health.FAILING, related.verdict.diagnosis, None)


def _distance(fault: Fault) -> tuple[bool, int]:
    """A neighbour comes last, since a workload's chain tells of it too."""
    return fault.subject is None, len(fault.diagnosis.chain)


def _controller_of(pod: TreeNode) -> str:
    return next((owner.uid for owner in pod.entry.metadata.owner_references), pod.ref.uid)


def _root_of(fault: Fault, owners: dict[Ref, str]) -> Hashable:
    """The pods of one revision count as one, and so do those that cannot pull one image."""
    diagnosis = fault.diagnosis
    root = diagnosis.chain[-1] if diagnosis.chain else None
    ref, message = (root.ref, root.message) if root else (diagnosis.subject, diagnosis.message)
    if message.startswith("cannot pull "):
        return message.partition(": ")[0]
    return owners.get(ref) or (ref.kind, ref.namespace, ref.name)
