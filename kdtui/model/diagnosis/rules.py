"""What all families of rules share. A rule takes the facts about one object, and gives a verdict or passes."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from kdtui.model.health import Diagnosis, Health, Verdict
from kdtui.model.objects import ClusterEvent, Condition, Ref

_Facts = TypeVar("_Facts")

# For how many seconds a wait bears a fault, by what it takes to heal.
NO_CURE = 15  # Only someone who fixes it. This covers watches that lag, and objects that are applied out of order.
A_RETRY = 50  # The next try of a controller or the kubelet, or an object that another controller makes.
A_SLOW_RETRY = 150  # A registry that limits its rate, or a volume that is being made.
A_NEW_NODE = 600  # An autoscaler, or a volume that must be detached from a lost node.


def first_verdict(rules: Sequence[Callable[[_Facts], Verdict | None]], facts: _Facts) -> Verdict | None:
    for rule in rules:
        if verdict := rule(facts):
            return verdict
    return None


def failing(diagnosis: Diagnosis) -> Verdict:
    return Verdict(Health.FAILING, diagnosis)


def awaiting(diagnosis: Diagnosis) -> Verdict:
    return Verdict(Health.PROGRESSING, diagnosis)


def at_rest(note: str) -> Verdict:
    return Verdict(Health.HEALTHY, note=note)


def held_by_finalizers(ref: Ref, finalizers: Sequence[str]) -> Verdict:
    return awaiting(Diagnosis("finalizer", ref, f"deletion is held by finalizer {', '.join(finalizers)}"))


def says(condition: Condition) -> str:
    return ": ".join(filter(None, [condition.reason, condition.message]))


def latest(events: Sequence[ClusterEvent], *reasons: str) -> ClusterEvent | None:
    """The latest word on one matter. `events` are newest first, and `reasons` are all that speak of it."""
    return next((event for event in events if event.reason in reasons), None)
