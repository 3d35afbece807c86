"""A timeline in the words that the dashboard, `history` and `why` share."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from msgspec import Struct, field

from kdtui.model.errors import KdtuiError
from kdtui.model.events import Happening, Sort
from kdtui.model.health.lookup import Unknown
from kdtui.model.health.telling import Section
from kdtui.model.health.warnings import without_the_pod
from kdtui.model.health.wording import WORSE, short_name, unknown_words
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import EVENTS_LAST, Ref
from kdtui.model.text import counted
from kdtui.model.time import brief
from kdtui.model.timeline.entries import TimelineEntry

NO_LATER = "≤"  # Before a time that is only the latest possible.
UNDATED = f"{NO_LATER} marks what cannot be dated: it first happened then, or earlier."

_SIGNS = {
    Sort.CONFIG: "✎",
    Sort.WRITE: "✎",
    Sort.ACTION: "●",
    Sort.REVISION: "»",
    Sort.ROLLOUT: "»",
    Sort.WARNING: "⚠",
    Sort.CRASH: "✗",
    Sort.ERROR: "·",
    Sort.WORSE: WORSE,
    Sort.HINT: "?",
}
_MOST_CHANGES = 10  # At the end of `why`.
_MOST_NAMED = 3
_NEEDS_A_DATE = timedelta(hours=12)


class Gaps(Struct):
    """What a timeline lacks."""

    unknowns: set[Unknown] = field(default_factory=set)
    failures: list[KdtuiError] = field(default_factory=list)  # For each place in which nothing could be listed.
    has_no_record_of_writes: bool = False
    unread_crashes: int = 0
    unread_workloads: int = 0
    short_logs: dict[Ref, datetime] = field(default_factory=dict)  # How far back each was read.
    has_no_log_times: bool = False


def sign_of(happening: Happening) -> str:
    return "↻" if happening.has_restarted else _SIGNS[happening.sort]


def name_of(happening: Happening) -> str:
    """As short as is clear, for a narrow pane."""
    ref = happening.subject.ref
    if ref.is_a(kinds.POD):
        pod = short_name(ref.name)
        names_its_container = happening.sort is Sort.CRASH and not pod.startswith(happening.container)
        return f"{pod}/{happening.container}" if names_its_container else pod
    is_of_a_workload = happening.sort in (Sort.REVISION, Sort.ROLLOUT, Sort.ERROR, Sort.WORSE, Sort.HINT)
    return ref.name if is_of_a_workload and not ref.is_a(kinds.HELM_RELEASE) else str(ref)


def writer_of(happening: Happening) -> str:
    return f"by {happening.writer}" if happening.writer else ""


def message_of(entry: TimelineEntry) -> str:
    told = entry.told
    summary = " ".join(filter(None, [told.summary, writer_of(told)]))
    if told.sort in (Sort.CONFIG, Sort.WRITE):
        return " ".join(filter(None, [told.detail, summary]))
    if told.sort is Sort.CRASH and not short_name(told.subject.ref.name).startswith(told.container):
        summary = f"container {told.container}, {summary}"
    return ": ".join(filter(None, [summary, " ".join(without_the_pod(told.detail).split())]))


def repeats_of(entry: TimelineEntry, now: datetime) -> str:
    return f"×{entry.count:,} until {clock_time(entry.last, now)}" if entry.count > 1 else ""


def clock_time(time: datetime, now: datetime) -> str:
    return f"{time.astimezone():%b %d %H:%M:%S}" if now - time > _NEEDS_A_DATE else f"{time.astimezone():%H:%M:%S}"


def time_of(happening: Happening, now: datetime) -> str:
    return ("" if happening.is_dated else NO_LATER) + clock_time(happening.time, now)


def lines_of(entries: Sequence[TimelineEntry], now: datetime, *, namespaces: bool) -> list[str]:
    """One for each entry, in columns."""
    times = [time_of(entry.first, now) for entry in entries]
    names = [_objects_of(entry, namespaces=namespaces) for entry in entries]
    time_width, name_width = (max(map(len, column), default=0) for column in (times, names))
    lines = []
    for entry, time, name in zip(entries, times, names, strict=True):
        repeats = f"  ({repeats_of(entry, now)})" if entry.count > 1 else ""
        lines.append(f"{time:>{time_width}}  {sign_of(entry.told)} {name:<{name_width}}  {message_of(entry)}{repeats}")
    return lines


def latest_change_words(change: Happening, workload: Ref, now: datetime) -> str:
    """For the row of a workload that is well."""
    what = change.detail if change.subject.ref == workload else f"{change.subject.ref} {change.detail}"
    bound = "" if change.is_dated else "at least "
    return f"changed {bound}{brief(now - change.time)} ago: {what}"


def recent_changes(entries: Sequence[TimelineEntry], gaps: Gaps, now: datetime) -> Section:
    """How `why` ends when nothing is failing."""
    changes = [entry for entry in entries if entry.told.is_a_change]
    namespaces = len({entry.told.subject.ref.namespace for entry in changes}) > 1
    lines = lines_of(changes[-_MOST_CHANGES:], now, namespaces=namespaces)
    if any(not entry.first.is_dated for entry in changes[-_MOST_CHANGES:]):
        lines.append(UNDATED)
    heading = "Changes in the last hour" if changes else "No change is on record for the last hour"
    if len(changes) > _MOST_CHANGES:
        heading = f"The latest {_MOST_CHANGES} of {len(changes):,} changes in the last hour"
    unseen = sorted({unknown.what for unknown in gaps.unknowns})
    unseen += ["writes, which cannot be dated"] if gaps.has_no_record_of_writes else []
    if unseen:
        heading += f", not counting {', '.join(unseen)}"
    crashes = sum(entry.count for entry in entries if entry.told.sort is Sort.CRASH)
    if crashes:
        heading += f" (kdtui history also has its {crashes:,} {'crash' if crashes == 1 else 'crashes'})"
    return Section(heading, lines)


def gap_words(gaps: Gaps, entries: Sequence[TimelineEntry], period: timedelta, now: datetime) -> Iterator[str]:
    if any(not entry.first.is_dated for entry in entries):
        yield UNDATED
    if any(
        entry.told.sort in (Sort.CONFIG, Sort.WRITE) and entry.told.writer and not entry.told.is_creation
        for entry in entries
    ):
        yield "Kubernetes keeps only each tool's last write to an object, so there may have been earlier ones."
    if period > EVENTS_LAST:
        yield "Kubernetes keeps events for about an hour, so earlier warnings and rollbacks may be missing."
    yield from (f"The timeline is incomplete. These are {words}." for words in unknown_words(gaps.unknowns))
    if gaps.has_no_record_of_writes:
        yield "Writes cannot be dated, since these objects have no managedFields."
    if gaps.has_no_log_times:
        yield "Errors in logs cannot be dated, since a dump's lines have no times."
    if gaps.unread_crashes:
        containers = counted(gaps.unread_crashes, "crashed container")
        yield f"The last lines of {containers} were not read. Name the workloads that you want read."
    if gaps.unread_workloads:
        yield f"The logs of {counted(gaps.unread_workloads, 'workload')} were not read. Name those that you want read."
    if gaps.short_logs:
        short = [f"{ref} before {clock_time(time, now)}" for ref, time in sorted(gaps.short_logs.items(), key=str)]
        more = f", and {len(short) - _MOST_NAMED} more" if len(short) > _MOST_NAMED else ""
        named = ", ".join(short[:_MOST_NAMED])
        yield f"Long logs are read only in part, so it lacks the errors of {named}{more}."


def _objects_of(entry: TimelineEntry, *, namespaces: bool) -> str:
    ref = entry.told.subject.ref
    where = f"{ref.namespace} " if namespaces and ref.namespace else ""
    return f"{where}{ref}" + (f" +{entry.objects - 1}" if entry.objects > 1 else "")
