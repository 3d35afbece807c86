"""Folds happenings into the entries of a timeline. Repeats are one entry, which stands at the time of the first."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from operator import attrgetter

from msgspec import Struct

from kdtui.model.events import Happening, Sort, Subject
from kdtui.model.health.warnings import BACK_OFF, explanations_of, gist_of
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.patterns import lazy_pattern
from kdtui.model.time import LONG_AGO

_RANKS = {sort: rank for rank, sort in enumerate(Sort)}
_CLOSE = timedelta(minutes=3)
_A_MOMENT = timedelta(seconds=2)  # From a controller's act to the news of it.
_LAST_MOMENT = timedelta(seconds=2)  # From a crash's headline to its exit.
_FEWEST_REPEATS = 5  # Of a warning or an error, to be a trouble.
_NAME_OF_A_RUN = lazy_pattern(r"(.+)-\d{8}(?:-\w{5})?")  # Of a CronJob's Job, or its pod. The number is its minute.


class TimelineEntry(Struct, frozen=True, gc=False):
    key: Hashable
    told: Happening  # Its words stand for all. It is the latest that says the cause.
    members: Sequence[Happening]  # The latest is first.
    first: Happening

    @property
    def time(self) -> datetime:
        return self.first.time

    @property
    def last(self) -> datetime:
        return self.members[0].latest

    @property
    def objects(self) -> int:
        return len({member.subject.ref for member in self.members})

    @property
    def count(self) -> int:
        if self.told.sort is Sort.CRASH:
            return _runs_among(self.members)
        return sum(member.count for member in self.members)


def timeline_of(happenings: Collection[Happening]) -> list[TimelineEntry]:
    """Oldest first."""
    crashes: dict[str, list[Happening]] = defaultdict(list)
    for crash in (each for each in happenings if each.sort is Sort.CRASH):
        for uid in (crash.subject.ref.uid, *crash.subject.above):
            crashes[uid].append(crash)
    rollouts = _rollouts_before_troubles(happenings)
    families: dict[Hashable, list[Happening]] = defaultdict(list)
    for each in sorted(_with_each_change_once(happenings), key=lambda each: each.latest, reverse=True):
        if not _repeats_a_crash(each, crashes.get(each.subject.ref.uid, ())):
            families[_family_of(each, rollouts.get(each.subject.ref.uid))].append(each)
    entries = (entry for family, members in families.items() for entry in _entries_in(family, members))
    return sorted(entries, key=lambda entry: _place_of(entry.first))


def order_of(time: datetime, sort: Sort) -> tuple[datetime, int, datetime]:
    """Kubernetes keeps whole seconds, and within one a change goes before what it may have caused."""
    return time.replace(microsecond=0), _RANKS[sort], time


def what_came_first(timeline: Sequence[TimelineEntry]) -> TimelineEntry | None:
    """Of the latest incident: the change just before its first trouble, or else that trouble.

    Troubles that began close to one another are one incident. A probe that fails as a pod starts is none.
    """
    first = None
    for entry in reversed(timeline):
        if first and first.time - entry.time > _CLOSE:
            break
        is_grave = entry.told.sort in (Sort.CRASH, Sort.WORSE) or entry.count >= _FEWEST_REPEATS
        if is_grave:
            first = entry
    if not first:
        return None
    before = timeline[: timeline.index(first)]
    changes = [entry for entry in before if entry.told.is_a_change and first.time - entry.time <= _CLOSE]
    return changes[-1] if changes else first


def latest_changes(happenings: Iterable[Happening]) -> dict[str, Happening]:
    """By the UID of each object that a change concerns. An object's creation is no change to itself."""
    latest = {}
    for change in sorted(_with_each_change_once([each for each in happenings if each.is_a_change]), key=_place_of):
        for uid in (*change.subject.above, *(() if change.is_creation else [change.subject.ref.uid])):
            latest[uid] = change
    return latest


def siblings_of(subject: Subject) -> Hashable:
    """The same for the pods of one revision, and for the runs of one CronJob."""
    ref = subject.ref
    if not (ref.is_a(kinds.POD, kinds.JOB) and (subject.above or cron_job_of(ref))):
        return ref.uid or ref
    maker = ref.name.rpartition("-")[0] if ref.is_a(kinds.POD) else ref.name
    return subject.context, ref.kind, ref.namespace, cron_job_of(ref) or maker or ref.name


def cron_job_of(ref: Ref) -> str:
    """Its name, as far as that of a Job or a pod tells it. Else it is empty."""
    found = _NAME_OF_A_RUN.fullmatch(ref.name)
    return found[1] if found else ""


