"""Finds what has changed since a pod failed. A failure from before the latest change says nothing about the present."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from msgspec import Struct

from kdtui.model.health.containers import A_WHILE, LONGEST_RUN_OF_A_LOOP
from kdtui.model.health.facts import FAIR_START, SLOW, Facts, PodFacts, held_up, retrying
from kdtui.model.kubernetes.pod import Run
from kdtui.model.verdict import Code, Diagnosis, Verdict

CRASHES = (Code.CRASH, Code.OOM_KILLED, Code.PROBE_KILL)
TIME_TO_ROUTE = timedelta(seconds=10)  # For each node's proxy to learn of a ready pod.
_LONGEST_GRACE = 3600  # Seconds.


class Mend(Struct, frozen=True):
    """A change that may have taken a failure's cause away."""

    news: str  # As in "ConfigMap/api has changed".
    time: datetime
    ends_runs_for: timedelta = timedelta()  # A run that began before it, and ends so soon after it, ends because of it.


def changes_of_configuration(facts: Facts) -> Iterator[Mend]:
    for ref, need, written in facts.configuration():
        if changes := written.changes_to(need):
            yield Mend(f"{ref} has changed", changes[0].time)
        elif written.created:
            yield Mend(f"{ref} has been made", written.created)


def changes_to(facts: PodFacts) -> list[Mend]:
    """Those since the pod was made, to its configuration and to its own spec."""
    pod = facts.pod
    mends = list(changes_of_configuration(facts))
    # Before Kubernetes 1.34 a pod has no generation. A controller replaces a pod instead of changing it.
    may_be_changed = (pod.metadata.generation or 1) > 1 or not pod.metadata.owner_references
    if may_be_changed and (changed := facts.written.changed):
        grace = timedelta(seconds=min(pod.spec.termination_grace_period_seconds, _LONGEST_GRACE))
        mends.append(Mend("the pod has been changed", changed, ends_runs_for=grace + SLOW))
    return [mend for mend in mends if mend.time > pod.metadata.created]


def outdating(fault: Diagnosis, mends: Iterable[Mend], facts: PodFacts) -> Mend | None:
    """The latest of those that have come too late for the container that failed."""
    container = facts.container(fault.container)
    run = container.crash if container and fault.code in CRASHES else None
    latest_first = sorted(mends, key=lambda mend: mend.time, reverse=True)
    if run:
        return next((mend for mend in latest_first if came_too_late(mend, run)), None)
    # A container that runs or cannot start shows no time of its failure. It gets a fresh start's time to notice.
    return next((mend for mend in latest_first if not facts.lookup.has_passed(mend.time + FAIR_START)), None)


def after(mend: Mend, fault: Diagnosis, facts: PodFacts) -> Verdict | None:
    """None once the container runs again, and has had the time to fail as before: the change may mend nothing."""
    if fault.code is Code.NOT_READY:  # Nothing restarts such a container.
        return held_up(fault, f"it to notice that {mend.news}")
    container = facts.container(fault.container)
    running = container.status.state.running if container else None
    run = container.crash if container else None
    if not (running and running.started_at and run and run.exit):
        return retrying(fault, mend.news)
    if facts.lookup.has_passed(running.started_at + min(max(A_WHILE, 2 * run.exit.lasted), FAIR_START)):
        return None
    return retrying(fault, mend.news, "it is running again, and is watched for another crash")


def came_too_late(mend: Mend, run: Run) -> bool:
    """A container reads its variables at its start. Times have whole seconds, so a tie goes to the change."""
    if not (run.exit and run.started_at and run.ended_at) or run.started_at > mend.time:
        return False
    was_in_a_loop = run.number > 0 and run.exit.lasted <= LONGEST_RUN_OF_A_LOOP
    return was_in_a_loop or run.ended_at <= mend.time + mend.ends_runs_for
