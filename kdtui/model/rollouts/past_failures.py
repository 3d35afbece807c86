"""Tells from the events that outlive its pods, for about an hour, that a revision was failing when it was replaced.

A revision that stumbled and then ran well must not count, or a rollback would pass over the very one that worked.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import mapping, mappings
from kdtui.model.kubernetes.objects import EVENTS_LAST, ClusterEvent
from kdtui.model.kubernetes.pod import prefix_of_pods
from kdtui.model.patterns import lazy_pattern
from kdtui.model.rollouts.history import History, Revision
from kdtui.model.rollouts.revisions import adapter_of

_LONGEST_BACK_OFF = timedelta(minutes=10)  # Five, and as much again by which the kubelet may hold an event back.
_SHORTEST_GOOD_RUN = timedelta(seconds=5)
_MOST_WARNINGS = 25  # After so many about one pod, the kubelet reports only one every five minutes.
_HELD_BACK_FOR = timedelta(minutes=6)
_CONTAINER = lazy_pattern(r"[Cc]ontainer (\S+)")
# These also befall one pod among many that work, as when a cluster is full.
_NEVER_STARTED = ("FailedScheduling", "FailedMount", "FailedCreate", "FailedCreatePodSandBox")


def is_suspected(history: History, warnings: Sequence[ClusterEvent]) -> bool:
    """Some warning is about a revision whose outcome is unknown. Only then are the other events worth reading."""
    return any(_events_of(revision, history, warnings) for revision in _unknown(history))


def with_past_failures(history: History, events: Sequence[ClusterEvent], now: datetime) -> History:
    """`events` are the namespace's warnings, and its events of containers that were started or stopped."""
    judged = {each.name: _judged(each, history, _events_of(each, history, events), now) for each in _unknown(history)}
    return history.with_revisions([judged.get(each.name, each) for each in history.revisions])


def has_unknown_outcomes(history: History) -> bool:
    return bool(_unknown(history))


def _unknown(history: History) -> list[Revision]:
    return [each for each in history.revisions if each.has_worked is None and each is not history.current]


def _end_of(revision: Revision, history: History) -> datetime | None:
    return history.replaced_at(revision) or history.undone_by(revision)


def _events_of(revision: Revision, history: History, events: Sequence[ClusterEvent]) -> list[ClusterEvent]:
    # An earlier workload of the same name may have left events too.
    since = [event for event in events if event.metadata.created >= revision.created]
    if adapter_of(history.ref).names_pods_after_revisions:
        prefix = prefix_of_pods(revision.name)
        return [each for each in since if revision.name == each.involved_object.name or _pod_prefix(each) == prefix]
    # Other pods are named after the workload, so the time of a pod's first event must tell its revision.
    until = _end_of(revision, history) or revision.created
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
    stops: list[ClusterEvent]  # One for each container that was running when the pod was deleted.
    end: datetime
    is_muted: bool  # It was not ready, and has had so many warnings that their silence says nothing.


def _life_of(uid: str, events: Sequence[ClusterEvent], replaced: datetime) -> _Life:
    own = [event for event in events if event.involved_object.uid == uid]
    starts = [event for event in own if event.reason == "Started"]
    stops = [event for event in own if event.reason == "Killing" and not _is_a_crash(event)]
    end = min((stop.time for stop in stops), default=replaced)
    warnings = [event for event in own if event.is_warning]
    has_had_its_fill = sum(warning.repeats for warning in warnings) >= _MOST_WARNINGS
    # The other probes end in a kill, whose event is no warning and so is not held back.
    unready = (warning.time for warning in warnings if warning.message.startswith("Readiness probe"))
    is_muted = has_had_its_fill and any(timedelta() < end - time < _HELD_BACK_FOR for time in unready)
    return _Life(starts, stops, end, is_muted)


def _judged(revision: Revision, history: History, events: Sequence[ClusterEvent], now: datetime) -> Revision:
    replaced = _end_of(revision, history) or now
    if _was_failing(revision, replaced, events, now):
        return replace(revision, has_worked=False)
    pods = {event.involved_object.uid for event in events if event.is_warning}
    return replace(revision, was_last_heard_unready=any(_life_of(uid, events, replaced).is_muted for uid in pods))


def _was_failing(revision: Revision, replaced: datetime, events: Sequence[ClusterEvent], now: datetime) -> bool:
    starts = [event for event in events if event.reason == "Started"]
    never_started = not starts and now - revision.created < EVENTS_LAST
    signs = (event for event in events if event.is_warning or _is_a_crash(event))
    for sign in (sign for sign in signs if sign.time > replaced - _LONGEST_BACK_OFF):
        life = _life_of(sign.involved_object.uid, events, replaced)
        crash_looped = _is_a_crash(sign) and not _has_recovered(life, sign)
        could_not_start = sign.reason == "Failed" and not any(start.time > sign.time for start in starts)
        never_ran = sign.reason in _NEVER_STARTED and never_started
        if crash_looped or could_not_start or never_ran or _was_unready_at_its_end(life, sign, revision):
            return True
    return False


def _is_a_crash(event: ClusterEvent) -> bool:
    was_killed_by_a_probe = event.reason == "Killing" and "will be restarted" in event.message
    return was_killed_by_a_probe or (event.reason == "BackOff" and event.is_warning)


def _has_recovered(life: _Life, crash: ClusterEvent) -> bool:
    """The container was running at the pod's end, and had been for much longer than before it crashed."""
    if any(start.metadata.created > crash.time for start in life.starts):
        return True  # It was an init container, and the next one has started.
    was_running = any(_CONTAINER.findall(stop.message) == _CONTAINER.findall(crash.message) for stop in life.stops)
    for start in (start for start in life.starts if start.time >= crash.time):
        until_the_first_sign = crash.metadata.created - start.metadata.created  # It spans one run or two.
        if was_running and life.end - start.time >= max(1.5 * until_the_first_sign, _SHORTEST_GOOD_RUN):
            return True
    return False


def _was_unready_at_its_end(life: _Life, warning: ClusterEvent, revision: Revision) -> bool:
    """A probe had been failing at every turn. To fail only while it starts, or once it is being stopped, is usual."""
    kind = f"{warning.message.partition(' probe ')[0].lower()}Probe"
    containers = mappings(mapping(revision.template.get("spec")).get("containers"))
    periods = [mapping(container[kind]).get("periodSeconds", 10) for container in containers if kind in container]
    if warning.reason != "Unhealthy" or warning.repeats < 3 or not periods:
        return False
    period = timedelta(seconds=min(periods))
    began = warning.metadata.created
    is_unbroken = 0.8 * (warning.time - began) <= warning.repeats * period and warning.time >= life.end - 1.5 * period
    return began <= life.end - 2 * period and is_unbroken
