"""All that the rules may know about a pod."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from kdtui.model.health.containers import LastLines
from kdtui.model.kubernetes.objects import ClusterEvent, Ref
from kdtui.model.kubernetes.pod import Container, Pod


class PodFacts(Struct, frozen=True, gc=False):
    ref: Ref
    pod: Pod
    now: datetime
    events: Sequence[ClusterEvent]  # Newest first.
    last_lines: LastLines

    @property
    def containers(self) -> list[Container]:
        """A debug container's fate is not the pod's."""
        return [container for container in self.pod.containers if container.role != "ephemeral"]

    @property
    def node(self) -> str:
        name = self.pod.spec.node_name
        return f"node {name}" if name else "its node"

    def since(self, condition: str) -> datetime:
        """When that condition last changed, or else when the pod was made."""
        return self.pod.condition(condition).last_transition_time or self.pod.metadata.created
