"""All that the rules may ask about a namespace. Nothing is concluded from what is not known."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from msgspec import Struct

from kdtui.model.health.edges import Key
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import ClusterEvent, Ref
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.tree import Entry
from kdtui.model.verdict import Verdict


class Answer(Struct, frozen=True):
    """To a request for one object."""

    entry: Entry | None  # None: there is no such object.
    changed: datetime | None = None  # When a manager last wrote it, if that was after its creation.


class Lookup(Protocol):
    @property
    def now(self) -> datetime: ...

    def get(self, key: Key) -> Entry | None: ...

    def lacks(self, key: Key) -> bool:
        """All of its kind are known, and it is not among them."""

    def all(self, kind: str, namespace: str) -> Sequence[Entry]: ...

    def pointing_at(self, key: Key) -> Sequence[Entry]: ...

    def pods(self, namespace: str, selector: Selector) -> Sequence[Entry]: ...

    def workloads(self, namespace: str) -> Sequence[Entry]:
        """Those that some spec watches. A rule that cites one says so with `rely_on`."""

    def rely_on(self, entries: Sequence[Entry]) -> Sequence[Entry]:
        """A recording then keeps them, as it does what the other questions give."""

    def judge_pod(self, pod: Entry) -> Verdict: ...

    def events(self, ref: Ref) -> Sequence[ClusterEvent]: ...

    def ask(self, kind: Kind, namespace: str, name: str) -> Answer | None:
        """For a kind that is not watched. None until the cluster has answered, and if it will not."""

    def look_again(self, time: datetime) -> None:
        """Time alone changes a verdict then."""
