"""Resolves the names of kinds, and keeps asking the cluster about those that it does not serve yet."""

import asyncio
from collections.abc import Callable, Collection, Sequence

from kdtui.cluster.errors import ClusterError, NotFound, Unreachable
from kdtui.discovery.backoff import Backoff, despite_throttling
from kdtui.discovery.runtime import ClusterRuntime, contained
from kdtui.model.errors import did_you_mean
from kdtui.model.kubernetes.kinds import BUILT_IN, Kind, find_kind


class Catalog:
    def __init__(self, runtime: ClusterRuntime, changed: Callable[[], None]) -> None:
        self._runtime = runtime
        self._changed = changed
        self._served: Sequence[Kind] = ()
        self._found: dict[str, Kind | None] = {}
        self._asking: asyncio.Task[None] | None = None
        self._backoff = Backoff(0.5, 5)
        self._next_time = 0.0
        self.error: ClusterError | None = None
        self.asked = False

    def find(self, word: str) -> Kind | None:
        """For an unknown kind, the cluster is asked and `changed` is called. Finding again asks again."""
        if word not in self._found:
            self._found[word] = find_kind(word, (*BUILT_IN, *self._served))
        if not self._found[word]:
            self.refresh()
        return self._found[word]

    def as_served(self, kind: Kind) -> Kind | None:
        """At the cluster's version. Few clusters have such a kind, so one answer is enough."""
        if not self.asked or isinstance(self.error, Unreachable):
            self.refresh()
        return next((served for served in self._served if served == kind), None)

    async def resolve(self, word: str) -> Kind:
        """Waits for the cluster's answer. Raises `ClusterError` if there is none, or no such kind."""
        if not self.find(word) and self._asking:
            await asyncio.shield(self._asking)
        if kind := find_kind(word, (*BUILT_IN, *self._served)):
            return kind
        raise self.error or NotFound(self.explain(word))

    async def those_served(self, wanted: Collection[Kind]) -> list[Kind]:
        """At the cluster's versions. It waits for the cluster's first answer."""
        if not self.asked:
            self.refresh()
            assert self._asking
            await asyncio.shield(self._asking)
        return [kind for kind in dict.fromkeys(self._served) if kind in wanted]

    def refresh(self) -> None:
        if not self._asking:
            self._asking = self._runtime.tasks.require(self._ask())

    def explain(self, word: str) -> str:
        """Why `word` was not found."""
        return str(self.error or f'The cluster has no kind "{word}".{self.suggestion(word)}')

    def suggestion(self, word: str) -> str:
        return did_you_mean(word.lower(), (alias for kind in self._served for alias in kind.aliases))

    async def _ask(self) -> None:
        loop = asyncio.get_running_loop()
        await asyncio.sleep(self._next_time - loop.time())
        try:
            with contained("asking for the cluster's kinds"):
                self._served = await despite_throttling(self._runtime.cluster.kinds)
            self.error = None
        except ClusterError as error:
            self.error = error
        self._found.clear()
        self._asking = None
        self._next_time = loop.time() + self._backoff.next()
        self.asked = True
        self._changed()
