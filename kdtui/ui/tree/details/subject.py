"""All that is known of the object in view."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from kdtui.model.kubernetes.endpoints import EndpointSlice
from kdtui.model.kubernetes.objects import ClusterEvent, Document, Resource
from kdtui.model.kubernetes.usage import PodMetrics
from kdtui.model.tree import Related, TreeNode


class Sighting(Struct, frozen=True):
    """What the watches know."""

    node: TreeNode
    neighbours: tuple[Related, ...] = ()
    pods: tuple[TreeNode, ...] = ()  # Those of its spec.


class Answers(Struct, frozen=True):
    """What was read on demand."""

    document: Document | None = None
    document_problem: str = ""
    events: tuple[ClusterEvent, ...] | None = None  # None until they have been listed.
    events_problem: str = ""
    slices: tuple[EndpointSlice, ...] = ()


class Subject(Struct, frozen=True):
    node: TreeNode
    pods: tuple[TreeNode, ...]
    warnings: list[ClusterEvent]  # Its own, and those of all below it.
    answers: Answers
    now: datetime
    samples: Sequence[PodMetrics] = ()

    @property
    def resource(self) -> Resource:
        return self.node.entry.resource
