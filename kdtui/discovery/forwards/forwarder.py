"""One forward: a local port that stays bound, and leads each new connection to a ready pod."""

import asyncio
import socket
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, Forbidden, Refused, ServerFailure, forbidden
from kdtui.cluster.protocol import Cluster, Right
from kdtui.discovery.backoff import Backoff, happens_within
from kdtui.discovery.connections import Connections
from kdtui.discovery.forwards.listener import bind, serve_clients
from kdtui.discovery.forwards.relay import CHUNK, ClientFailed, Relay
from kdtui.discovery.private_spec import PrivateSpecs
from kdtui.discovery.runtime import contained
from kdtui.model.errors import InputError, KdtuiError
from kdtui.model.forward import ForwardStatus
from kdtui.model.kubernetes.kinds import POD
from kdtui.model.kubernetes.objects import Place, Ref
from kdtui.model.routing import Route, route
from kdtui.model.spec import ALL_NAMESPACES, Spec
from kdtui.model.tree import SYNCING

if TYPE_CHECKING:
    from kdtui.discovery.trees.reconciler import Reconciler

POD_WAIT_SECONDS = 30
_NEWS_SECONDS = 0.5  # By then the watch has told whether a pod that refused was shutting down.
_REROUTE_SECONDS = 0.02  # A busy spec is looked at fifty times a second at most.
_LOCAL_RETRY_SECONDS = 1
_EARLIER_PODS_SECONDS = 1  # The spec may no longer list an open connection's pod, and then brings no news of it.


class _Aim(Struct, frozen=True):
    route: Route | None = None
    is_waiting_for_pod: bool = False


class Standby:
    """Prepares for a forward's next client, and so finds out before any has come what would stop it."""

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


