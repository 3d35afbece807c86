"""The clusters that an engine has opened. Each has a reconciler of its own, so no key can mix two up."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from kdtui.cluster.guard import Guard
from kdtui.cluster.protocol import Cluster, Context, Contexts
from kdtui.discovery.logs.streams import LogStreams
from kdtui.discovery.runtime import ClusterRuntime, EventBus, Tasks
from kdtui.model.spec import Spec
from kdtui.model.time import Clock, Timers

if TYPE_CHECKING:
    from kdtui.discovery.trees.reconciler import Reconciler


class Connections:
    def __init__(
        self,
        contexts: Contexts,
        clock: Clock,
        timers: Timers | None,
        events: EventBus,
        logs: LogStreams | None,
        turn_ended: Callable[[Collection[Spec]], None],
        why_readonly: Callable[[str], str],
    ) -> None:
        self.why_readonly = why_readonly
        self.contexts = contexts
        self.tasks = Tasks(events)
        self._clock = clock
        self._timers = timers
        self._events = events
        self._logs = logs
        self._turn_ended = turn_ended
        self._reconcilers: dict[str, Reconciler] = {}
        self._closing = AsyncExitStack()
        self._is_running = asyncio.Event()
        self._one_at_a_time = asyncio.Lock()

    def __iter__(self) -> "Iterator[Reconciler]":
        return iter(self._reconcilers.values())

    def get(self, context: str) -> "Reconciler | None":
        return self._reconcilers.get(context)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """At its end every task is over, and then every connection is closed."""
        async with self._closing, self.tasks.running():
            self._is_running.set()
            try:
                yield
            finally:
                self._is_running.clear()

    def forget(self) -> None:
        self._reconcilers = {}

    async def open(self, context: str | None) -> "Reconciler":
        """None is the current context. Makes no request. Raises `InputError` for an unknown one."""
        if context in self._reconcilers:  # Even if the kubeconfig no longer has it.
            return self._reconcilers[context]
        found = self.contexts.find(context)
        await self._is_running.wait()
        async with self._one_at_a_time:
            if found.name not in self._reconcilers:
                self._start(found, await self.contexts.open(found))
        return self._reconcilers[found.name]

    def _start(self, context: Context, cluster: Cluster) -> None:
        from kdtui.discovery.trees.reconciler import Reconciler  # It would hold up the first frame.

        self._closing.push_async_callback(cluster.close)
        guard = Guard(cluster, lambda: self.why_readonly(context.name))
        timers = self._timers or asyncio.get_running_loop()
        runtime = ClusterRuntime(context, guard, self._clock, timers, self.tasks, self._events)
        reconciler = self._reconcilers[context.name] = Reconciler(runtime, self._logs, self._turn_ended)
        self.tasks.require(reconciler.run())
