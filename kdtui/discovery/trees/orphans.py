"""Keeps the list of broken neighbours that belong to no workload, for which there are automatic specs."""

from collections.abc import Callable

from kdtui.discovery.neighbours.index import NAMESPACES
from kdtui.discovery.runtime import InternalError, contained
from kdtui.discovery.trees.neighbourhood import RelatedObjects
from kdtui.model.events import ITSELF
from kdtui.model.health.orphans import orphans_in
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.spec import ALL_NAMESPACES
from kdtui.model.time import Timer

_PAUSE_SECONDS = 2  # A deploy makes a Service a moment before its workload. It also bounds the work.


class Orphans:
    def __init__(self, neighbourhood: RelatedObjects, found: Callable[[list[Ref]], None]) -> None:
        self._neighbourhood = neighbourhood
        self._found = found
        self._namespaces: tuple[str, ...] = ()
        self._timer: Timer | None = None
        self.is_outdated = False

    def look_in(self, namespaces: tuple[str, ...]) -> None:
        """Those whose workloads are all watched."""
        if namespaces != self._namespaces:
            self._namespaces = namespaces
            self.outdate()

    def outdate(self) -> None:
        self.is_outdated = True
        self._timer = self._timer or self._neighbourhood.runtime.timers.call_later(_PAUSE_SECONDS, self.look_now)

    def look_now(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        self.is_outdated = False
        neighbourhood = self._neighbourhood
        is_everywhere = self._namespaces == (ALL_NAMESPACES,)
        namespaces = sorted(neighbourhood.index.namespaces) if is_everywhere else self._namespaces
        try:
            with contained("looking for stray objects"), neighbourhood.asked_by(self) as around:
                around.keys.add(NAMESPACES)
                self._found([ref for namespace in namespaces for ref in orphans_in(namespace, around)])
        except InternalError as error:
            neighbourhood.runtime.note(ITSELF, str(error), effect="internal error")
