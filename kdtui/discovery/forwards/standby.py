"""Prepares for a forward's next client, and so finds out before any has come what would stop it."""

import asyncio
from collections.abc import Callable

from msgspec import Struct

from kdtui.cluster.errors import ClusterError, Forbidden, ServerFailure, forbidden
from kdtui.cluster.protocol import Cluster, Right
from kdtui.discovery.backoff import Backoff
from kdtui.discovery.boundary import contained
from kdtui.model.kubernetes.kinds import POD
from kdtui.model.place import Place
from kdtui.model.routing import Route
from kdtui.model.spec import ALL_NAMESPACES


class _Aim(Struct, frozen=True):
    route: Route | None = None
    is_waiting_for_pod: bool = False


class Standby:
    def __init__(self, place: Place, report: Callable[[str], None]) -> None:
        """`report` is given what stands in the way, and nothing once that is over."""
        self._place = place
        self._report = report
        self._aim = _Aim()
        self._aim_changed = asyncio.Event()
        self._backoff = Backoff(1, 60)

    def aim(self, route: Route | None, *, is_waiting_for_pod: bool) -> None:
        aim = _Aim(route, is_waiting_for_pod)
        if aim != self._aim:
            self._aim = aim
            self._aim_changed.set()

    async def run(self, cluster: Cluster) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._aim_changed.clear()
                trying = tasks.create_task(self._keep_trying(cluster, self._aim))
                await self._aim_changed.wait()
                trying.cancel()

    async def _keep_trying(self, cluster: Cluster, aim: _Aim) -> None:
        self._backoff.reset()
        while True:
            try:
                with contained("preparing a forward"):
                    if aim.route:
                        await cluster.stand_by(aim.route.pod.namespace, aim.route.pod.name, aim.route.port, self._ready)
                    elif aim.is_waiting_for_pod and self._place.namespace != ALL_NAMESPACES:
                        await self._check_right(cluster)
                return
            except (Forbidden, ServerFailure) as error:
                self._report(str(error))
            except ClusterError:
                pass  # An outage shows elsewhere, and a client that fails says why.
            await asyncio.sleep(self._backoff.next())

    def _ready(self) -> None:
        self._backoff.reset()
        self._report("")

    async def _check_right(self, cluster: Cluster) -> None:
        """With no pod to try, the server is asked. `create` is enough everywhere, and `get` before Kubernetes 1.35."""
        for verb in ("create", "get"):
            if await cluster.allows(Right(verb, POD, self._place.namespace, subresource="portforward")):
                self._report("")
                return
        raise forbidden("create", "pods/portforward", self._place.namespace, self._place.context)
