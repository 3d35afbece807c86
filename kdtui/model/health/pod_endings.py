"""The rules for a pod that is ending, has been ended, or should end."""

from datetime import timedelta

from msgspec.structs import replace

from kdtui.model.health.pod_facts import PodFacts
from kdtui.model.health.rules import NO_CURE, SLOW, failing, held_by_finalizers, latest, says, silent_until, sooner
from kdtui.model.verdict import Diagnosis, Health, Verdict

_LONGEST_GRACE = 10**9  # Seconds. The API takes numbers that no date can hold.


def will_not_end(facts: PodFacts) -> Verdict | None:
    """The kubelet kills a pod at its deletion's time. One that is there well after that is beyond the kubelet."""
    pod = facts.pod
    due = pod.metadata.deletion_timestamp
    if not due or pod.finished or not pod.spec.node_name or facts.now < due + SLOW:
        return None
    message = f"its grace period is over, and {facts.node} has not ended it"
    if warning := latest(facts.events, "FailedKillPod"):
        message += f": {warning.message}"
    return Verdict(Health.PROGRESSING, Diagnosis("stuck-terminating", facts.ref, message, is_lasting=True))


def is_held(facts: PodFacts) -> Verdict | None:
    due = facts.pod.metadata.deletion_timestamp
    finalizers = facts.pod.metadata.finalizers
    if not (due and finalizers and facts.now >= due):
        return None
    return held_by_finalizers(facts.ref, finalizers, due, facts.now)


def is_shutting_down(facts: PodFacts) -> Verdict | None:
    """The exit code of a server that was told to stop is only that of its shutdown."""
    pod = facts.pod
    due = pod.metadata.deletion_timestamp
    if not due or (pod.finished and pod.spec.restart_policy != "Always"):
        return None
    verdict = _why_it_is_leaving(facts) or _is_slow_to_end(facts) or Verdict(Health.PROGRESSING)
    next_change = next((time for time in (due, due + SLOW) if facts.now < time), None)
    return replace(verdict, expires=sooner(verdict.expires, next_change))


def was_ended_by_its_node(facts: PodFacts) -> Verdict | None:
    status = facts.pod.status
    if status.phase == "Failed" and status.reason:
        return failing(Diagnosis("evicted", facts.ref, f"{status.reason}: {status.message}", patience=NO_CURE))
    return None


def was_disrupted(facts: PodFacts) -> Verdict | None:
    """The exit code of a task that was preempted or drained away says nothing of the task."""
    disruption = facts.pod.condition("DisruptionTarget")
    if facts.pod.finished and disruption.status == "True":
        return failing(Diagnosis("evicted", facts.ref, says(disruption) or "it was disrupted", patience=NO_CURE))
    return None


def outlives_its_task(facts: PodFacts) -> Verdict | None:
    """A pod ends only with its last container, so a proxy that is no proper sidecar keeps it going for ever."""
    regular = [container for container in facts.containers if container.role == "regular"]
    exits = {each.name: ended for each in regular if (ended := each.status.state.terminated)}
    running = [each.name for each in regular if each.status.state.running]
    if not (exits and running):
        return None
    last_end = max(ended.finished_at or facts.pod.metadata.created for ended in exits.values())
    message = f"{', '.join(exits)} has ended, but {', '.join(running)} still runs"
    return silent_until(last_end + SLOW, facts.now, Diagnosis("outlives-task", facts.ref, message))


def _why_it_is_leaving(facts: PodFacts) -> Verdict | None:
    disruption = facts.pod.condition("DisruptionTarget")
    if disruption.status != "True":
        return None
    message = f"it is being stopped: {says(disruption)}"
    return Verdict(Health.PROGRESSING, Diagnosis("disrupted", facts.ref, message, is_lasting=True))


def _is_slow_to_end(facts: PodFacts) -> Verdict | None:
    due = facts.pod.metadata.deletion_timestamp
    seconds = facts.pod.spec.termination_grace_period_seconds
    running = [container.name for container in facts.containers if container.status.state.running]
    if not (due and running) or seconds <= SLOW.total_seconds():
        return None
    told_to_stop = due - timedelta(seconds=min(seconds, _LONGEST_GRACE))
    message = f"{', '.join(running)} was told to stop and still runs; its grace period is {seconds}s"
    return silent_until(told_to_stop + SLOW, facts.now, Diagnosis("terminating", facts.ref, message))
