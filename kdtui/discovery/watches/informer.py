"""One shared watch: what it asks for, how much it is needed, and what it has seen."""

import asyncio
from collections.abc import Hashable
from datetime import datetime
from enum import IntEnum

from msgspec import Struct, field

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound
from kdtui.cluster.protocol import Query
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import ClusterEvent, Object, Resource
from kdtui.model.kubernetes.pod import Pod

OPTIONAL_WAIT_SECONDS = 5  # How long a sync waits for an optional informer that neither answers nor fails.

_FIXED_SHAPES: dict[Kind, type[Object]] = {
    kinds.POD: Pod,
    kinds.EVENT: ClusterEvent,
    kinds.SECRET: Object,  # Only its metadata is asked for.
    **dict.fromkeys(kinds.WORKLOADS, Resource),
}


def query_for(kind: Kind, namespace: str, *, status: bool = True) -> Query:
    shape = _FIXED_SHAPES.get(kind, Resource if status else Object)
    return Query(kind, kind.scope(namespace), shape, fields="type=Warning" if kind == kinds.EVENT else "")


class Need(IntEnum):
    """What an informer's failure means."""

    PRIVATE = 0  # Nothing, except to the private spec that uses it.
    OPTIONAL = 1  # A note. It holds up no sync, makes nothing stale, and changes no exit code.
    REQUIRED = 2  # The screen is stale, or the specs that use it wait.


class Informer(Struct, eq=False):
    query: Query
    need: Need  # The highest that anyone has had since it opened.
    store: dict[str, Object] = field(default_factory=dict)
    holders: set[Hashable] = field(default_factory=set)
    listed: bool = False
    error: ClusterError | None = None
    failures: int = 0  # In a row.
    settled: asyncio.Event = field(default_factory=asyncio.Event)  # It has listed, or failed to.
    overdue: bool = False  # It opened more than OPTIONAL_WAIT_SECONDS ago.
    task: asyncio.Task[None] | None = None
    unwatched_since: datetime | None = None  # While it has no open watch: when the last one was heard from.
    is_reconnecting: bool = False  # Its watch has failed once, which is no news yet.
    deadline: asyncio.TimerHandle | None = None  # For the next watch to open.

    @property
    def is_of_pods(self) -> bool:
        return self.query.kind == kinds.POD

    @property
    def is_mid_list(self) -> bool:
        """Some pages of its first list have come."""
        return bool(self.store) and not self.listed

    def cancel_deadline(self) -> None:
        if self.deadline:
            self.deadline.cancel()
            self.deadline = None

    @property
    def holds_up_sync(self) -> bool:
        if self.settled.is_set() or self.need is Need.PRIVATE:
            return False
        return self.need is Need.REQUIRED or not self.overdue

    @property
    def stale(self) -> bool:
        """Its data is on show but no longer follows the cluster. Other failures only turn a feature off."""
        if self.error is None or self.need is not Need.REQUIRED:
            return False
        is_refused = isinstance(self.error, Forbidden | NotFound)
        return self.is_of_pods or (self.listed and not is_refused)
