"""One version of an object in the in-memory cluster, and the queries that it answers."""

from collections.abc import Mapping
from functools import lru_cache

from msgspec import Struct

from kdtui.cluster.decoding import decode_object
from kdtui.cluster.protocol import Change, Query
from kdtui.model.kubernetes.kinds import EVENT, Kind
from kdtui.model.kubernetes.objects import ClusterEvent, Object
from kdtui.model.kubernetes.selector import Selector

_NO_FIELDS: Mapping[str, object] = {}
_selector = lru_cache(Selector.parse)


class StoredObject(Struct, frozen=True):
    version: int
    kind: Kind
    data: bytes  # As JSON, so that nobody can change a stored object.
    namespace: str
    fields: Mapping[str, object]  # Those that a field selector can name.
    deleted: bool = False

    def answers(self, query: Query) -> bool:
        in_scope = self.kind == query.kind and query.namespace in ("", self.namespace)
        if not (in_scope and all(map(self._satisfies, filter(None, query.fields.split(","))))):
            return False
        return not query.labels or _selector(query.labels).matches(decode_object(self.data, Object).metadata.labels)

    def _satisfies(self, term: str) -> bool:
        name, _, value = term.partition("=")
        return (self.fields.get(name.removesuffix("!")) == value) != name.endswith("!")

    def change(self, query: Query) -> Change:
        return Change(str(self.version), decode_object(self.data, query.shape), self.deleted, self.data)


def selectable_fields(kind: Kind, data: bytes) -> Mapping[str, object]:
    event = decode_object(data, ClusterEvent) if kind == EVENT else None
    if not isinstance(event, ClusterEvent):
        return _NO_FIELDS
    involved = {f"involvedObject.{key}": getattr(event.involved_object, key) for key in ("kind", "name", "uid")}
    return {"type": event.type, "reason": event.reason, **involved}
