"""Tells from a cluster's required informers whether its data is live, or since when it has been stale."""

import asyncio
from collections.abc import Collection
from datetime import datetime

from kdtui.cluster.errors import ClusterError, Forbidden
from kdtui.discovery.cluster_runtime import ClusterRuntime
from kdtui.discovery.watches.informer import Informer, Need
from kdtui.model.events import Connection
from kdtui.model.kubernetes.kinds import Kind

_CATCH_UP_SECONDS = 0.3  # A resumed watch first replays what it missed, and nothing marks the end of that.
_FAILURES_BEFORE_A_NOTE = 3  # Fewer are most often the start of an outage, which the header tells of.


class Liveness:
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


def note_lasting_failure(runtime: ClusterRuntime, kind: Kind, error: ClusterError, failures: int) -> None:
    """For a watch that makes nothing stale, and keeps failing while the pods' works."""
    if failures >= _FAILURES_BEFORE_A_NOTE and runtime.live.is_set():
        message = f"Cannot watch {kind.plural}, and still trying: {error}"
        runtime.note(kind.plural, message, effect="not watched for now")
