"""Turns one cluster's answers into records, masked, and without those that no spec uses or that say nothing new."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct, field

from kdtui.cluster.decoding import DECODE_ERRORS, decode_object
from kdtui.cluster.protocol import Change, LogRequest, Page, Query
from kdtui.cluster.recording import records
from kdtui.cluster.recording.lines import as_fields
from kdtui.cluster.recording.masking import Masker
from kdtui.model.bounds import keep_newest
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import EVENT, Kind
from kdtui.model.kubernetes.objects import ClusterEvent, Object, Ref
from kdtui.model.logs.lines import Splitter

_MOST_HELD = 100_000
_SIGHTINGS_HELD = 4  # Of one object. A spec takes a new object up within a second.
_MOST_REMEMBERED = 100_000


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
    """Decides which objects belong in a recording, since a watch shows a whole namespace.

    In scope are the objects that a spec uses, all that they own, and the events about any of those.
    """

    def __init__(self) -> None:
        self._reasons: set[Hashable] = set()
        self._held: dict[str, _Held] = {}  # By UID.
        self._waiting: dict[Hashable, set[str]] = {}  # The UIDs that each reason would release.

    def admit(self, seen: Seen, decoded: Object) -> list[Seen]:
        """Gives what is to be recorded now. An object out of scope is held back, since a spec may use it later."""
        reasons = _reasons_to_keep(seen.ref, decoded)
        if _answers_a_question(seen) or not self._reasons.isdisjoint(reasons):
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
        if not (held := self._held.pop(uid, None)):
            return ()
        for reason in held.reasons:
            self._waiting[reason].discard(uid)
            if not self._waiting[reason]:
                del self._waiting[reason]
        return held.sightings


def _answers_a_question(seen: Seen) -> bool:
    """Only a spec's question reads an object by name. A namespace is listed to tell a mistyped one."""
    is_a_record_of_helm = seen.ref.is_a(kinds.SECRET) and bool(seen.query.labels)
    return seen.asked_for or seen.ref.is_a(kinds.NAMESPACE) or is_a_record_of_helm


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


class _Items(Struct):
    items: list[Raw] | None = None


class _OpenList(Struct):
    uids: dict[str, None] = field(default_factory=dict)
    overtaken: set[str] = field(default_factory=set)  # A watch has told of them since the list was asked for.


class RecordEncoder:
    def __init__(self, context: str, now: Callable[[], float], keep: Callable[[records.Record], None]) -> None:
        self._context = context
        self._now = now
        self._keep = keep
        self._masker = Masker()
        self._scope = Scope()
        self._kinds: set[Kind] = set()
        self._listed: set[Query] = set()
        self._open_lists: dict[Query, _OpenList] = {}
        self._written: dict[object, int] = {}  # A hash of what was last written about each object.

    def has_listed(self, query: Query) -> bool:
        return query in self._listed

    def keep_what_is_used(self, refs: Iterable[Ref]) -> None:
        for seen in self._scope.widen(refs):
            self._write(seen)

    def begin_list(self, query: Query) -> None:
        self._open_lists[query] = _OpenList()

    def paged(self, query: Query, page: Page) -> None:
        if not (listing := self._open_lists.get(query)):
            return
        for item in msgspec.json.decode(page.raw, type=_Items).items or ():
            decoded = decode_object(item, ClusterEvent if query.kind == EVENT else Object)
            if decoded.metadata.uid not in listing.overtaken:
                listing.uids[decoded.metadata.uid] = None
                self._sighted(query, decoded, item)
        if not page.more:
            self._end_list(query)

    def changed(self, query: Query, change: Change) -> None:
        if change.object is None:
            return
        ref = change.object.ref(query.kind)
        if listing := self._open_lists.get(query):
            listing.overtaken.add(ref.uid)
            listing.uids[ref.uid] = None
        self._sighted(query, change.object, change.raw, deleted=change.deleted)

    def read(self, query: Query, document: Document) -> None:
        data = msgspec.json.encode(document)
        self._sighted(query, decode_object(data, Object), data, asked_for=True)

    def absent(self, query: Query, name: str) -> None:
        ref = Ref(query.kind.api_version, query.kind.name, query.namespace, name)
        if self._is_news((query.kind, ref.namespace, name, True), 0):
            self._introduce(query.kind)
            self._keep(records.Absence(time=self._now(), context=self._context, ref=ref))

    def log_read(self, request: LogRequest, answer: bytes) -> None:
        splitter = Splitter()
        lines = [*splitter.feed(answer), *splitter.finish()]
        if not (lines and self._is_news(request, hash(answer))):
            return
        *_, newest = as_fields(lines)
        read = records.LogRead(
            time=self._now(),
            context=self._context,
            namespace=request.namespace,
            pod=request.pod,
            container=request.container,
            **newest,
        )
        self._keep(read)

    def _end_list(self, query: Query) -> None:
        self._listed.add(query)
        self._introduce(query.kind)
        listing = records.Listing(
            time=self._now(),
            context=self._context,
            api_version=query.kind.api_version,
            kind=query.kind.name,
            namespace=query.namespace,
            fields=query.fields,
            labels=query.labels,
            metadata_only=query.is_metadata_only,
            uids=tuple(self._open_lists.pop(query).uids),
        )
        self._keep(listing)

    def _sighted(
        self, query: Query, decoded: Object, data: bytes | Raw, *, deleted: bool = False, asked_for: bool = False
    ) -> None:
        seen = Seen(self._now(), query, decoded.ref(query.kind), bytes(data), deleted, asked_for)
        for admitted in self._scope.admit(seen, decoded):
            self._write(admitted)

    def _write(self, seen: Seen) -> None:
        """An object that cannot be decoded is left out, as it is on screen."""
        kind, ref = seen.query.kind, seen.ref
        with suppress(*DECODE_ERRORS, RecursionError):
            masked = self._masker.masked(kind, seen.data)
            key = (kind, ref.namespace, ref.name, seen.asked_for)
            is_news = self._is_news(key, hash((bytes(masked), seen.deleted)))
            if is_news and ref.uid and len(masked) <= records.LARGEST_OBJECT:
                self._introduce(kind)
                sighting = records.Sighting(
                    time=seen.time,
                    context=self._context,
                    ref=ref,
                    object=masked,
                    metadata_only=seen.query.is_metadata_only,
                    deleted=seen.deleted,
                    asked_for=seen.asked_for,
                )
                self._keep(sighting)

    def _is_news(self, key: object, state: int) -> bool:
        before = self._written.pop(key, None)
        self._written[key] = state
        keep_newest(self._written, _MOST_REMEMBERED)
        return before != state

    def _introduce(self, kind: Kind) -> None:
        if kind not in self._kinds:
            self._kinds.add(kind)
            described = records.KindInUse(
                time=self._now(),
                context=self._context,
                group=kind.group,
                kind=kind.name,
                version=kind.version,
                plural=kind.plural,
                short_names=kind.short_names,
                namespaced=kind.namespaced,
            )
            self._keep(described)
