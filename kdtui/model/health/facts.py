"""All that the rules may know about an object that is no pod."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec import Struct

from kdtui.model.kubernetes.kstatus import Status, conditions_of
from kdtui.model.kubernetes.objects import ClusterEvent, Condition, Ref, Resource
from kdtui.model.spec import Target
from kdtui.model.tree import Entry, TreeNode
from kdtui.model.verdict import Health, Verdict, worst


class OwnerFacts(Struct, frozen=True, kw_only=True):
    entry: Entry
    status: Status
    now: datetime
    children: Sequence[TreeNode] = ()  # With the outdated ones marked.
    events: Sequence[ClusterEvent] = ()  # Newest first.
    declared: Target | None = None  # By a manifest.
    idle_backends: Sequence[Entry] | None = None  # For a Service that selects no pod: the workloads that would.

    @property
    def ref(self) -> Ref:
        return self.entry.ref

    @property
    def resource(self) -> Resource:
        return self.entry.resource

    def true_condition(self, name: str) -> Condition | None:
        conditions = conditions_of(self.resource)
        return next((each for each in conditions if each.type == name and each.status == "True"), None)


def is_live(node: TreeNode) -> bool:
    return not (node.pod and (node.pod.finished or node.pod.deleting))


def worst_child(children: Sequence[TreeNode]) -> Verdict:
    """Unknown if none speaks. A child's note and expiry are its own."""
    verdicts = [child.verdict for child in children if child.verdict.health is not Health.UNKNOWN]
    verdict = worst(verdicts)
    if verdict.health is Health.PROGRESSING:
        verdict = max((each for each in verdicts if each.health is Health.PROGRESSING), key=_how_much_it_tells)
    return Verdict(verdict.health, verdict.diagnosis)


def pods_below(children: Sequence[TreeNode]) -> Iterator[TreeNode]:
    """Of every revision."""
    return (node for child in children for node in child.walk() if node.pod and not node.entry.deleted)


def _how_much_it_tells(verdict: Verdict) -> tuple[bool, bool, bool]:
    diagnosis = verdict.diagnosis
    return diagnosis is not None, verdict.lasts, bool(diagnosis and diagnosis.evidence)
