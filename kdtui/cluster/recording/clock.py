"""The time of a replay. It moves only when it is told to, and the engine's timers go by it."""

import heapq
from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import count

from msgspec import Struct


class _Alarm(Struct, order=True):
    due: float
    serial: int
    ring: Callable[[], object] | None

    def cancel(self) -> None:
        self.ring = None


class ReplayClock:
    def __init__(self, started: datetime) -> None:
        self._started = started
        self._alarms: list[_Alarm] = []
        self._serials = count()
        self._now = started
        self.seconds = 0.0  # Since the start of the recording.

    def __call__(self) -> datetime:
        return self._now

    def call_later(self, seconds: float, ring: Callable[[], object]) -> _Alarm:
        alarm = _Alarm(self.seconds + max(0, seconds), next(self._serials), ring)
        heapq.heappush(self._alarms, alarm)
        return alarm

    @property
    def next_alarm(self) -> float:
        while self._alarms and not self._alarms[0].ring:
            heapq.heappop(self._alarms)
        return self._alarms[0].due if self._alarms else float("inf")

    def move_to(self, seconds: float) -> None:
        self.seconds = seconds
        self._now = self._started + timedelta(seconds=seconds)
        due = []
        while self.next_alarm <= seconds:
            due.append(heapq.heappop(self._alarms))
        for alarm in due:
            if alarm.ring:
                alarm.ring()

    def start_over(self) -> None:
        self._alarms = []
        self.move_to(0)
