"""One cluster's informers: one for each kind and namespace, however many specs need it.

A cluster-wide informer and a namespace's can overlap. Each would deliver an object's changes at its own pace, so only
one of them, the object's source, passes them on.
"""

import asyncio
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import aclosing
from datetime import datetime, timedelta
from enum import IntEnum
from typing import Protocol

from msgspec import Struct, field

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound, NotSaved, Unreachable
from kdtui.cluster.protocol import Change, Query
from kdtui.discovery.backoff import Backoff
from kdtui.discovery.runtime import ClusterRuntime, InternalError, contained
from kdtui.discovery.watches.list_and_watch import Interrupted, Listed, Paged, Reopening, WatchEvent, list_and_watch
from kdtui.model.events import Connection
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import ClusterEvent, Configuration, Object, Resource, Undecodable
from kdtui.model.kubernetes.pod import Pod

OPTIONAL_WAIT_SECONDS = 5  # How long a sync waits for an optional informer that neither answers nor fails.

_FIXED_SHAPES: dict[Kind, type[Object]] = {
    kinds.POD: Pod,
    kinds.EVENT: ClusterEvent,
    **dict.fromkeys(kinds.CONFIGURATION, Configuration),
    **dict.fromkeys((*kinds.WORKLOADS, kinds.ROLLOUT), Resource),
}
_CATCH_UP_SECONDS = 0.3  # A resumed watch first replays what it missed, and nothing marks the end of that.
_FAILURES_BEFORE_A_NOTE = 3  # Fewer are most often the start of an outage, which the header tells of.
_SECONDS_AFTER_A_REFUSAL = 600  # For a lookup. Many roles lack these kinds, and each try is a line in an audit log.
# How long an informer may be without a watch before that counts as a failure.
_RENEWAL_SECONDS = 15  # After a routine end. Priority and Fairness may queue a request for this long.
_RECONNECTION_SECONDS = 5  # After a single failure.


def query_for(kind: Kind, namespace: str, *, status: bool = True) -> Query:
    shape = _FIXED_SHAPES.get(kind, Resource if status else Object)
    return Query(kind, kind.scope(namespace), shape, fields="type=Warning" if kind == kinds.EVENT else "")


class Need(IntEnum):
    """What an informer's failure means."""

    LOOKUP = 0  # A judge's answer is unknown. Its objects have no place in any tree.
    PRIVATE = 1  # Nothing, except to the private spec that uses it.
    OPTIONAL = 2  # A note. It holds up no sync, makes nothing stale, and changes no exit code.
    REQUIRED = 3  # The screen is stale, or the specs that use it wait.


class Listener(Protocol):
    def __call__(self, subject: Object, *, deleted: bool) -> None: ...


class Informer(Struct, eq=False):
    """One shared watch: what it asks for, how much it is needed, and what it has seen."""

    query: Query
    need: Need  # The highest that anyone has had since it opened.
    store: dict[str, Object] = field(default_factory=dict)
    holders: set[Hashable] = field(default_factory=set)
    listener: Listener | None = None  # It is told of each change to the store.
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
    def is_refused(self) -> bool:
        return isinstance(self.error, Forbidden | NotFound)

    @property
    def feeds_trees(self) -> bool:
        return self.need > Need.LOOKUP

    @property
    def is_mid_list(self) -> bool:
        """Some pages of its first list have come."""
        return bool(self.store) and not self.listed and self.feeds_trees

    def cancel_deadline(self) -> None:
        if self.deadline:
            self.deadline.cancel()
            self.deadline = None

    @property
    def holds_up_sync(self) -> bool:
        if self.settled.is_set() or self.need <= Need.PRIVATE:
            return False
        return self.need is Need.REQUIRED or not self.overdue

    @property
    def stale(self) -> bool:
        """Its data is on show but no longer follows the cluster. Other failures only turn a feature off."""
        if self.error is None or self.need is not Need.REQUIRED:
            return False
        return self.is_of_pods or (self.listed and not self.is_refused)


