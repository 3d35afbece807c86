"""Answers as the recorded cluster did at the moment of the replay. What was never asked then is refused, not empty."""

import asyncio
import heapq
from bisect import bisect_left, bisect_right
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import count
from operator import attrgetter

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from kdtui.cluster.decoding import DECODE_ERRORS, decode_object
from kdtui.cluster.errors import NotFound, NotSaved, Rejected
from kdtui.cluster.memory.cluster import MemoryCluster
from kdtui.cluster.protocol import LogRequest, Page, Query
from kdtui.cluster.recording import records
from kdtui.cluster.recording.index import ClusterIndex
from kdtui.cluster.recording.lines import log_of
from kdtui.model.errors import InputError
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import CONFIG_MAP, EVENT, POD
from kdtui.model.kubernetes.objects import Object, Ref
from kdtui.model.kubernetes.pod import Pod, Run
from kdtui.model.time import sleep

_SECONDS_TO_ANSWER = 2  # An answer is recorded a moment after its question.
_SLOWEST_ANSWER = 5
_SECONDS_IF_PAUSED = 1
_TIME = attrgetter("time")


class _Alarm(Struct, order=True):
    due: float
    serial: int
    ring: Callable[[], object] | None

    def cancel(self) -> None:
        self.ring = None


class ReplayClock:
    """The time of a replay. It moves only when it is told to, and the engine's timers go by it."""

    def __init__(self, started: datetime) -> None:
        self._started = started
        self._alarms: list[_Alarm] = []
        self._serials = count()
        self._now = started
        self._awaited: list[float] = []  # The times for which requests wait.
        self.seconds = 0.0  # Since the start of the recording.
        self.request_held: Callable[[], None] = lambda: None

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

    @property
    def holds_no_request(self) -> bool:
        return all(time <= self.seconds for time in self._awaited)

    async def hold_until(self, seconds: float) -> None:
        """For a request whose answer was recorded later."""
        if seconds > self.seconds:
            self._awaited.append(seconds)
            self.request_held()
            try:
                await sleep(self, seconds - self.seconds)
            finally:
                self._awaited.remove(seconds)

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


class ReplayedCluster(MemoryCluster):
    def __init__(self, index: ClusterIndex, clock: ReplayClock) -> None:
        super().__init__()
        self._index = index
        self._clock = clock
        self._whole: set[str] = set()  # UIDs.
        self._last_pods: dict[tuple[str, str], records.Sighting] = {}  # Deleted ones too, whose logs remain.
        for kind in index.kinds.values():
            self.serve(kind)

    def play(self, record: records.Sighting | records.Listing) -> None:
        if isinstance(record, records.Listing):
            self._drop_unlisted(record)
            return
        ref = record.ref
        kind = self._index.kinds.get((ref.group, ref.kind))
        # Where both are watched, the whole object comes as well.
        if not kind or (record.metadata_only and ref.uid in self._whole and not record.deleted):
            return
        if not record.metadata_only:
            self._whole.add(ref.uid)
        if kind == POD:
            self._last_pods[ref.namespace, ref.name] = record
        self.put_encoded(kind, ref.namespace, ref.name, bytes(record.object), deleted=record.deleted)

    async def page(self, query: Query, token: str = "") -> Page:
        await self._listed(query)
        return await super().page(query, token)

    async def documents(self, query: Query) -> list[Document]:
        """If they were listed again just after this moment, that was the answer to this very question."""
        await self._listed(query)
        now, relistings = self._clock.seconds, self._index.relistings
        watched = self._first_listing(replace(query, labels=""))
        if watched and watched.time <= now and not watched.metadata_only:  # Then no later answer is any fresher.
            return await super().documents(query)
        soon = relistings[
            bisect_left(relistings, now, key=_TIME) : bisect_right(relistings, now + _SLOWEST_ANSWER, key=_TIME)
        ]
        if answer := next((each for each in soon if each.covers(query)), None):
            with suppress(TimeoutError):
                async with asyncio.timeout(_SECONDS_IF_PAUSED):
                    await self._clock.hold_until(answer.time)
        return await super().documents(query)

    async def read(self, query: Query, name: str) -> Document:
        listing = self._first_listing(replace(query, shape=Object))
        is_listed = listing is not None and listing.time <= self._clock.seconds
        reads = self._index.reads.get((query.kind.group, query.kind.name, query.namespace, name), [])
        has_it_whole = is_listed and listing is not None and not listing.metadata_only
        needs_its_data = query.kind == CONFIG_MAP and not query.is_metadata_only
        if needs_its_data:  # One that was read as metadata would seem to have no keys.
            reads = [read for read in reads if isinstance(read, records.Absence) or not read.metadata_only]
        if has_it_whole or (is_listed and not reads and not needs_its_data):
            return await super().read(query, name)
        if not reads:
            raise NotSaved(f"The recording does not have {query.kind.name}/{name}.")
        await self._clock.hold_until(reads[0].time - _SECONDS_TO_ANSWER)
        latest = reads[max(0, bisect_right(reads, self._clock.seconds + _SECONDS_TO_ANSWER, key=_TIME) - 1)]
        if isinstance(latest, records.Absence):
            raise NotFound(f'{query.kind.plural} "{name}" not found')
        try:
            return msgspec.json.decode(latest.object, type=Document)
        except DECODE_ERRORS:
            raise Rejected(f"The recording's {query.kind.name}/{name} is damaged.") from None

    async def logs(self, request: LogRequest) -> AsyncGenerator[bytes]:
        sighting = self._last_pods.get((request.namespace, request.pod))
        run = _run_asked_for(request, sighting) if sighting else None
        if not (sighting and run):
            raise Rejected(f'The recording has no such log of container "{request.container}".')
        stream = self._index.streams.get((sighting.ref.uid, request.container))
        followed = stream.parts if stream else []
        reads = self._index.log_reads.get((request.namespace, request.pod, request.container), [])
        if not run.exit:  # All that an ended run wrote is in its past, whenever it was taken down.
            followed = followed[: bisect_right(followed, self._clock.seconds, key=_TIME)]
            reads = reads[: bisect_right(reads, self._clock.seconds + _SECONDS_TO_ANSWER, key=_TIME)]
        yield b""
        yield b"".join(line + b"\n" for line in log_of(run, followed, reads, request.tail))

    def _first_listing(self, query: Query) -> records.Listing | None:
        listings = self._index.listings.get(query.kind.name, ())
        if query.kind == EVENT:  # An event that is missing proves nothing, so any that were recorded are an answer.
            return next((each for each in listings if each.covers(replace(query, fields=each.fields))), None)
        return next((each for each in listings if each.covers(query)), None)

    async def _listed(self, query: Query) -> None:
        listing = self._first_listing(query)
        if not listing:
            place = f" in {query.namespace}" if query.namespace else ""
            raise NotSaved(f"The recording has no {query.kind.plural}{place}.")
        await self._clock.hold_until(listing.time)

    def _drop_unlisted(self, listing: records.Listing) -> None:
        kind = self._index.kinds.get((Ref(listing.api_version).group, listing.kind))
        if kind:
            with suppress(InputError):  # Its selector is none.
                self.keep_only(
                    Query(kind, listing.namespace, Object, listing.fields, listing.labels), set(listing.uids)
                )


def _run_asked_for(request: LogRequest, sighting: records.Sighting) -> Run | None:
    pod = decode_object(sighting.object, Pod)
    statuses = (each for each in (pod.statuses if isinstance(pod, Pod) else ()) if each.name == request.container)
    return next((status.run_of_log(previous=request.previous) for status in statuses), None)
