"""Reads single objects of kinds that are not watched, such as nodes, for as long as a symptom asks for them."""

import asyncio
from collections.abc import Callable
from datetime import datetime

import msgspec

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound
from kdtui.cluster.protocol import Query
from kdtui.discovery.backoff import despite_throttling
from kdtui.discovery.runtime import ClusterRuntime
from kdtui.model.health.edges import Key
from kdtui.model.health.lookup import Answer
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Document, Object, Resource, mappings
from kdtui.model.time import parse_time, sleep
from kdtui.model.tree import Entry, Presence

_SECONDS_IF_ABSENT = 10  # It may be about to be made.
_SECONDS_BY_KIND = {kinds.NODE: 30}
_SECONDS_OTHERWISE = 120
_SECONDS_IF_FORBIDDEN = 600
_MOST_QUESTIONS = 200


class OnDemandReads:
    def __init__(
        self, runtime: ClusterRuntime, is_wanted: Callable[[Key], bool], answered: Callable[[Key], None]
    ) -> None:
        self._runtime = runtime
        self._is_wanted = is_wanted
        self._answered = answered
        self._answers: dict[Key, Answer | None] = {}
        self._denied: set[Query] = set()
        self._few_at_a_time = asyncio.Semaphore(4)
        self.unanswered: set[Key] = set()

    def ask(self, kind: Kind, key: Key) -> Answer | None:
        query = Query(kind, key.namespace, Resource if kind == kinds.NODE else Object)
        if key not in self._answers and query not in self._denied and len(self._answers) < _MOST_QUESTIONS:
            self._answers[key] = None
            self.unanswered.add(key)
            self._runtime.tasks.spawn(self._keep_asking(query, key), f"reading a {kind.name}")
        return self._answers.get(key)

    async def _keep_asking(self, query: Query, key: Key) -> None:
        try:
            while True:
                answer = await self._read(query, key.name)
                if answer != self._answers[key] or key in self.unanswered:
                    self._answers[key] = answer
                    self.unanswered.discard(key)
                    self._answered(key)
                is_absent = answer is not None and answer.entry is None
                pause = _SECONDS_IF_ABSENT if is_absent else _SECONDS_BY_KIND.get(query.kind, _SECONDS_OTHERWISE)
                await sleep(self._runtime.timers, pause)
                if not self._is_wanted(key):
                    return
        finally:
            del self._answers[key]
            self.unanswered.discard(key)

    async def _read(self, query: Query, name: str) -> Answer | None:
        async with self._few_at_a_time:
            if query in self._denied:
                return None
            try:
                document = await despite_throttling(self._runtime.cluster.read, query, name)
                subject = msgspec.convert(document, query.shape)
            except NotFound:
                return Answer(None)
            except Forbidden:
                self._denied.add(query)
                asyncio.get_running_loop().call_later(_SECONDS_IF_FORBIDDEN, self._denied.discard, query)
                return None
            except (ClusterError, msgspec.ValidationError):
                return None
        return Answer(Entry(subject.ref(query.kind), Presence.FETCHED, subject), _last_change(document, subject))


def _last_change(document: Document, subject: Object) -> datetime | None:
    times = (parse_time(manager.get("time")) for manager in mappings(document["metadata"].get("managedFields")))
    return max((time for time in times if time and time > subject.metadata.created), default=None)