class Liveness:
    """Tells from a cluster's required informers whether its data is live, or since when it has been stale."""

    def __init__(self, runtime: ClusterRuntime) -> None:
        self._runtime = runtime
        self._going_live: asyncio.TimerHandle | None = None
        self.connection: Connection | None = None  # None until there is data or a failure.

    def update(self, informers: Collection[Informer]) -> None:
        stale = [informer for informer in informers if informer.stale]
        stale_pods = [informer for informer in stale if informer.is_of_pods]
        # Log streams depend on pods alone, and one forbidden namespace must not hold up the others'.
        pods_are_away = any(not isinstance(informer.error, Forbidden) for informer in stale_pods)
        pods_are_reconnecting = any(
            informer.is_of_pods and informer.is_reconnecting and informer.need is Need.REQUIRED
            for informer in informers
        )
        self._set_live(not (pods_are_away or pods_are_reconnecting))
        error = (stale_pods or stale)[0].error if stale else None
        has_data = any(informer.listed and informer.need is Need.REQUIRED for informer in informers)
        problem = str(error) if error else None
        is_news = self.connection is None or self.connection.problem != problem
        if is_news and (problem or has_data):
            self.connection = Connection(self._since(stale), self._runtime.context.name, problem, has_data)
            self._runtime.events.publish(self.connection)

    def _since(self, stale: Collection[Informer]) -> datetime:
        if stale and self.connection and self.connection.problem:  # The outage goes on, for another reason.
            return self.connection.time
        unwatched_since = (informer.unwatched_since for informer in stale if informer.unwatched_since)
        return min(unwatched_since, default=self._runtime.clock())

    def _set_live(self, live: bool) -> None:
        if not live:
            self._runtime.live.clear()
            if self._going_live:
                self._going_live.cancel()
                self._going_live = None
        elif not self._going_live:
            is_resuming = self.connection is not None
            delay = _CATCH_UP_SECONDS if is_resuming else 0
            self._going_live = asyncio.get_running_loop().call_later(delay, self._runtime.live.set)


class Observer(Protocol):
    def seen(self, kind: Kind, subject: Object, *, deleted: bool) -> None: ...

    def unwatched(self, kind: Kind, subject: Object) -> None:
        """No informer shows it any more. It may well still exist."""

    def informer_changed(self, informer: Informer) -> None:
        """It has listed, failed, recovered, or become overdue."""


