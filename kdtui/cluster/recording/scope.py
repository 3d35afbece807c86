"""Decides which objects belong in a recording. A watch shows a whole namespace, and the specs use only part of it."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator

from msgspec import Struct

from kdtui.cluster.protocol import Query
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import ClusterEvent, Object, Ref

_MOST_HELD = 100_000
_SIGHTINGS_HELD = 4  # Of one object. A spec takes a new object up within a second.


class Seen(Struct, frozen=True):
    """An object as one answer had it."""

    time: float
    query: Query
    ref: Ref
    data: bytes
    deleted: bool = False
    asked_for: bool = False


class _Held(Struct):
    reasons: set[Hashable]  # Any one of these would bring it into scope.
    sightings: deque[Seen]


class Scope:
    """In scope are the objects that a spec uses, all that they own, and the events about any of those."""

    def __init__(self) -> None:
        self._reasons: set[Hashable] = set()
        self._held: dict[str, _Held] = {}  # By UID.
        self._waiting: dict[Hashable, set[str]] = {}  # The UIDs that each reason would release.

    def admit(self, seen: Seen, decoded: Object) -> list[Seen]:
        """Gives what is to be recorded now. An object out of scope is held back, since a spec may use it later."""
        reasons = _reasons_to_keep(seen.ref, decoded)
        # Only a spec's question reads an object by name. A namespace is listed to tell a mistyped one.
        if seen.asked_for or seen.ref.is_a(kinds.NAMESPACE) or not self._reasons.isdisjoint(reasons):
            return [*self.widen([seen.ref]), seen]
        earlier = self._release(seen.ref.uid)
        self._held[seen.ref.uid] = _Held(reasons, deque([*earlier, seen], maxlen=_SIGHTINGS_HELD))
        for reason in reasons:
            self._waiting.setdefault(reason, set()).add(seen.ref.uid)
        if len(self._held) > _MOST_HELD:
            self._release(next(iter(self._held)))
        return []

    def widen(self, used: Iterable[Ref]) -> list[Seen]:
        """Gives what was held back and is now in scope."""
        released: list[Seen] = []
        refs = list(used)
        while refs:
            fresh = set(_reasons_given_by(refs.pop())) - self._reasons
            self._reasons |= fresh
            for uid in sorted({uid for reason in fresh for uid in self._waiting.get(reason, ())}):
                released += self._release(uid)
                refs.append(released[-1].ref)
        return released

    def _release(self, uid: str) -> Iterable[Seen]:
        held = self._held.pop(uid, None)
        for reason in held.reasons if held else ():
            self._waiting[reason].discard(uid)
            if not self._waiting[reason]:
                del self._waiting[reason]
        return held.sightings if held else ()


def _reasons_to_keep(ref: Ref, decoded: Object) -> set[Hashable]:
    reasons: set[Hashable] = {ref.uid, *(owner.uid for owner in decoded.metadata.owner_references)}
    if isinstance(decoded, ClusterEvent):
        about = decoded.involved_object
        reasons.add(about.uid)
        if about.kind == kinds.POD.name:  # The pod may be gone, and then only its name tells whose it was.
            reasons.add(("pods of", about.namespace, about.name.rpartition("-")[0]))
        if about.kind == kinds.NODE.name:  # A kubelet puts its node's name where the UID belongs.
            reasons.add(("node", about.name))
    return reasons - {""}


def _reasons_given_by(ref: Ref) -> Iterator[Hashable]:
    if ref.uid:
        yield ref.uid
    if ref.is_a(kinds.REPLICA_SET, kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.JOB):
        yield "pods of", ref.namespace, ref.name
    if ref.is_a(kinds.NODE):
        yield "node", ref.name
