"""Tells from the events that outlive its pods, for about an hour, that a revision was failing when it was replaced.

A revision that stumbled and then ran well must not count, or a rollback would pass over the very one that worked.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from kdtui.model import kinds
from kdtui.model.changes.history import History, Revision
from kdtui.model.objects import ClusterEvent
from kdtui.model.relations.edges import mapping, mappings

_LONGEST_NAME_PREFIX = 58  # The server cuts a generated name's prefix to this.
_EVENTS_LAST = timedelta(hours=1)
_LONGEST_BACK_OFF = timedelta(minutes=10)  # Five, and as much again by which the kubelet may hold an event back.
_LONG_ENOUGH_TO_RECOVER = timedelta(seconds=30)
_STARTS_OF_A_LOOP = 4
_MOST_REPEATS = 20  # After about so many, the kubelet reports an event only every five minutes.
# These also befall one pod among many that work, as when a cluster is full.
_NEVER_STARTED = ("FailedScheduling", "FailedMount", "FailedCreate", "FailedCreatePodSandBox")


def is_suspected(history: History, warnings: Sequence[ClusterEvent]) -> bool:
    """Some warning is about a revision whose outcome is unknown. Only then are the other events worth reading."""
    return any(_events_of(revision, history, warnings) for revision in _unknown(history))


def with_past_failures(history: History, events: Sequence[ClusterEvent], now: datetime) -> History:
    """`events` are the namespace's warnings, and its events of containers that have started."""
    failed = [each for each in _unknown(history) if _was_failing(each, history, _events_of(each, history, events), now)]
    revisions = [replace(each, has_worked=False) if each in failed else each for each in history.revisions]
    return replace(history, revisions=revisions)


def has_unknown_outcomes(history: History) -> bool:
    return bool(_unknown(history))


def _unknown(history: History) -> list[Revision]:
    return [each for each in history.revisions if each.has_worked is None and each is not history.current]


def _events_of(revision: Revision, history: History, events: Sequence[ClusterEvent]) -> list[ClusterEvent]:
    # An earlier workload of the same name may have left events too.
    since = [event for event in events if event.metadata.created >= revision.created]
    if history.ref.is_a(kinds.DEPLOYMENT):
        prefix = f"{revision.name}-"[:_LONGEST_NAME_PREFIX]
        return [each for each in since if revision.name == each.involved_object.name or _pod_prefix(each) == prefix]
    # Other pods are named after the workload, so the time of a pod's first event must tell its revision.
    own = [event for event in events if event.involved_object.name.rpartition("-")[0] == history.ref.name]
    own = [event for event in own if event.involved_object.kind == kinds.POD.name]
    births: dict[str, datetime] = {}
    for event in sorted(own, key=lambda event: event.metadata.created):
        births.setdefault(event.involved_object.uid, event.metadata.created)
    until = history.replaced_at(revision) or revision.created
    return [event for event in own if revision.created <= births[event.involved_object.uid] < until]


def _pod_prefix(event: ClusterEvent) -> str:
    return event.involved_object.name[:-5] if event.involved_object.kind == kinds.POD.name else ""


def _was_failing(revision: Revision, history: History, events: Sequence[ClusterEvent], now: datetime) -> bool:
    replaced = history.replaced_at(revision) or now
    starts = [event for event in events if event.reason == "Started"]
    never_started = not starts and now - revision.created < _EVENTS_LAST
    for warning in (event for event in events if event.is_warning and event.time > replaced - _LONGEST_BACK_OFF):
        restarts = [start for start in starts if start.time > warning.time]
        own_restarts = [start for start in restarts if start.involved_object.uid == warning.involved_object.uid]
        crash_looped = warning.reason == "BackOff" and not any(_has_lasted(start, replaced) for start in own_restarts)
        could_not_start = warning.reason == "Failed" and not restarts
        never_ran = warning.reason in _NEVER_STARTED and never_started
        if crash_looped or could_not_start or never_ran or _was_never_ready(warning, revision, replaced):
            return True
    return False


def _has_lasted(start: ClusterEvent, replaced: datetime) -> bool:
    return start.repeats < _STARTS_OF_A_LOOP and replaced - start.time >= _LONG_ENOUGH_TO_RECOVER


def _was_never_ready(warning: ClusterEvent, revision: Revision, replaced: datetime) -> bool:
    """Its readiness probe failed at nearly every turn until the end. One that fails at a start or a stop is usual."""
    if not warning.message.startswith("Readiness probe") or warning.repeats < 3:
        return False
    containers = mappings(mapping(revision.template.get("spec")).get("containers"))
    probes = [mapping(container["readinessProbe"]) for container in containers if container.get("readinessProbe")]
    period = timedelta(seconds=min((probe.get("periodSeconds", 10) for probe in probes), default=10))
    began = warning.metadata.created
    is_from_the_start = began - revision.created < _LONGEST_BACK_OFF and began < replaced
    is_unbroken = 0.7 * (max(warning.time, replaced) - began) <= warning.repeats * period
    is_held_back = warning.repeats > _MOST_REPEATS and warning.time - began > _LONGEST_BACK_OFF / 2
    return is_from_the_start and (is_unbroken or (is_held_back and warning.time < replaced))
