"""What containers use, as metrics.k8s.io tells it, against what they ask for."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec import Struct

from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Object, Wire
from kdtui.model.kubernetes.pod import Amounts, Pod, Quantity

POD_METRICS = Kind("metrics.k8s.io", "PodMetrics", "v1beta1", "pods")
CPU = "cpu"
MEMORY = "memory"

_NEAR_THE_LIMIT = 0.9
_QUANTITY = re.compile(r"\+?([0-9]{1,20}\.?[0-9]*|\.[0-9]+)(?:[eE]([+-]?[0-9]{1,2})|([numkMGTPE]|[KMGTPE]i))?")
_FACTORS: dict[str, float] = {
    **{suffix: 1000.0**power for power, suffix in enumerate(("n", "u", "m", "", *"kMGTPE"), start=-3)},
    **{f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTPE", start=1)},
}


class ContainerMetrics(Wire, frozen=True):
    name: str = ""
    usage: Amounts = Amounts()


class PodMetrics(Object, frozen=True):
    """One sample. It names its pod, but has no UID."""

    timestamp: datetime | None = None
    containers: tuple[ContainerMetrics, ...] = ()


Trends = Mapping[str, Sequence[PodMetrics]]
"""By a pod's UID: its samples, oldest first."""


class Gauge(Struct, frozen=True):
    """In cores or in bytes. A request or limit of 0 is none."""

    resource: str
    history: tuple[float, ...]
    request: float
    limit: float

    @property
    def used(self) -> float:
        return self.history[-1]

    @property
    def yardstick(self) -> float:
        """CPU is shared out by its request, and memory kills at its limit. Each stands in where the other is unset."""
        return (self.request or self.limit) if self.resource == CPU else (self.limit or self.request)

    @property
    def is_near_its_end(self) -> bool:
        """Past its CPU limit a container is only slowed."""
        return self.resource == MEMORY and 0 < _NEAR_THE_LIMIT * self.limit <= self.used

    @property
    def amount(self) -> str:
        if self.resource == CPU:
            return f"{self.used * 1000:.0f}m" if self.used < 1 else f"{self.used:.1f}"
        mebibytes = self.used / _FACTORS["Mi"]
        return f"{mebibytes:.0f}Mi" if mebibytes < 999.5 else f"{mebibytes / 1024:.1f}Gi"


def parse_quantity(quantity: Quantity) -> float:
    """0 for what is not one."""
    found = _QUANTITY.fullmatch(str(quantity))
    if not found:
        return 0
    number, exponent, suffix = found.groups(default="")
    return float(f"{number}e{exponent or 0}") * _FACTORS[suffix]


def gauge(resource: str, pod: Pod, samples: Sequence[PodMetrics], container: str = "") -> Gauge | None:
    """Of one container, or else of all that the latest sample has."""
    measured = {each.name for each in samples[-1].containers if container in ("", each.name)} if samples else set()
    if not measured:
        return None

    def amount(amounts: Amounts) -> float:
        return parse_quantity(getattr(amounts, resource))

    history = (sum(amount(each.usage) for each in sample.containers if each.name in measured) for sample in samples)
    resources = [each.spec.resources for each in pod.containers if each.name in measured]
    limits = [amount(each.limits) for each in resources]
    limit = sum(limits) if all(limits) else 0  # One container with no limit leaves the pod with none.
    return Gauge(resource, tuple(history), sum(amount(each.requests) for each in resources), limit)


def memory_notes(pod: Pod, samples: Sequence[PodMetrics]) -> list[str]:
    """The kernel kills each container at its own limit, however little the others use."""
    notes = []
    for container in pod.containers if samples else ():
        memory = gauge(MEMORY, pod, samples, container.name)
        if memory and memory.is_near_its_end:
            limit = container.spec.resources.limits.memory
            notes.append(f"{container.name} uses {memory.used / memory.limit:.0%} of its memory limit, {limit}")
    return notes