class Informers:
    def __init__(self, runtime: ClusterRuntime, observer: Observer) -> None:
        self._runtime = runtime
        self._observer = observer
        self._informers: dict[tuple[Kind, str, str], Informer] = {}
        self._held: dict[Hashable, list[Informer]] = {}
        self._observed: set[str] = set()  # The UIDs that the observer takes to exist.
        self.liveness = Liveness(runtime)

    def __iter__(self) -> Iterator[Informer]:
        return iter(self._informers.values())

    def get(self, kind: Kind, namespace: str, selectors: str = "") -> Informer | None:
        return self._informers.get((kind, namespace, selectors))

    def open(self, query: Query, need: Need) -> Informer:
        """Unless someone holds it, it closes at the next `sweep`."""
        selectors = query.fields + query.labels
        informer = self.get(query.kind, query.namespace, selectors)
        if informer is None:
            informer = self._informers[query.kind, query.namespace, selectors] = Informer(query, need)
            self._start(informer)
        elif informer.query.shape is Object and query.shape is not Object:
            informer.query = query  # Metadata no longer suffices. The next list swaps in whole objects.
            self._start(informer)
        if need > informer.need:
            fed_trees, informer.need = informer.feeds_trees, need
            if not fed_trees:
                self._begin_to_feed_trees(informer)
            self._report(informer)
        return informer

    def hold(self, holder: Hashable, needs: Mapping[Query, Need]) -> dict[Query, Informer]:
        """Replaces what `holder` needs. Nothing closes before `sweep`, so an edit reopens nothing."""
        for informer in self._held.pop(holder, ()):
            informer.holders.discard(holder)
        held = {query: self.open(query, need) for query, need in needs.items()}
        for informer in held.values():
            informer.holders.add(holder)
        if held:
            self._held[holder] = list(held.values())
        return held

    def sweep(self, still_needed: Callable[[Informer], bool]) -> None:
        """Closes the informers that nobody holds or needs."""
        for key, informer in list(self._informers.items()):
            if informer.holders or still_needed(informer):
                continue
            assert informer.task
            informer.task.cancel()
            informer.settled.set()
            del self._informers[key]
            if informer.feeds_trees:
                self._hand_over(informer)
            self.liveness.update(self._informers.values())

    def _begin_to_feed_trees(self, informer: Informer) -> None:
        for subject in informer.store.values():
            if self._source_of(informer.query, subject) in (informer, None):
                self._pass_on(informer, subject, deleted=False)
        if informer.error:  # It may be resting after a refusal.
            self._start(informer)

    def _start(self, informer: Informer) -> None:
        if informer.task:
            informer.task.cancel()
        informer.settled.clear()
        informer.task = self._runtime.tasks.require(self._follow(informer))

    async def _follow(self, informer: Informer) -> None:
        timer = asyncio.get_running_loop().call_later(OPTIONAL_WAIT_SECONDS, self._mark_overdue, informer)
        after_a_bug = Backoff(1, 60)
        try:
            while True:
                try:
                    await self._list_and_watch(informer)
                except InternalError as error:
                    self._set_error(informer, error)
                    await asyncio.sleep(after_a_bug.next())
        finally:
            timer.cancel()
            informer.cancel_deadline()

    async def _list_and_watch(self, informer: Informer) -> None:
        with contained(f"watching {informer.query.kind.plural}"):
            async with aclosing(list_and_watch(self._runtime.cluster, informer.query)) as events:
                async for event in events:
                    self._handle(informer, event)
                    if isinstance(event, Interrupted) and informer.is_refused and not informer.feeds_trees:
                        await asyncio.sleep(_SECONDS_AFTER_A_REFUSAL)

    def _handle(self, informer: Informer, event: WatchEvent) -> None:
        match event:
            case Change(object=None):  # A bookmark: the watch is open.
                self._watch_opened(informer)
            case Change(object=Object() as subject):
                self._store(informer, subject, deleted=event.deleted)
            case Paged(objects):
                self._start_early(informer, objects)
            case Listed(objects):
                self._replace_all(informer, objects)
                self._expect_watch(informer, None)
            case Reopening(error):
                self._expect_watch(informer, error)
            case Interrupted(error):
                if isinstance(error, NotFound):  # The kind is gone, and its objects with it.
                    self._replace_all(informer, ())
                self._set_error(informer, error)

    def _watch_opened(self, informer: Informer) -> None:
        informer.cancel_deadline()
        informer.unwatched_since = None
        if informer.is_reconnecting:
            informer.is_reconnecting = False
            self.liveness.update(self._informers.values())
        self._set_error(informer, None)

    def _expect_watch(self, informer: Informer, failure: ClusterError | None) -> None:
        """A watch that is soon open again is no news, since it goes on from where the last one ended."""
        self._mark_unwatched(informer, failure)
        loop = asyncio.get_running_loop()
        if failure:
            informer.cancel_deadline()
            informer.deadline = loop.call_later(_RECONNECTION_SECONDS, self._set_error, informer, failure)
            informer.is_reconnecting = True
            self.liveness.update(self._informers.values())
        elif not (informer.deadline or informer.error):
            plural = informer.query.kind.plural
            late = Unreachable(f"Still waiting for context {self._runtime.context.name} to open a watch of {plural}.")
            informer.deadline = loop.call_later(_RENEWAL_SECONDS, self._set_error, informer, late)

    def _mark_unwatched(self, informer: Informer, failure: ClusterError | None) -> None:
        if informer.unwatched_since is None:
            unnoticed = failure.silent_for if isinstance(failure, Unreachable) else 0
            informer.unwatched_since = self._runtime.clock() - timedelta(seconds=unnoticed)

    def _start_early(self, informer: Informer, objects: Sequence[Object]) -> None:
        """Work on a first list starts while the server is making its next page. Nothing shows until it is whole."""
        if not informer.feeds_trees or any(other.listed for other in self._overlapping(informer.query)):
            return
        for subject in objects:
            informer.store[subject.metadata.uid] = subject
            if informer.listener:
                informer.listener(subject, deleted=False)
            self._pass_on(informer, subject, deleted=False)

    def _replace_all(self, informer: Informer, objects: Sequence[Object]) -> None:
        informer.listed = True
        present = {subject.metadata.uid for subject in objects}
        for vanished in [subject for uid, subject in informer.store.items() if uid not in present]:
            self._store(informer, vanished, deleted=True)
        for subject in objects:
            came_early = informer.store.get(subject.metadata.uid) is subject
            if not came_early:
                self._store(informer, subject, deleted=False)
        self._settle(informer)

    def _store(self, informer: Informer, subject: Object, *, deleted: bool) -> None:
        uid = subject.metadata.uid
        if deleted:
            informer.store.pop(uid, None)
        else:
            informer.store[uid] = subject
        if informer.listener:
            informer.listener(subject, deleted=deleted)
        if not informer.feeds_trees:
            return
        source = self._source_of(informer.query, subject)
        # A source that listed after the deletion will never mention it.
        source_missed_it = deleted and source is not None and uid not in source.store
        if source is informer or source_missed_it:
            self._pass_on(informer, subject, deleted=deleted)

    def _pass_on(self, informer: Informer, subject: Object, *, deleted: bool) -> None:
        uid = subject.metadata.uid
        kind = informer.query.kind
        if not deleted:
            self._observed.add(uid)
        elif uid in self._observed:
            self._observed.remove(uid)
        else:
            return
        if isinstance(subject, Undecodable) and informer.need is not Need.PRIVATE:
            self._runtime.note(kind.plural, why_undecodable(kind, subject), effect="one is left out")
        if uid:  # Without one, as when not even its metadata could be decoded, it has no place in any tree.
            self._observer.seen(kind, subject, deleted=deleted)

    def _source_of(self, query: Query, subject: Object) -> Informer | None:
        """The cluster-wide informer if it has listed, else the namespace's."""
        for namespace in ("", subject.metadata.namespace):
            informer = self.get(query.kind, namespace, query.fields)
            if informer and informer.listed and informer.feeds_trees:
                return informer
        return None

    def _overlapping(self, query: Query) -> list[Informer]:
        feeding = (other for other in self if other.feeds_trees)
        return [other for other in feeding if other.query.kind == query.kind and other.query.fields == query.fields]

    def _hand_over(self, closed: Informer) -> None:
        kind = closed.query.kind
        remaining = self._overlapping(closed.query)
        for uid, subject in closed.store.items():
            if uid and not any(uid in informer.store for informer in remaining):
                self._observed.discard(uid)
                self._observer.unwatched(kind, subject)
        if not closed.query.namespace:  # It was the source for every namespace, and the others may be ahead of it.
            for informer in remaining:
                for subject in informer.store.values():
                    self._pass_on(informer, subject, deleted=False)

    def _set_error(self, informer: Informer, error: ClusterError | None) -> None:
        if error:
            informer.cancel_deadline()
            informer.is_reconnecting = False
            self._mark_unwatched(informer, error)
        is_news = str(error) != str(informer.error)
        informer.error = error
        informer.failures = informer.failures + 1 if error else 0
        if is_news:
            self._settle(informer)
        elif error:
            self._note_failure(informer)

    def _settle(self, informer: Informer) -> None:
        informer.settled.set()
        self._report(informer)
        self._observer.informer_changed(informer)

    def _mark_overdue(self, informer: Informer) -> None:
        informer.overdue = True
        if not informer.settled.is_set():
            self._observer.informer_changed(informer)

    def _report(self, informer: Informer) -> None:
        self._note_failure(informer)
        self.liveness.update(self._informers.values())

    def _note_failure(self, informer: Informer) -> None:
        """Tells of a failure that makes nothing stale, and so would otherwise pass unseen."""
        error, plural = informer.error, informer.query.kind.plural
        if error is None or informer.stale or informer.need is Need.PRIVATE:
            return
        if isinstance(error, NotSaved):  # Each row that it concerns says so.
            return
        if informer.need is Need.LOOKUP and informer.is_refused:  # One note tells of all denials.
            return
        has_lasted = informer.failures >= _FAILURES_BEFORE_A_NOTE and self._runtime.live.is_set()
        if isinstance(error, Forbidden | InternalError):
            self._runtime.note(plural, str(error))
        elif informer.need is not Need.REQUIRED and has_lasted:
            self._runtime.note(
                plural, f"Cannot watch {plural}, and still trying: {error}", effect="not watched for now"
            )


def why_undecodable(kind: Kind, subject: Undecodable) -> str:
    return f"{subject.ref(kind)} cannot be decoded, so it is left out: {subject.problem.rstrip('.')}."
