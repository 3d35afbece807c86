"""One root cause, with all that it breaks and the evidence."""

from msgspec import Struct

from kdtui.model.health.faults import Fault, Remark
from kdtui.model.kubernetes.objects import ClusterEvent, Ref
from kdtui.model.verdict import Health


class Trace(Struct, frozen=True):
    container: str
    lines: tuple[str, ...]


class Story(Struct, frozen=True):
    context: str
    faults: list[Fault]  # The first is told in full.
    warnings: list[ClusterEvent] = []
    trace: Trace | None = None

    @property
    def is_failure(self) -> bool:
        return any(fault.health is Health.FAILING for fault in self.faults)

    @property
    def root(self) -> Ref:
        diagnosis = self.faults[0].diagnosis
        return diagnosis.chain[-1].ref if diagnosis.chain else diagnosis.subject


class Explanation(Struct, frozen=True):
    """All that there is to tell of some specs."""

    stories: list[Story]
    remarks: list[Remark]
    judged: int  # How many objects were looked at.
