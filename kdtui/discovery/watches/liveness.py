"""Tells from a cluster's watches whether its data is live, or since when it has been stale."""

import asyncio
from collections.abc import Collection
from datetime import timedelta

from kdtui.cluster.errors import Forbidden, Unreachable
from kdtui.discovery.cluster_runtime import ClusterRuntime
from kdtui.discovery.watches.informer import Informer
from kdtui.model.events import Connection
from kdtui.model.kinds import POD

_CATCH_UP_SECONDS = 0.3  # A resumed watch first replays what it missed, and nothing marks the end of that.


class Liveness:
    def __init__(self, runtime: ClusterRuntime) -> None:
        self._runtime = runtime
        self._connection: Connection | None = None
        self._catching_up: asyncio.TimerHandle | None = None

    def take(self, informers: Collection[Informer]) -> None:
        stale = [informer for informer in informers if informer.stale]
        error = max(stale, key=lambda informer: informer.query.kind == POD).error if stale else None
        # Log streams depend on pods alone, and one forbidden namespace must not hold up the others'.
        self._set_live(all(isinstance(informer.error, Forbidden) for informer in stale if informer.query.kind == POD))
        before, problem = self._connection, str(error) if error else None
        has_data = any(informer.listed for informer in informers)
        if (before and before.problem == problem) or not (problem or has_data):
            return
        since = self._runtime.clock() - timedelta(seconds=error.silent_for if isinstance(error, Unreachable) else 0)
        if before and before.problem and problem:
            since = before.time
        self._connection = Connection(since, self._runtime.context.name, problem, has_data)
        self._runtime.emit(self._connection)

    def _set_live(self, live: bool) -> None:
        if not live:
            self._runtime.live.clear()
            if self._catching_up:
                self._catching_up.cancel()
                self._catching_up = None
        elif not self._catching_up:
            seconds = _CATCH_UP_SECONDS if self._connection else 0
            self._catching_up = asyncio.get_running_loop().call_later(seconds, self._runtime.live.set)
