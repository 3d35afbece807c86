"""One cluster's shared watches: one for each kind and namespace, however many specs need it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import aclosing
from typing import Protocol

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound
from kdtui.cluster.protocol import Change, Query
from kdtui.discovery.cluster_runtime import ClusterRuntime
from kdtui.discovery.watches.informer import Informer
from kdtui.discovery.watches.list_and_watch import Interrupted, Listed, Paged, list_and_watch
from kdtui.discovery.watches.liveness import Liveness
from kdtui.model.kinds import Kind
from kdtui.model.objects import Object


class Observer(Protocol):
    def seen(self, kind: Kind, subject: Object, *, deleted: bool) -> None: ...

    def unwatched(self, kind: Kind, subject: Object) -> None:
        """No watch shows it any more. It may well still exist."""

    def informer_changed(self, informer: Informer) -> None: ...


class Informers:
    def __init__(self, runtime: ClusterRuntime, observer: Observer) -> None:
        self._runtime, self._observer = runtime, observer
        self.informers: dict[tuple[Kind, str], Informer] = {}
        self._held: dict[Hashable, list[Informer]] = {}
        self._told: set[str] = set()  # The UIDs that the observer takes to exist.
        self._liveness = Liveness(runtime)

    def open(self, query: Query) -> Informer:
        informer = self.informers.setdefault((query.kind, query.namespace), Informer(query))
        if informer.task and informer.query.shape is Object and query.shape is not Object:
            informer.task.cancel()  # Metadata no longer suffices. The next list swaps in whole objects.
            informer.query, informer.task = query, None
            informer.settled.clear()
        informer.task = informer.task or self._runtime.spawn(self._follow(informer))
        return informer

    def hold(self, holder: Hashable, queries: Iterable[Query]) -> list[Informer]:
        """Replace what `holder` needs. Nothing closes before `sweep`, so an edit reopens nothing."""
        for informer in self._held.pop(holder, ()):
            informer.holders.discard(holder)
        informers = list(dict.fromkeys(map(self.open, queries)))
        for informer in informers:
            informer.holders.add(holder)
        if informers:
            self._held[holder] = informers
        return informers

    def sweep(self, still_needed: Callable[[Informer], bool]) -> None:
        for key, informer in list(self.informers.items()):
            if not informer.holders and not still_needed(informer):
                assert informer.task
                informer.task.cancel()
                informer.settled.set()
                del self.informers[key]
                self._hand_over(informer)
                self._liveness.take(self.informers.values())

    async def _follow(self, informer: Informer) -> None:
        async with aclosing(list_and_watch(self._runtime.cluster, informer.query)) as events:
            async for event in events:
                match event:
                    case Change(object=None):
                        self._set_error(informer, None)
                    case Change(object=Object() as subject):
                        self._apply(informer, subject, deleted=event.deleted)
                    case Paged(objects):
                        self._get_ahead(informer, objects)
                    case Listed(objects):
                        self._swap(informer, objects)
                    case Interrupted(error):
                        if isinstance(error, NotFound):  # The kind is gone, and its objects with it.
                            self._swap(informer, ())
                        self._set_error(informer, error)

    def _get_ahead(self, informer: Informer, objects: Sequence[Object]) -> None:
        """Work on a first list starts while the server is making its next page. Nothing shows until it is whole."""
        kind = informer.query.kind
        if not informer.listed and not any(
            other.listed for other in self.informers.values() if other.query.kind == kind
        ):
            for subject in objects:
                informer.store[subject.metadata.uid] = subject
                self._tell(kind, subject, deleted=False)

    def _swap(self, informer: Informer, objects: Sequence[Object]) -> None:
        informer.listed = True
        present = {subject.metadata.uid for subject in objects}
        for vanished in [subject for uid, subject in informer.store.items() if uid not in present]:
            self._apply(informer, vanished, deleted=True)
        for subject in objects:
            if informer.store.get(subject.metadata.uid) is not subject:  # Else it came ahead.
                self._apply(informer, subject, deleted=False)
        self._settle(informer)

    def _apply(self, informer: Informer, subject: Object, *, deleted: bool) -> None:
        if deleted:
            informer.store.pop(subject.metadata.uid, None)
        else:
            informer.store[subject.metadata.uid] = subject
        # Two watches of one object would deliver its changes out of order, so only one of them speaks.
        # But a watch that listed after the deletion will never mention it.
        speaker, uid = self._speaker(informer.query.kind, subject), subject.metadata.uid
        if speaker is informer or (deleted and speaker and uid not in speaker.store):
            self._tell(informer.query.kind, subject, deleted=deleted)

    def _tell(self, kind: Kind, subject: Object, *, deleted: bool) -> None:
        uid = subject.metadata.uid
        if not deleted:
            self._told.add(uid)
        elif uid in self._told:
            self._told.remove(uid)
        else:
            return
        self._observer.seen(kind, subject, deleted=deleted)

    def _speaker(self, kind: Kind, subject: Object) -> Informer | None:
        """The cluster-wide watch if it works, else the namespace's."""
        candidates = (self.informers.get((kind, namespace)) for namespace in ("", subject.metadata.namespace))
        return next((informer for informer in candidates if informer and informer.listed), None)

    def _hand_over(self, closed: Informer) -> None:
        kind = closed.query.kind
        heirs = [informer for informer in self.informers.values() if informer.query.kind == kind]
        for subject in closed.store.values():
            if not any(subject.metadata.uid in heir.store for heir in heirs):
                self._told.discard(subject.metadata.uid)
                self._observer.unwatched(kind, subject)
        if not closed.query.namespace:  # It spoke for them all.
            for subject in (subject for heir in heirs for subject in heir.store.values()):
                self._tell(kind, subject, deleted=False)

    def _set_error(self, informer: Informer, error: ClusterError | None) -> None:
        changed, informer.error = str(error) != str(informer.error), error
        if isinstance(error, Forbidden) and not informer.stale:
            self._runtime.note(informer.query.kind.plural, str(error))
        if changed:
            self._settle(informer)

    def _settle(self, informer: Informer) -> None:
        informer.settled.set()
        self._liveness.take(self.informers.values())
        self._observer.informer_changed(informer)
