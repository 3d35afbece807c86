"""Starts and stops forwards until those that the specs and the user ask for, and only those, run."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial

from kdtui.cluster.protocol import Cluster
from kdtui.discovery.cluster_runtime import Spawn
from kdtui.discovery.forwards.forwarder import Forwarder
from kdtui.model.events import Event, Forwarded
from kdtui.model.forward import Forward, ForwardStatus
from kdtui.model.spec import Spec
from kdtui.model.tree import SpecStatus

_Key = tuple[str, Forward]


class Forwards:
    def __init__(
        self,
        status_of: Callable[[str], SpecStatus | None],
        cluster: Callable[[str], Awaitable[Cluster]],
        emit: Callable[[Event], None],
    ) -> None:
        self._status_of, self._cluster, self._emit = status_of, cluster, emit
        self.addresses: Sequence[str] | None = None  # None: this command binds no ports.
        self._declared: dict[str, tuple[Forward, ...]] = {}
        self._switched: dict[_Key, bool] = {}  # By hand, for this run only.
        self._running: dict[_Key, tuple[Forwarder, asyncio.Task[None]]] = {}

    @property
    def statuses(self) -> list[ForwardStatus]:
        return [forwarder.status for forwarder, _ in self._running.values()]

    def declare(self, specs: Sequence[Spec]) -> None:
        """A spec that is deleted or disabled takes the forwards started by hand with it."""
        declared = {spec.name: spec.forwards for spec in specs if not spec.disabled}
        ended = (self._declared.keys() | {spec.name for spec in specs}) - declared.keys()
        self._declared = declared
        self._switched = {key: on for key, on in self._switched.items() if key[0] not in ended}

    def switch(self, spec: str, forward: Forward, *, on: bool) -> None:
        self._switched[spec, forward] = on

    def align(self, spawn: Spawn) -> None:
        if self.addresses is None:
            return
        declared = {(name, forward): True for name, forwards in self._declared.items() for forward in forwards}
        wanted = [key for key, on in (declared | self._switched).items() if on]
        for key in self._running.keys() - wanted:
            forwarder, task = self._running.pop(key)
            task.cancel()
            self._report(forwarder.status)
        for name, forward in (key for key in wanted if key not in self._running):
            status = ForwardStatus(spec=name, forward=forward)
            forwarder = Forwarder(status, self.addresses, partial(self._status_of, name), self._cluster, self._report)
            self._running[name, forward] = forwarder, spawn(forwarder.run())

    def specs_changed(self, names: Collection[str]) -> None:
        for (name, _), (forwarder, _) in self._running.items():
            if name in names:
                forwarder.spec_changed()

    def _report(self, status: ForwardStatus) -> None:
        self._emit(Forwarded(status))
