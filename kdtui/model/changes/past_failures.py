"""Tells from the events that outlive its pods, for about an hour, that a revision was failing when it was replaced.

A revision that stumbled and then ran well must not count, or a rollback would pass over the very one that worked.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model import kinds
from kdtui.model.changes.history import History, Revision
from kdtui.model.objects import ClusterEvent
from kdtui.model.relations.edges import mapping, mappings

_LONGEST_NAME_PREFIX = 58  # The server cuts a generated name's prefix to this.
_EVENTS_LAST = timedelta(hours=1)
_LONGEST_BACK_OFF = timedelta(minutes=10)  # Five, and as much again by which the kubelet may hold an event back.
_SHORTEST_GOOD_RUN = timedelta(seconds=5)
_STARTS_OF_A_LOOP = 4
_MOST_REPEATS = 20  # After about so many, the kubelet reports an event only every five minutes.
# These also befall one pod among many that work, as when a cluster is full.
_NEVER_STARTED = ("FailedScheduling", "FailedMount", "FailedCreate", "FailedCreatePodSandBox")


def is_suspected(history: History, warnings: Sequence[ClusterEvent]) -> bool:
    """Some warning is about a revision whose outcome is unknown. Only then are the other events worth reading."""
    return any(_events_of(revision, history, warnings) for revision in _unknown(history))


def with_past_failures(history: History, events: Sequence[ClusterEvent], now: datetime) -> History:
    """`events` are the namespace's warnings, and its events of containers that were started or stopped."""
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
    until = history.replaced_at(revision) or revision.created
    births: dict[str, datetime] = {}
    own = [event for event in events if _is_of_a_pod_named_after(history.ref.name, event)]
    for event in sorted(own, key=lambda event: event.metadata.created):
        births.setdefault(event.involved_object.uid, event.metadata.created)
    of_its_pods = [event for event in own if revision.created <= births[event.involved_object.uid] < until]
    refusals = [event for event in since if event.involved_object.uid == history.ref.uid]
    return [*of_its_pods, *(event for event in refusals if event.metadata.created < until)]


def _pod_prefix(event: ClusterEvent) -> str:
    return event.involved_object.name[:-5] if event.involved_object.kind == kinds.POD.name else ""


def _is_of_a_pod_named_after(workload: str, event: ClusterEvent) -> bool:
    about = event.involved_object
    return about.kind == kinds.POD.name and about.name.rpartition("-")[0] == workload


class _Life(Struct, frozen=True):
    """What its events tell of one pod."""

    starts: list[ClusterEvent]
    stopped: datetime | None  # None: no container was running when it was deleted, or the event was held back.
    end: datetime


def _life_of(uid: str, events: Sequence[ClusterEvent], replaced: datetime) -> _Life:
    own = [event for event in events if event.involved_object.uid == uid]
    # The same reason also tells of a container that is killed for failing its liveness probe.
    stops = [event.time for event in own if event.reason == "Killing" and event.message.startswith("Stopping")]
    stopped = min(stops, default=None)
    return _Life([event for event in own if event.reason == "Started"], stopped, stopped or replaced)


def _was_failing(revision: Revision, history: History, events: Sequence[ClusterEvent], now: datetime) -> bool:
    replaced = history.replaced_at(revision) or now
    starts = [event for event in events if event.reason == "Started"]
    never_started = not starts and now - revision.created < _EVENTS_LAST
    for warning in (event for event in events if event.is_warning and event.time > replaced - _LONGEST_BACK_OFF):
        life = _life_of(warning.involved_object.uid, events, replaced)
        crash_looped = warning.reason == "BackOff" and not _has_recovered(life, warning)
        could_not_start = warning.reason == "Failed" and not any(start.time > warning.time for start in starts)
        never_ran = warning.reason in _NEVER_STARTED and never_started
        if crash_looped or could_not_start or never_ran or _was_never_ready(life, warning, revision):
            return True
    return False


def _has_recovered(life: _Life, back_off: ClusterEvent) -> bool:
    """After its last back-off, it ran for much longer than it had before."""
    for start in (start for start in life.starts if start.time >= back_off.time):
        earlier_run = (back_off.metadata.created - start.metadata.created) / 2  # A back-off follows the second crash.
        has_lasted = life.end - start.time >= max(3 * earlier_run, _SHORTEST_GOOD_RUN)
        if has_lasted and (life.stopped or start.repeats < _STARTS_OF_A_LOOP):
            return True
    return False


def _was_never_ready(life: _Life, warning: ClusterEvent, revision: Revision) -> bool:
    """Its readiness probe failed at every turn, from its start to its end. To fail just at either is usual."""
    containers = mappings(mapping(revision.template.get("spec")).get("containers"))
    probes = [mapping(container["readinessProbe"]) for container in containers if container.get("readinessProbe")]
    if not (warning.message.startswith("Readiness probe") and warning.repeats >= 3 and probes and life.starts):
        return False
    period = timedelta(seconds=min(probe.get("periodSeconds", 10) for probe in probes))
    delay = timedelta(seconds=max(probe.get("initialDelaySeconds", 0) for probe in probes))
    began = warning.metadata.created
    first_due = max(start.metadata.created for start in life.starts) + delay + 2 * period
    is_unbroken = 0.8 * (warning.time - began) <= warning.repeats * period and warning.time >= life.end - 1.5 * period
    is_held_back = warning.repeats > _MOST_REPEATS and warning.time - began > _LONGEST_BACK_OFF / 2
    return began <= first_due and began < life.end and (is_unbroken or (is_held_back and warning.time < life.end))
