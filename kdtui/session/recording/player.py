"""Plays a recording to the engine. To go back, or far ahead, it starts the engine over and winds it to that moment."""

import asyncio
import gc
from collections.abc import Callable, Collection
from datetime import datetime, timedelta

from msgspec import Struct

from kdtui.cluster.recording import records
from kdtui.cluster.recording.index import Step
from kdtui.discovery.backoff import happens_within
from kdtui.discovery.engine import Engine
from kdtui.model.events import Acted, Connection, Crashed, Event, Happening, Moved, Note, Rewound, Subject
from kdtui.model.health.warnings import gist_of
from kdtui.model.kubernetes.pod import Exit, Run
from kdtui.session.recording.log_player import LogPlayer
from kdtui.session.recording.opening import Recording

Mark = records.Mark
SPEEDS = (0.5, 1, 2, 5, 10, 30, 60)
_FRAME_SECONDS = 0.1
_NEAR_SECONDS = 60  # Further ahead, starting over costs less than all the log lines between.
_MOST_ALARMS_IN_A_ROW = 100  # After so many with no record between, the rest ring together.
_MOST_FAILURES = 20


class Failure(Struct, frozen=True):
    at: str  # For --at.
    time: datetime
    message: str


class Player:
    def __init__(
        self, recording: Recording, engine: Engine, logs: LogPlayer | None, show: Callable[[records.View], None]
    ) -> None:
        """`show` gives the session the specs and the place of a view."""
        self._show = show
        self._recording = recording
        self._clock = recording.clock
        self._engine = engine
        self._logs = logs
        self._played = 0  # How many steps.
        self._told = asyncio.Event()  # The user has asked for something.
        self.index = recording.index
        self.has_the_past = recording.has_the_past
        self.target = recording.moment  # Where it is, or is going.
        self.speed: float = 1
        self.is_playing = False
        self.connections: dict[str, Connection] = {}  # Of the contexts that have ever been stale.
        self.is_worth_showing = asyncio.Event()  # Clear while it winds far.
        self.is_steady = asyncio.Event()  # Clear during any seek, until the lines of pods that have left are in too.
        self._clock.request_held = engine.wake
        show(self.index.views[0])

    @property
    def time(self) -> datetime:
        return self.index.time_at(self.target)

    @property
    def last_mark(self) -> records.Mark | None:
        return next((mark for mark in reversed(self.index.marks) if mark.time <= self.target), None)

    def other_failures(self, failing_specs: Collection[str]) -> list[Failure]:
        """The first time of each, in the whole recording, but for those of the specs that are failing now."""
        firsts: dict[tuple[str, str], records.Mark] = {}
        for mark in self.index.marks:
            is_shown_now = any(spec in failing_specs for spec in mark.specs) if mark.specs else bool(failing_specs)
            if mark.what in ("failure", "crash") and not is_shown_now:
                firsts.setdefault((mark.what, gist_of(mark.words, "")), mark)
        return [
            Failure(f"{max(mark.time, self.index.begins):.3f}s", self.index.time_at(mark.time), mark.words)
            for mark in list(firsts.values())[:_MOST_FAILURES]
        ]

    def seek(self, seconds: float) -> None:
        self.target = min(max(seconds, self.index.begins), self.index.ends)
        self.is_steady.clear()
        if not self._is_near:
            self.is_worth_showing.clear()
        self._changed()

    def jump(self, direction: int) -> None:
        """To the next or the previous mark, or else to the end or the start."""
        times = [max(mark.time, self.index.begins) for mark in self.index.marks]
        later = min((time for time in times if time > self.target), default=self.index.ends)
        earlier = max((time for time in times if time < self.target), default=0)
        self.is_playing = False
        self.seek(later if direction > 0 else earlier)

    def play_or_pause(self) -> None:
        self.is_playing = not self.is_playing
        self.seek(0 if self.is_playing and self.target >= self.index.ends else self.target)

    def change_speed(self, direction: int) -> None:
        self.speed = SPEEDS[min(max(SPEEDS.index(self.speed) + direction, 0), len(SPEEDS) - 1)]
        self._changed()

    async def run(self) -> None:
        while True:
            async with asyncio.TaskGroup() as tasks:
                engine = tasks.create_task(self._engine.run())
                await self._play_forwards()
                engine.cancel()
            self._recording.start_over()
            self._engine.start_over()
            self._show(self.index.views[0])
            self._played = 0
            self.connections = {}
            self._engine.events.publish(Rewound())
            gc.collect()  # The engine that has ended is one large cycle, and full collections are rare.

    @property
    def _is_near(self) -> bool:
        return 0 <= self.target - self._clock.seconds <= _NEAR_SECONDS

    def _changed(self) -> None:
        self._told.set()
        self._engine.events.publish(Moved())

    async def _play_forwards(self) -> None:
        """Returns when the target is out of this run's reach."""
        await self._settle(reviewed=True)
        while True:
            self._told.clear()
            await self._wind()
            if self.target < self._clock.seconds:
                return
            if self._logs:
                await self._logs.deliver_listed(self._clock.seconds)
            self._show_if_arrived()
            if self._logs:
                await self._logs.deliver_unlisted(self._clock.seconds)
            if self.target == self._clock.seconds and self.is_worth_showing.is_set():
                self.is_steady.set()
                await self._rest()
            if not self._is_near:
                return

    def _show_if_arrived(self) -> None:
        if self.target == self._clock.seconds:
            self.is_worth_showing.set()
            self._engine.events.publish(Moved())

    async def _rest(self) -> None:
        self.is_playing = self.is_playing and self.target < self.index.ends
        was_told = await happens_within(self._told, _FRAME_SECONDS if self.is_playing else None)
        if not was_told:
            self.target = min(self.target + _FRAME_SECONDS * self.speed, self.index.ends)
            self.is_playing = self.target < self.index.ends

    async def _wind(self) -> None:
        """The engine works through each moment before the next comes, and reviews as often as it did then."""
        steps, clock = self.index.steps, self._clock
        alarms = 0
        while clock.seconds <= self.target:
            next_step = steps[self._played].time if self._played < len(steps) else float("inf")
            next_alarm = clock.next_alarm if alarms < _MOST_ALARMS_IN_A_ROW else float("inf")
            moment = min(next_step, next_alarm, self.target)
            alarms = 0 if moment == next_step else alarms + 1
            clock.move_to(moment)
            while self._played < len(steps) and steps[self._played].time <= moment:
                self._play(steps[self._played])
                self._played += 1
            await self._settle(reviewed=moment == self.target)
            if moment == self.target:
                return

    async def _settle(self, *, reviewed: bool) -> None:
        await self._engine.settled(lambda: self._clock.holds_no_request, reviewed=reviewed)

    def _play(self, step: Step) -> None:
        cluster = self._recording.clusters[step.context]
        match step:
            case records.Sighting() | records.Listing():
                cluster.play(step)
            case records.View():
                self._show(step)
            case records.Errors():
                self._engine.take_recorded_errors(step.context, step.ref, step.errors)
            case records.Skew():
                cluster.clock_skew = timedelta(seconds=step.seconds)
            case records.Connection():
                connection = Connection(step.since, step.context, step.problem or None, was_live=True)
                self.connections[step.context] = connection
                self._engine.events.publish(connection)
            case _:
                self._engine.events.publish(_as_event(step))


def _as_event(step: records.Action | records.EarlierCrash | records.Happened | records.Noted) -> Event:
    if isinstance(step, records.Noted):
        return Note(step.at, step.context, step.feature, step.message, step.effect)
    subject = Subject(step.context, step.ref, step.specs, frozenset(step.above))
    if isinstance(step, records.Action):
        return Acted(step.at, subject, step.words, step.failed)
    if isinstance(step, records.Happened):
        return Happening(step.at, subject, **{name: getattr(step, name) for name in records.FIELDS_OF_A_HAPPENING})
    run = Run(step.run, "", None, Exit(exit_code=step.exit_code, reason=step.reason, finished_at=step.at))
    return Crashed(step.at, subject, step.container, run, step.last_lines)
