"""One shared watch: what it asks for, and what it has seen."""

import asyncio
from collections.abc import Hashable

from msgspec import Struct, field

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound
from kdtui.cluster.protocol import Query
from kdtui.model import kinds
from kdtui.model.kinds import Kind
from kdtui.model.objects import ClusterEvent, Object, Resource
from kdtui.model.pod import Pod

_FIXED_SHAPES: dict[Kind, type[Object]] = {
    kinds.POD: Pod,
    kinds.EVENT: ClusterEvent,
    kinds.SECRET: Object,  # Its values are never even received.
    **dict.fromkeys(kinds.WORKLOADS, Resource),
}


def query_for(kind: Kind, namespace: str, *, status: bool = True) -> Query:
    shape = _FIXED_SHAPES.get(kind, Resource if status else Object)
    return Query(kind, kind.scope(namespace), shape, warnings_only=kind == kinds.EVENT)


class Informer(Struct, eq=False):
    query: Query
    store: dict[str, Object] = field(default_factory=dict)
    holders: set[Hashable] = field(default_factory=set)
    listed: bool = False
    error: ClusterError | None = None
    settled: asyncio.Event = field(default_factory=asyncio.Event)  # It has listed, or failed to.
    task: asyncio.Task[None] | None = None

    @property
    def stale(self) -> bool:
        """Its data is on show but no longer follows the cluster. Other failures only turn a feature off."""
        broken = self.listed and not isinstance(self.error, Forbidden | NotFound)
        return self.error is not None and (broken or self.query.kind == kinds.POD)
