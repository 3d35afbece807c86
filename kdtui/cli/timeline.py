"""Reads and prints the timeline of what a command was asked about."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from msgspec.structs import replace

from kdtui.cli.output import json_shapes
from kdtui.cli.output.streams import notice, show, show_json
from kdtui.discovery.recall import Audience, recall
from kdtui.model.errors import KdtuiError
from kdtui.model.events import Happening, Sort, Subject
from kdtui.model.health.lookup import Obstacle
from kdtui.model.kubernetes.objects import EVENTS_LAST, Place
from kdtui.model.spec import ALL_NAMESPACES
from kdtui.model.text import printable
from kdtui.model.time import LONG_AGO, spelled_out
from kdtui.model.timeline.entries import TimelineEntry, timeline_of
from kdtui.model.timeline.happenings import without_doubles
from kdtui.model.timeline.wording import Gaps, gap_words, lines_of
from kdtui.session.session import Session


async def print_timeline(
    session: Session, places: list[Place], period: timedelta | None, output: str, *, has_targets: bool
) -> int:
    """Gives the exit code."""
    entries, gaps = await read_timeline(session, places, period, has_targets=has_targets, with_logs=True)
    code = 0
    for failure in gaps.failures:
        notice(str(failure))
        code = max(code, failure.exit_code)
    if gaps.failures and not entries:
        return code
    now = session.engine.clock()
    span = spelled_out(period if period is not None else EVENTS_LAST)
    notices = list(gap_words(gaps, entries, period or EVENTS_LAST, now))
    if output == "json":
        show_json(json_shapes.timeline(entries, gaps, notices))
    elif entries:
        spans_namespaces = len(places) > 1 or any(place.namespace == ALL_NAMESPACES for place in places)
        show(*map(printable, lines_of(entries, now, namespaces=spans_namespaces)))
    elif not code and gaps.unknowns:
        notices.insert(0, f"In what could be read, nothing is on record for the last {span}.")
    elif not code:
        notices.insert(0, f"Nothing is on record for the last {span}. --since looks further back.")
    for message in notices:
        notice(message)
    is_incomplete = any(each.obstacle.may_pass and each.may_hide_a_fault for each in gaps.unknowns)
    return max(code, 3 if is_incomplete else 0)


async def read_timeline(
    session: Session, places: list[Place], period: timedelta | None, *, has_targets: bool, with_logs: bool
) -> tuple[list[TimelineEntry], Gaps]:
    engine, gaps = session.engine, Gaps()
    period = EVENTS_LAST if period is None else period
    audience = Audience(engine.statuses(), takes_all=not has_targets)
    found: list[Happening] = []
    everywhere = {place.context for place in places if place.namespace == ALL_NAMESPACES}
    for place in (each for each in places if each.namespace == ALL_NAMESPACES or each.context not in everywhere):
        known, gaps.unknowns = gaps.unknowns, set()
        try:
            async for part in recall(
                engine, place, audience, gaps, period=period, with_logs=with_logs and session.has_logs
            ):
                found += part
        except KdtuiError as error:
            gaps.failures.append(error)
            gaps.unknowns.clear()  # The failure says it for all kinds.
        where = f" in {place.namespace}" if len(places) > 1 else ""
        gaps.unknowns = known | {replace(each, what=each.what + where) for each in gaps.unknowns}
    if session.player:  # It has seen what the cluster has forgotten since, and may have the hour before its start.
        told = (each for each in session.event_history if each.sort not in (Sort.ROLLOUT, Sort.HINT))
        recorded = [each for each in told if is_asked_about(each.subject, places, audience)]
        found = [each for each in (*recorded, *_not_among(recorded, found)) if each.latest >= engine.clock() - period]
        if session.player.has_the_past:
            gaps.unknowns = {each for each in gaps.unknowns if each.obstacle is not Obstacle.NOT_SAVED}
    return timeline_of(without_doubles(found)), gaps


def is_asked_about(subject: Subject, places: Sequence[Place], audience: Audience) -> bool:
    """A recording may have more namespaces and more workloads than its replay is given."""
    namespaces = {place.namespace for place in places if place.context == subject.context}
    is_in_place = not namespaces.isdisjoint([subject.ref.namespace, ALL_NAMESPACES]) or not subject.ref.namespace
    return is_in_place and audience.claim(subject) is not None


def _not_among(recorded: list[Happening], found: list[Happening]) -> Iterator[Happening]:
    """The recording has the exact times, and has counted errors in more lines than it has kept."""
    dated = {(each.sort, each.key) for each in recorded if each.is_dated and each.sort is not Sort.CRASH}
    counted_until = {(each.subject.ref, each.detail): each.latest for each in recorded if each.sort is Sort.ERROR}
    for each in found:
        counted = counted_until.get((each.subject.ref, each.detail), LONG_AGO)
        is_counted = each.sort is Sort.ERROR and each.time <= counted
        if not (is_counted or (each.sort, each.key) in dated):
            yield each
