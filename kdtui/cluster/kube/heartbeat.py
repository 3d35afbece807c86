"""Pings an upgraded connection, so that no load balancer finds it idle, and tells when it is dead."""

import asyncio
from collections.abc import Callable

PING_SECONDS = 5
_MOST_UNANSWERED = 3
# A ping waits behind an upload that the pod is slow to read, as under a debugger. Less than this fills no buffer.
_BACKLOG_BYTES = 2**16
_MOST_UNANSWERED_BEHIND_BACKLOG = 120


class Heartbeat:
    """It counts pings and not seconds, so neither a laptop's sleep nor a busy loop passes for silence."""

    def __init__(self) -> None:
        self.is_listening = False  # While nobody reads, no answer can be heard, so none is missed.
        self._unanswered = 0
        self._backlog = 0

    def heard(self) -> None:
        self._unanswered = 0

    def sent(self, size: int) -> None:
        self._backlog += size

    def pod_spoke(self) -> None:
        """The application itself has sent something, so it is taken to be reading."""
        self._backlog = 0

    async def until_dead(self, ping: Callable[[], None]) -> None:
        while True:
            await asyncio.sleep(PING_SECONDS)
            has_backlog = self._backlog >= _BACKLOG_BYTES
            if self._unanswered >= (_MOST_UNANSWERED_BEHIND_BACKLOG if has_backlog else _MOST_UNANSWERED):
                return
            ping()
            if self.is_listening:
                self._unanswered += 1
