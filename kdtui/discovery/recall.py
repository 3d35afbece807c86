"""Finds out what had happened before kdtui looked, in the places that it is asked about, and whose it was."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Hashable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError
from kdtui.discovery.backoff import Backoff
from kdtui.discovery.engine import Engine
from kdtui.model.bounds import keep_newest
from kdtui.model.events import Connection, Event, Happening, Reconfigured, Rewritten, Scaled, Settled, Sort, Subject
from kdtui.model.health.lookup import Obstacle
from kdtui.model.health.wording import place as place_words
from kdtui.model.health.wording import unknown_words
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import EVENTS_LAST, Place, Ref
from kdtui.model.time import LONG_AGO
from kdtui.model.timeline.happenings import of_a_scaling, of_a_write
from kdtui.model.timeline.wording import Gaps
from kdtui.model.timeline.writes import overwritten_writes, writes_since
from kdtui.model.tree import SpecStatus

_SECONDS_FOR_NEIGHBOURS = 3
_SECONDS_TO_GATHER = 1  # An apply writes many objects at once, and a program may write one all the time.
_MOST_PATTERNS = 1000
_A_MOMENT = timedelta(seconds=5)

_View = tuple[Place, Hashable]


class Audience:
    """Knows which specs show or use each object. With `takes_all`, it is also told of what none does."""

    def __init__(self, statuses: Iterable[SpecStatus], *, takes_all: bool) -> None:
        self._takes_all = takes_all
        self._users: dict[Hashable, set[tuple[str, str]]] = defaultdict(set)  # A spec's name, and its root's UID.
        for status in statuses:
            for top in (top for root in status.roots for top in root.tops):
                # A Secret and a release are known only by name.
                for node in (*top.walk(), *top.related):
                    self._users[status.context, node.ref.uid or node.ref.identity].add((status.name, top.ref.uid))

    def claim(self, subject: Subject) -> Subject | None:
        ref = subject.ref
        keys = ((subject.context, key) for key in (ref.uid, ref.identity, *subject.above))
        users = {user for key in keys for user in self._users.get(key, ())}
        if not users:
            return subject if self._takes_all else None
        specs = tuple(sorted({*subject.specs, *(spec for spec, _ in users)}))
        return replace(subject, specs=specs, above=subject.above | {uid for _, uid in users} - {ref.uid, ""})


async def recall(
    engine: Engine,
    place: Place,
    audience: Audience,
    gaps: Gaps,
    *,
    period: timedelta = EVENTS_LAST,
    with_logs: bool = False,
) -> AsyncIterator[list[Happening]]:
    """What the lists show comes first, and then what takes logs. Raises `ClusterError` if nothing can be listed."""
    reader = await engine.inspector.past_reader(place, period, audience.claim, gaps)
    found = [*await reader.changes(), *reader.warnings()]
    yield found
    yield (crashes := await reader.crashes(with_lines=with_logs))
    if with_logs:
        yield (errors := await reader.errors([*found, *crashes]))
        yield list(overwritten_writes([*found, *crashes, *errors], engine.clock(place.context)))


class Recaller:
    """Publishes the last hour of each place that comes into view or back, and then each write to a neighbour."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._with_logs: bool | None = None  # None until it is asked to.
        self._recalled: set[_View] = set()  # Those that have been watched ever since.
        self._counted_until: dict[tuple[Ref, str], datetime] = {}  # By a workload and a pattern of its errors.
        self._stale: set[str] = set()
        self._rewritten: dict[Ref, Rewritten] = {}
        self._earlier_audience: Audience | None = None  # From before the first of those writes.
        self._has_work = asyncio.Event()
        self.gaps: dict[Place, Gaps] = {}
        self.is_done = asyncio.Event()  # With the places that are in view now.
        engine.events.subscribe(self._heard)

    def begin(self, *, with_logs: bool) -> None:
        if self._with_logs is None:
            self._with_logs = with_logs
            self._has_work.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                await self._has_work.wait()
                self._has_work.clear()
                await self._engine.synced.wait()
                unrecalled = self._unrecalled()
                self._recalled.update(map(self._view_of, unrecalled))
                if unrecalled or not self._engine.places:
                    tasks.create_task(self._recall_all(unrecalled))
                if self._rewritten:
                    await asyncio.sleep(_SECONDS_TO_GATHER)
                    await self._tell_of_writes()

    def _heard(self, event: Event) -> None:
        if isinstance(event, Reconfigured) and event.edit:  # It lacks only the writer.
            kind = kinds.SECRET if event.subject.ref.is_a(kinds.SECRET) else kinds.CONFIG_MAP
            event = Rewritten(event.time, event.subject.context, kind, event.subject.ref, "written")
        if isinstance(event, Rewritten) and self._recalled:
            self._earlier_audience = self._earlier_audience or self._audience()
            self._rewritten[event.ref] = event
        if isinstance(event, Scaled) and self._with_logs is not None:
            self._tell_of_a_scaling(event)
        if isinstance(event, Settled):
            self._recalled &= set(map(self._view_of, self._engine.places))
        if isinstance(event, Connection):
            self._connection_changed(event)
        if isinstance(event, Settled | Connection) and self._unrecalled():
            self.is_done.clear()
        if isinstance(event, Rewritten | Settled | Connection) and self._with_logs is not None:
            self._has_work.set()

    def _connection_changed(self, event: Connection) -> None:
        """A watch that starts over tells of no rollout that has ended meanwhile."""
        if event.problem:
            self._stale.add(event.context)
        elif event.context in self._stale:
            self._stale.remove(event.context)
            self._recalled = {view for view in self._recalled if view[0].context != event.context}

    def _tell_of_a_scaling(self, event: Scaled) -> None:
        """One that shows while kdtui catches up has come at some time in its absence."""
        was_watched = (
            self.is_done.is_set() and self._engine.synced.is_set() and event.subject.context not in self._stale
        )
        scaling = of_a_scaling(event.time, event.subject, to_zero=event.to_zero)
        self._engine.events.publish(replace(scaling, is_dated=was_watched))

    def _unrecalled(self) -> list[Place]:
        return [place for place in self._engine.places if self._view_of(place) not in self._recalled]

    def _view_of(self, place: Place) -> _View:
        """Without automatic specs, another spec may bring more of a place into view."""
        return place, self._engine.auto_specs_place is not None or frozenset(self._engine.names())

    def _audience(self) -> Audience:
        return Audience(self._engine.statuses(), takes_all=self._engine.auto_specs_place is not None)

    async def _recall_all(self, places: Sequence[Place]) -> None:
        self.is_done.clear()
        with suppress(TimeoutError):  # The neighbours tell which workloads a write concerns.
            async with asyncio.timeout(_SECONDS_FOR_NEIGHBOURS):
                await self._engine.settled()
        backoff = Backoff(2, 120)
        while places:
            places = [place for place in places if not await self._has_recalled(place)]
            self.is_done.set()
            if places:
                await backoff.pause()
        self.is_done.set()

    async def _has_recalled(self, place: Place) -> bool:
        """False if it is worth another try."""
        gaps = Gaps()
        with suppress(ClusterError):  # The header says that the cluster is away.
            async for found in recall(self._engine, place, self._audience(), gaps, with_logs=bool(self._with_logs)):
                for happening in sorted(found, key=lambda each: each.latest):
                    if happening.sort is not Sort.ERROR or self._is_a_new_burst(happening):
                        self._engine.events.publish(happening)
        self.gaps[place] = gaps
        # Few roles may list Secrets, and a denial of logs has a note of its own.
        lists = [each for each in gaps.unknowns if each.what not in (kinds.SECRET.plural, "logs")]
        for words in unknown_words(each for each in lists if each.obstacle in (Obstacle.DENIED, Obstacle.TOO_MANY)):
            message = f"The timeline of {place_words(place.namespace)} is incomplete. These are {words}."
            self._engine.events.note(place.context, "the last hour", message, "incomplete")
        return not any(each.obstacle.may_pass for each in lists)

    def _is_a_new_burst(self, errors: Happening) -> bool:
        """A second count finds each lasting pattern again, and may put its start elsewhere."""
        key = (errors.subject.ref, errors.detail)
        counted_until = self._counted_until.pop(key, LONG_AGO)
        self._counted_until[key] = max(counted_until, errors.latest)
        keep_newest(self._counted_until, _MOST_PATTERNS)
        return errors.time > counted_until

    async def _tell_of_writes(self) -> None:
        """A write concerns those that used the object before it, too. After a deletion there are no others."""
        rewritten, self._rewritten = self._rewritten, {}
        earlier, self._earlier_audience = self._earlier_audience, None
        assert earlier
        present = self._audience()
        for event in rewritten.values():
            unclaimed = Subject(event.context, event.ref, ())
            before = earlier.claim(unclaimed)
            subject = present.claim(before or unclaimed) or before
            if subject and (happening := await self._write_to(subject, event)):
                self._engine.events.publish(happening)

    async def _write_to(self, subject: Subject, event: Rewritten) -> Happening | None:
        """A watch keeps no `managedFields`. To remove a field leaves no time in them."""
        if event.words != "deleted":
            with suppress(ClusterError):
                document = await self._engine.inspector.as_it_is(event.context, event.kind, event.ref)
                if recent := list(writes_since(event.time - _A_MOMENT, subject, document)):
                    return max(recent, key=lambda each: each.time)
        if event.kind in kinds.CONFIGURATION:
            return None
        return replace(of_a_write(event.time, subject, Sort.WRITE, event.words), is_creation=event.words == "created")
