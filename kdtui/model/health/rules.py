"""What all families of rules share. A rule takes the facts about one object, and gives a verdict or passes."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import TypeVar

from msgspec.structs import replace

from kdtui.model.kubernetes.objects import ClusterEvent, Condition, Ref
from kdtui.model.verdict import Diagnosis, Health, Verdict

_Facts = TypeVar("_Facts")

# For how many seconds a wait bears a fault, by what it takes to heal.
NO_CURE = 15  # Only someone who fixes it. This covers watches that lag, and objects that are applied out of order.
A_RETRY = 50  # The next try of a controller or the kubelet, or an object that another controller makes.
A_SLOW_RETRY = 150  # A registry that limits its rate, or a volume that is being made.
A_NEW_NODE = 600  # An autoscaler, or a volume that must be detached from a lost node.

SLOW = timedelta(seconds=30)  # What takes less is a step of every rollout.


def first_verdict(rules: Sequence[Callable[[_Facts], Verdict | None]], facts: _Facts) -> Verdict | None:
    for rule in rules:
        if verdict := rule(facts):
            return verdict
    return None


def failing(diagnosis: Diagnosis) -> Verdict:
    return Verdict(Health.FAILING, diagnosis)


def awaiting(diagnosis: Diagnosis) -> Verdict:
    return Verdict(Health.PROGRESSING, diagnosis)


def silent_until(due: datetime, now: datetime, diagnosis: Diagnosis) -> Verdict:
    """For an ordinary step, which is worth telling only once it has lasted."""
    if now < due:
        return Verdict(Health.PROGRESSING, expires=due)
    return awaiting(replace(diagnosis, is_lasting=True))


def lasting_from(due: datetime, now: datetime, diagnosis: Diagnosis) -> Verdict:
    """For a step that is told at once, and gets a row of its own once it has lasted."""
    if now < due:
        return Verdict(Health.PROGRESSING, diagnosis, expires=due)
    return awaiting(replace(diagnosis, is_lasting=True))


def sooner(*times: datetime | None) -> datetime | None:
    return min(filter(None, times), default=None)


def at_rest(note: str) -> Verdict:
    return Verdict(Health.HEALTHY, note=note)


def held_by_finalizers(ref: Ref, finalizers: Sequence[str], since: datetime, now: datetime) -> Verdict:
    message = f"deletion is held by finalizer {', '.join(finalizers)}"
    return lasting_from(since + SLOW, now, Diagnosis("finalizer", ref, message))


def says(condition: Condition) -> str:
    return ": ".join(filter(None, [condition.reason, condition.message]))


def latest(events: Sequence[ClusterEvent], *reasons: str) -> ClusterEvent | None:
    """The latest word on one matter. `events` are newest first, and `reasons` are all that speak of it."""
    return next((event for event in events if event.reason in reasons), None)
