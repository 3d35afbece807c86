"""What a judge may ask about the rest of the cluster. Nothing is concluded from an answer that is unknown."""

from collections.abc import Sequence
from datetime import datetime
from enum import Enum, StrEnum, auto
from typing import Final, Protocol

from msgspec import Struct

from kdtui.model.health.edges import Key
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import ClusterEvent, Ref
from kdtui.model.kubernetes.pod import Run
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.kubernetes.template import Need
from kdtui.model.log_errors import LogErrors
from kdtui.model.rollouts.settings import Edit
from kdtui.model.tree import Entry, TreeNode
from kdtui.model.verdict import Difference


class Absent(Enum):
    """The object is known not to exist."""

    ABSENT = auto()


ABSENT: Final = Absent.ABSENT


class Obstacle(StrEnum):
    """What keeps an answer from being known."""

    LATE = "no answer has come yet"
    FAILING = "the requests keep failing"
    DENIED = "your role does not allow it"
    NOT_SAVED = "they were not saved"
    TOO_MANY = "there are too many to read"

    @property
    def may_pass(self) -> bool:
        return self in (Obstacle.LATE, Obstacle.FAILING)


class Unknown(Struct, frozen=True, order=True):
    what: str  # In the plural, as in "services".
    obstacle: Obstacle
    may_hide_a_fault: bool = True  # Else it could only have explained one.


class Written(Struct, frozen=True):
    """When what a pod runs on was written: a ConfigMap's or a Secret's data, or the pod's own spec."""

    created: datetime | None = None
    changed: datetime | None = None  # None unless it is known to have been written since its creation.
    needs: tuple[Need, ...] = ()  # Those that a pod's spec names.
    is_denied: bool = False
    edits: tuple[Edit, ...] = ()  # Those that kdtui has watched or made, oldest first.

    def changes_to(self, need: Need) -> list[Edit]:
        """Newest first, and without the writes that are known to have left its keys alone."""
        changes = []
        unseen = self.changed
        for edit in reversed(self.edits):
            if unseen and unseen > edit.time:
                changes.append(Edit(unseen))
            if edit.concerns(need):
                changes.append(edit)
            unseen = edit.earlier
        return [*changes, Edit(unseen)] if unseen else changes


class Lookup(Protocol):
    @property
    def now(self) -> datetime:
        """For ages. A rule that waits for a time asks `has_passed`."""

    @property
    def kubectl_flags(self) -> tuple[str, ...]:
        """Those that lead kubectl to this cluster."""

    def has_passed(self, time: datetime) -> bool:
        """If it has not, the object is judged again then."""

    def events(self, ref: Ref) -> Sequence[ClusterEvent]:
        """Newest first. Kubernetes drops and forgets events, so one that is missing proves nothing.

        A refusal to make a pod is left out once a pod has been made.
        """

    def latest_on(self, topic: Key) -> ClusterEvent | None:
        """The newest event that `topic_of` files there."""

    def last_lines(self, pod: Entry, container: str, run: Run) -> tuple[str, ...]:
        """Of a dead run, or of an init container that runs long. Empty until they have been read."""

    def get(self, kind: Kind, namespace: str, name: str) -> Entry | Absent | Unknown: ...

    def written(self, kind: Kind, namespace: str, name: str) -> Written:
        """Empty until the object has been read."""

    def watched(self, kind: Kind, namespace: str, name: str) -> Written:
        """The same for a ConfigMap or a Secret, by a watch alone. So any number of workloads that are well may ask."""

    def all(self, kind: Kind, namespace: str) -> Sequence[Entry] | Unknown:
        """A rule that cites one of them says so with `rely_on`."""

    def pointing_at(self, kind: Kind, keys: Sequence[Key]) -> Sequence[Entry] | Unknown:
        """The objects of a kind that have an edge to one of the keys, by name."""

    def other_workloads(self, namespace: str) -> Sequence[Entry]:
        """Those of custom kinds, and bare ReplicaSets, as far as a spec watches them."""

    def pods(self, namespace: str, selector: Selector) -> Sequence[Entry] | Unknown:
        """Those that have not finished and are not leaving, by name."""

    def pods_in_motion(self, namespace: str) -> Sequence[Entry]:
        """Those for which `is_in_motion` holds. A rule that rests on one says so with `follow`."""

    def owners(self, entry: Entry) -> Sequence[Entry]:
        """By way of controllers, nearest first."""

    def trees_of(self, pods: Sequence[Entry]) -> Sequence[TreeNode]:
        """Their top-level owners, each with all its revisions, and with those of its pods that are among them."""

    def judged(self, entry: Entry) -> TreeNode:
        """Another object, with the verdict that it would have as a spec's target."""

    def change_of(self, workload: Entry) -> Difference | Unknown | None:
        """None if it has no earlier revision."""

    def log_errors(self, workload: Ref) -> LogErrors | None:
        """None unless its logs have been read."""

    def known(self, ref: Ref) -> Entry | None:
        """A pod or a workload that is watched, by its UID."""

    def follow(self, pod: Entry) -> None:
        """The asker is judged again when that pod changes."""

    def rely_on(self, entry: Entry) -> None:
        """A recording then keeps it, as it does what the other questions give."""


def those_known(answer: Sequence[Entry] | Unknown) -> Sequence[Entry]:
    """For a rule that concludes something only from the objects that it finds."""
    return () if isinstance(answer, Unknown) else answer