class Forwarder:
    def __init__(
        self,
        status: ForwardStatus,
        addresses: Sequence[str],
        connections: Connections,
        private: PrivateSpecs,
        changed: Callable[[ForwardStatus], None],
    ) -> None:
        self.status = status
        self._addresses = addresses
        self._connections = connections
        self._changed = changed
        self._spec_changed = asyncio.Event()
        self._spec = private.open(self._spec_changed.set)
        self._server = ""  # The cluster's address when the forward started.
        self._route: Route | None = None
        self._route_error = ""
        self._rerouted = asyncio.Event()
        self._relays: dict[Relay, Ref] = {}  # Each with its pod.
        self._standby = Standby(status.place, self._standby_changed)
        self._standby_error = ""

    def follow(self, spec: Spec | None) -> None:
        """The spec whose pods it leads to. None once it has been stopped."""
        self._spec.set(spec)

    @property
    def _lasting_error(self) -> str:
        return self._route_error or self._standby_error

    async def run(self) -> None:
        reconciler = await self._connections.open(self.status.place.context)
        self._server = reconciler.runtime.cluster.address
        with ExitStack() as bound:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._follow_pods(reconciler))
                tasks.create_task(self._standby.run(reconciler.runtime.cluster))
                for listening in await self._bind():
                    bound.enter_context(listening)
                    tasks.create_task(serve_clients(listening, self._serve, lambda why: self._update(error=why)))

    async def _bind(self) -> list[socket.socket]:
        forward = self.status.forward
        while True:
            try:
                sockets = bind([forward.address] if forward.address else self._addresses, forward.local)
            except InputError as error:
                self._update(error=str(error))
                await asyncio.sleep(_LOCAL_RETRY_SECONDS)
            else:
                addresses = tuple(listening.getsockname()[0] for listening in sockets)
                self._update(addresses=addresses, port=sockets[0].getsockname()[1], error=self._lasting_error)
                return sockets

    async def _follow_pods(self, reconciler: "Reconciler") -> None:
        while True:
            self._spec_changed.clear()
            self._reroute()
            current = self._route.pod if self._route else None
            elsewhere = {relay: pod for relay, pod in self._relays.items() if pod != current}
            for relay, pod in elsewhere.items():
                if reconciler.has_ended(pod):
                    relay.pod_ended()
            await asyncio.sleep(_REROUTE_SECONDS)
            await happens_within(self._spec_changed, _EARLIER_PODS_SECONDS if elsewhere else None)

    def _reroute(self) -> None:
        spec = None
        found = None
        problem = ""
        try:
            with contained("choosing a forward's pod"):
                self._check_server()
                spec = self._spec.status()
                found = route(spec, self.status.forward) if spec else None
        except KdtuiError as error:
            problem = str(error)
        if problem != self._route_error:
            self._route_error = problem
            self._show_lasting_error()
        is_loading = spec is None or spec.problem == SYNCING
        self._standby.aim(found, is_waiting_for_pod=not (found or problem or is_loading))
        if found != self._route:
            self._route = found
            self._update(pod=found.pod.name if found else "", pod_port=found.port if found else 0)
            self._rerouted.set()
            self._rerouted = asyncio.Event()

    def _standby_changed(self, error: str) -> None:
        if error != self._standby_error:
            self._standby_error = error
            self._show_lasting_error()

    def _show_lasting_error(self) -> None:
        if self.status.addresses:  # Until the port is bound, the reason why it is not matters more.
            self._update(error=self._lasting_error)

    def _check_server(self) -> None:
        """A context's name may be given to another cluster, as when a kubeconfig is fetched again."""
        context = self.status.place.context
        reconciler = self._connections.get(context)
        if reconciler and reconciler.runtime.cluster.address != self._server:
            raise InputError(f'Context "{context}" now names another server. To follow it, start the forward again.')

    async def _serve(self, client: socket.socket) -> None:
        """A client is counted until it hangs up. The node takes a second longer to close its tunnel."""
        with ExitStack() as counted:
            self._count(+1)
            counted.callback(self._count, -1)
            try:
                with contained("forwarding a connection"):
                    reader, writer = await _streams_of(client)
                    with closing(writer):
                        await self._connect(Relay(reader, writer, hung_up=counted.close))
            except KdtuiError as error:
                self._update(error=str(error))

    async def _connect(self, relay: Relay) -> None:
        """Tries again for as long as nothing of the client's can have reached a pod."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + POD_WAIT_SECONDS
        backoff = Backoff(0.05, 1)
        if self._route_error:
            self._reroute()  # The kubeconfig may be as it was, with no news of pods to say so.
        while True:
            if self._route_error:
                raise InputError(self._route_error)
            tried = self._route
            obstacle = await self._try(relay, tried) if tried else _no_pod()
            if obstacle is None:
                return
            if loop.time() >= deadline:
                raise obstacle
            await self._route_changes(tried, backoff.next())

    async def _try(self, relay: Relay, tried: Route) -> ClusterError | None:
        """None once the connection is over. Gives a failure that allows another try, and raises any other."""
        reconciler = await self._connections.open(self.status.place.context)
        self._check_server()
        is_open = False
        self._relays[relay] = tried.pod
        try:
            async with reconciler.runtime.cluster.tunnel(tried.pod.namespace, tried.pod.name, tried.port) as tunnel:
                is_open = True
                self._check_server()  # A login may have come between.
                await relay.through(tunnel, self._clear_error)
        except Refused:
            if relay.can_start_over and await self._route_changes(tried, _NEWS_SECONDS):
                return _no_pod()  # It refused because it is leaving.
            raise
        except ClusterError as error:
            if is_open or isinstance(error, Forbidden):
                raise
            self._update(error=self._standby_error or str(error))  # It waits longer, and so learns more.
            return error
        finally:
            del self._relays[relay]
        return None

    async def _route_changes(self, tried: Route | None, seconds: float) -> bool:
        return self._route != tried or await happens_within(self._rerouted, seconds)

    def _count(self, step: int) -> None:
        self._update(connections=self.status.connections + step)

    def _clear_error(self) -> None:
        if self.status.error:
            self._standby_error = ""
            self._update(error="")

    def _update(self, **fields: Any) -> None:
        status = replace(self.status, **fields)
        if status != self.status:
            self.status = status
            self._changed(status)


def _no_pod() -> Refused:
    return Refused(f"No pod was ready within {POD_WAIT_SECONDS} s.")


async def _streams_of(client: socket.socket) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    try:
        return await asyncio.open_connection(sock=client, limit=CHUNK)
    except OSError as error:
        client.close()
        raise ClientFailed(error) from None
