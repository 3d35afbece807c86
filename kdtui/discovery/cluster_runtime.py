"""What all parts that serve one cluster share."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from msgspec import Struct, field

from kdtui.cluster.protocol import Cluster, Context
from kdtui.model.events import Event, Note
from kdtui.model.time import Clock

Spawn = Callable[[Coroutine[Any, Any, Any]], asyncio.Task[Any]]
"""Starts a task in the engine's task group, which awaits it and reports its crash."""


class ClusterRuntime(Struct, frozen=True, eq=False):
    context: Context
    cluster: Cluster
    clock: Clock
    spawn: Spawn
    emit: Callable[[Event], None]
    live: asyncio.Event = field(default_factory=asyncio.Event)  # Set while the pod watches are up to date.
    unhurried: asyncio.Event = field(default_factory=asyncio.Event)  # Set while there is no backlog or half a list.
    _noted: set[str] = field(default_factory=set)

    def note(self, feature: str, message: str) -> None:
        """Tell the user once, however many streams run into it."""
        if message not in self._noted:
            self._noted.add(message)
            self.emit(Note(self.clock(), self.context.name, feature, message))
