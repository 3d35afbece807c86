"""What all parts that serve one cluster share."""

import asyncio
from datetime import datetime

from msgspec import Struct, field

from kdtui.cluster.protocol import Cluster, Context
from kdtui.discovery.event_bus import EventBus
from kdtui.discovery.tasks import Tasks
from kdtui.model.time import Clock, Timers


class ClusterRuntime(Struct, frozen=True, eq=False):
    context: Context
    cluster: Cluster
    local_clock: Clock
    timers: Timers
    tasks: Tasks
    events: EventBus
    live: asyncio.Event = field(default_factory=asyncio.Event)  # Set while the pod watches are up to date.
    caught_up: asyncio.Event = field(default_factory=asyncio.Event)  # Set while there is no backlog or half a list.

    def clock(self) -> datetime:
        """The server's time, by which every object, event and log line is stamped."""
        return self.local_clock() + self.cluster.clock_skew

    def note(self, feature: str, message: str, effect: str = "turned off") -> None:
        self.events.note(self.context.name, feature, message, effect)
