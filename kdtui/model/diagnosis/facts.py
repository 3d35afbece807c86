"""All that the rules may know about an object that is no pod."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from kdtui.model.health import Health, Verdict, worst
from kdtui.model.kstatus import Status, conditions_of
from kdtui.model.objects import ClusterEvent, Condition, Ref, Resource
from kdtui.model.spec import Target
from kdtui.model.tree import Entry, TreeNode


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
    verdict = worst(child.verdict for child in children if child.verdict.health is not Health.UNKNOWN)
    return Verdict(verdict.health, verdict.diagnosis)
