"""Which log lines and tracks the user wants to see."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kdtui.model import kinds
from kdtui.model.logs import message_of
from kdtui.model.objects import Resource
from kdtui.model.record import Level, level_of
from kdtui.model.tree import Node, SpecStatus
from kdtui.ui.log_buffer import Line
from kdtui.ui.log_text import line_text
from kdtui.ui.sieve import Sieve


def finds(sieve: Sieve, line: Line) -> bool:
    """Looks at the line as written. A pattern such as `path=/cart` is also tried on the line as it is shown."""
    if "=" in sieve.text:
        return sieve.passes(message_of(line.raw), line_text(line.raw, line.mark, structured=True).plain)
    return sieve.passes(message_of(line.raw))


@dataclass(frozen=True, slots=True)
class LineFilter:
    sieve: Sieve = field(default_factory=Sieve)
    level: Level = Level.NONE

    def __bool__(self) -> bool:
        return bool(self.sieve or self.level)

    def __call__(self, line: Line) -> bool:
        if self.level and not line.mark and level_of(message_of(line.raw)) < self.level:
            return False
        return not self.sieve or finds(self.sieve, line)


def newest_revisions(statuses: Sequence[SpecStatus]) -> frozenset[str]:
    """The UIDs of current pods, and of current ReplicaSets and Jobs, which stand for their dead pods too."""

    def current(node: Node) -> Iterator[str]:
        it = node.entry.object
        wanted = it.get("status.updateRevision") if isinstance(it, Resource) else None
        if node.pod or node.ref.is_a(kinds.REPLICA_SET, kinds.JOB):
            yield node.ref.uid
        for child in node.children:
            if not child.old and (
                not wanted or child.entry.metadata.labels.get("controller-revision-hash", wanted) == wanted
            ):
                yield from current(child)

    return frozenset(uid for status in statuses for root in status.roots for uid in current(root))
