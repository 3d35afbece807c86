"""One forward: a local port that stays bound, and leads each new connection to a ready pod."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, ExitStack, closing
from typing import Any

from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, Forbidden, Refused
from kdtui.cluster.protocol import Cluster
from kdtui.discovery.backoff import Backoff, happens_within
from kdtui.discovery.forwards.bind import bind
from kdtui.discovery.forwards.relay import Relay
from kdtui.model.errors import InputError
from kdtui.model.forward import ForwardStatus
from kdtui.model.routing import Route, route
from kdtui.model.tree import SpecStatus

POD_WAIT_SECONDS = 30
_NEWS_SECONDS = 0.5  # By then the watch has told whether a pod that refused was shutting down.


class Forwarder:
    def __init__(
        self,
        status: ForwardStatus,
        addresses: Sequence[str],
        spec: Callable[[], SpecStatus | None],
        cluster: Callable[[str], Awaitable[Cluster]],
        changed: Callable[[ForwardStatus], None],
    ) -> None:
        self.status, self._addresses = status, addresses
        self._spec, self._cluster, self._changed = spec, cluster, changed
        self._route: Route | None = None
        self._context = self._route_error = ""
        self._spec_changed, self._rerouted = asyncio.Event(), asyncio.Event()

    def spec_changed(self) -> None:
        self._spec_changed.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks, AsyncExitStack() as bound:
            tasks.create_task(self._follow_pods())

            def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
                tasks.create_task(self._serve(reader, writer))

            for each in await self._bind():
                bound.enter_context(each)
                bound.callback((await asyncio.start_server(accept, sock=each, backlog=1024, limit=2**18)).close)
            await asyncio.Event().wait()

    async def _bind(self) -> list[socket.socket]:
        forward = self.status.forward
        while True:
            try:
                sockets = bind([forward.address] if forward.address else self._addresses, forward.local)
            except InputError as error:
                self._update(error=str(error))
                await asyncio.sleep(1)
            else:
                names = [each.getsockname() for each in sockets]
                self._update(addresses=tuple(name[0] for name in names), port=names[0][1], error=self._route_error)
                return sockets

    async def _follow_pods(self) -> None:
        while True:
            self._spec_changed.clear()
            before, spec, error = self._route, self._spec(), ""
            try:
                self._route = route(spec, self.status.forward) if spec else None
            except InputError as problem:
                self._route, error = None, str(problem)
            self._context = spec.context if spec else ""
            if self.status.addresses and error != self._route_error:
                self._update(error=error)
            self._route_error = error
            if self._route != before:
                pod, port = (self._route.pod.name, self._route.port) if self._route else ("", 0)
                self._update(pod=pod, pod_port=port)
                self._rerouted.set()
                self._rerouted = asyncio.Event()
            await asyncio.sleep(0.02)  # A busy spec is looked at fifty times a second at most.
            await self._spec_changed.wait()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """A client is counted until it hangs up. The node takes a second longer to close its tunnel."""
        with closing(writer), ExitStack() as counted:
            self._count(+1)
            counted.callback(self._count, -1)
            try:
                await self._connect(Relay(reader, writer, counted.close))
            except (ClusterError, InputError) as error:
                self._update(error=str(error))

    def _count(self, step: int) -> None:
        self._update(connections=self.status.connections + step)

    async def _connect(self, relay: Relay) -> None:
        """Tries again for as long as nothing of the client's can have reached a pod."""
        loop, backoff = asyncio.get_running_loop(), Backoff(0.05, 1)
        deadline = loop.time() + POD_WAIT_SECONDS
        while True:
            failure: ClusterError = Refused(f"No pod was ready within {POD_WAIT_SECONDS} s.")
            if self._route_error:
                raise InputError(self._route_error)
            if tried := self._route:
                opened = False
                try:
                    cluster = await self._cluster(self._context)
                    async with cluster.tunnel(tried.pod.namespace, tried.pod.name, tried.port) as tunnel:
                        opened = True
                        return await relay.through(tunnel, self._answered)
                except Refused:
                    if not (relay.can_start_over and await self._moves_from(tried, _NEWS_SECONDS)):
                        raise
                except ClusterError as error:
                    if opened or isinstance(error, Forbidden):
                        raise
                    failure = error
                    self._update(error=str(error))
            if loop.time() >= deadline:
                raise failure
            await self._moves_from(tried, backoff.next())

    async def _moves_from(self, tried: Route | None, seconds: float) -> bool:
        return self._route != tried or await happens_within(self._rerouted, seconds)

    def _answered(self) -> None:
        if self.status.error:
            self._update(error="")

    def _update(self, **fields: Any) -> None:
        if (status := replace(self.status, **fields)) != self.status:
            self.status = status
            self._changed(status)