def _with_each_change_once(happenings: Collection[Happening]) -> Iterator[Happening]:
    """One that was seen and later recalled may have two keys, since its times differ or its number is erased."""
    previous: dict[tuple[Ref, Sort], Happening] = {}
    changes = (each for each in happenings if each.sort in (Sort.REVISION, Sort.WRITE))
    for each in sorted(changes, key=lambda each: each.time if each.number else each.time + _A_MOMENT):
        before = previous.get((each.subject.ref, each.sort))
        is_close = before is not None and abs(each.time - before.time) <= _A_MOMENT
        has_lost_its_number = before and before.number and not each.number
        is_the_same_scaling = before and each.sort is Sort.WRITE and not each.writer and each.detail == before.detail
        if not ((has_lost_its_number and is_close) or (is_the_same_scaling and (is_close or not each.is_dated))):
            previous[each.subject.ref, each.sort] = each
            yield each
    yield from (each for each in happenings if each.sort not in (Sort.REVISION, Sort.WRITE))


def _repeats_a_crash(happening: Happening, crashes: Sequence[Happening]) -> bool:
    """`crashes` are of its object, or of the pods below it."""
    if happening.sort is Sort.WARNING:
        return happening.detail.startswith(BACK_OFF) and bool(crashes)
    if happening.sort is not Sort.ERROR or not happening.detail:
        return False
    alike = [crash for crash in crashes if gist_of(happening.detail, "") in gist_of(crash.detail, "")]
    return any(crash.time <= happening.time + _LAST_MOMENT for crash in alike)


def _place_of(happening: Happening) -> tuple[object, ...]:
    return *order_of(happening.time, happening.sort), happening.subject.ref.name, happening.number


def _rollouts_before_troubles(happenings: Collection[Happening]) -> dict[str, datetime]:
    """By the UID of an object with crashes or warnings: when its workload last rolled out before the first of them."""
    latest: dict[str, datetime] = {}  # By a workload's UID.
    found = {}
    for each in sorted(happenings, key=attrgetter("time")):
        uid = each.subject.ref.uid
        if each.sort is Sort.REVISION and each.is_dated:
            latest[uid] = each.time
        elif each.sort in (Sort.CRASH, Sort.WARNING) and uid not in found:
            found[uid] = max((latest[owner] for owner in each.subject.above if owner in latest), default=LONG_AGO)
    return found


def _family_of(happening: Happening, rollout: datetime | None) -> Hashable:
    """Only happenings of one family can be repeats of each other. A template that is shipped again fails anew."""
    if happening.sort is Sort.CRASH:
        return siblings_of(happening.subject), rollout, happening.container, happening.exit_code
    if happening.sort is Sort.WARNING:
        return siblings_of(happening.subject), rollout
    return happening.sort, happening.key


def _entries_in(family: Hashable, members: Sequence[Happening]) -> list[TimelineEntry]:
    by_cause: dict[Hashable, list[Happening]] = defaultdict(list)
    told: dict[Hashable, Happening] = {}
    for member in members:
        cause = _explanation_of(member, members)
        reason = cause.summary if cause.sort is Sort.WARNING else ""
        may_repeat = cause.sort in (Sort.CRASH, Sort.WARNING)
        key = (family, reason, gist_of(cause.detail, cause.subject.ref.name)) if may_repeat else family
        by_cause[key].append(member)
        told.setdefault(key, cause)
    return [TimelineEntry(key, told[key], alike, min(alike, key=_place_of)) for key, alike in by_cause.items()]


def _explanation_of(happening: Happening, family: Sequence[Happening]) -> Happening:
    """Itself, unless it only echoes another warning, or is a crash whose last lines are not known."""
    if happening.sort is Sort.CRASH and not (happening.lines or happening.detail):
        return next((other for other in family if other.detail), happening)
    if happening.sort is Sort.WARNING and (starts := explanations_of(happening.detail)):
        return next((other for other in family if other.detail.startswith(starts)), happening)
    return happening


def _runs_among(crashes: Iterable[Happening]) -> int:
    """One that was found afterwards stands for the runs up to its number, and others may tell of the same runs."""
    counted_up_to: dict[str, int] = defaultdict(int)  # By a pod's UID.
    runs = 0
    for crash in sorted(crashes, key=lambda crash: crash.number - crash.count):
        uid = crash.subject.ref.uid
        runs += max(0, min(crash.count, crash.number - counted_up_to[uid]))
        counted_up_to[uid] = max(crash.number, counted_up_to[uid])
    return runs
