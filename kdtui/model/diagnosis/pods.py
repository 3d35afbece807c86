"""The rules for a pod, in the order in which they are tried."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from kdtui.model.diagnosis.containers import (
    ABSENT_CONFIG,
    ContainerFacts,
    LastLines,
    cannot_pull,
    judge_container,
    pull_failure,
)
from kdtui.model.diagnosis.rules import A_NEW_NODE, A_RETRY, NO_CURE, failing, first_verdict, held_by_finalizers, latest
from kdtui.model.diagnosis.scheduling import judge_scheduling
from kdtui.model.health import HEALTHY, PROGRESSING, Diagnosis, Health, Verdict
from kdtui.model.objects import ClusterEvent, Ref
from kdtui.model.pod import Container, Pod, Probe

NOT_READY = "not-ready"

# The kubelet mounts volumes, then makes the sandbox, then pulls. So word of a later step ends an earlier step's fault.
_SETUP_FAULTS = ("FailedAttachVolume", "FailedMount", "FailedCreatePodSandBox")
_SETUP_PROGRESS = ("SuccessfulAttachVolume", "Pulling", "Pulled")
_SLOW = timedelta(seconds=30)  # A pull or a failing probe that takes less is a step of every rollout.
_FAIR_START = timedelta(seconds=60)  # For an application to start, beyond what its probes allow for.
_NOT_READY_PATIENCE = 60
_REPORTING_SECONDS = 4  # For a probe to time out, and for its event to come.
_LONGEST_GRACE = 60


class PodFacts(Struct, frozen=True, gc=False):
    ref: Ref
    pod: Pod
    now: datetime
    events: Sequence[ClusterEvent]  # Newest first.
    last_lines: LastLines

    @property
    def containers(self) -> list[Container]:
        """A debug container's fate is not the pod's."""
        return [container for container in self.pod.containers if container.role != "ephemeral"]


def judge_pod(facts: PodFacts) -> Verdict:
    return first_verdict(_RULES, facts) or PROGRESSING


def _is_held(facts: PodFacts) -> Verdict | None:
    due, finalizers = facts.pod.metadata.deletion_timestamp, facts.pod.metadata.finalizers
    return held_by_finalizers(facts.ref, finalizers) if due and finalizers and facts.now >= due else None


def _has_succeeded(facts: PodFacts) -> Verdict | None:
    return HEALTHY if facts.pod.status.phase == "Succeeded" else None


def _is_shutting_down(facts: PodFacts) -> Verdict | None:
    """The exit code of a server that was told to stop is only that of its shutdown."""
    pod = facts.pod
    due = pod.metadata.deletion_timestamp
    if due and (not pod.finished or pod.spec.restart_policy == "Always"):
        return Verdict(Health.PROGRESSING, expires=due if facts.now < due else None)
    return None


def _was_ended_by_its_node(facts: PodFacts) -> Verdict | None:
    status = facts.pod.status
    if status.phase == "Failed" and status.reason:
        return failing(Diagnosis("evicted", facts.ref, f"{status.reason}: {status.message}", patience=NO_CURE))
    return None


def _has_a_failing_container(facts: PodFacts) -> Verdict | None:
    for container in facts.containers:
        verdict = judge_container(ContainerFacts(facts.ref, container, facts.now, facts.events, facts.last_lines))
        if verdict.health is Health.FAILING:
            return verdict
    return None


def _has_failed(facts: PodFacts) -> Verdict | None:
    return failing(Diagnosis("pod-failed", facts.ref, "the pod failed")) if facts.pod.finished else None


def _has_no_node(facts: PodFacts) -> Verdict | None:
    return judge_scheduling(facts.ref, facts.pod, facts.now, facts.events)


def _is_about_to_be_killed(facts: PodFacts) -> Verdict | None:
    """It is Ready until its liveness probe has failed often enough, and then until its grace period is over."""
    failure = next((event for event in facts.events if event.message.startswith("Liveness probe failed")), None)
    probes = [probe for container in facts.containers if (probe := container.spec.liveness_probe)] if failure else []
    if not (failure and probes and facts.pod.ready):
        return None
    seconds = max(probe.period_seconds for probe in probes) + _REPORTING_SECONDS
    if failure.repeats >= min(probe.failure_threshold for probe in probes):
        seconds += min(facts.pod.spec.termination_grace_period_seconds, _LONGEST_GRACE)
    passed = failure.time + timedelta(seconds=seconds)
    if facts.now >= passed:
        return None
    return Verdict(
        Health.PROGRESSING, Diagnosis("probe-kill", facts.ref, failure.message.strip(": \n")), expires=passed
    )


def _is_ready(facts: PodFacts) -> Verdict | None:
    return HEALTHY if facts.pod.ready else None


def _pull_has_failed(facts: PodFacts) -> Verdict | None:
    """The warning comes many seconds before the status says so. It is moot once anything has run that image."""
    has_run = {container.spec.image for container in facts.containers if container.status.runs}
    for image in (container.spec.image for container in facts.containers):
        if image not in has_run and pull_failure(image, facts.events):
            return cannot_pull(facts.ref, image, facts.events)
    return None


def _setup_fails(facts: PodFacts) -> Verdict | None:
    pod = facts.pod
    is_set_up = pod.condition("PodReadyToStartContainers").status == "True" or any(each.runs for each in pod.statuses)
    word = latest(facts.events, *_SETUP_FAULTS, *_SETUP_PROGRESS)
    if is_set_up or not word or word.reason not in _SETUP_FAULTS:
        return None
    if word.reason == "FailedCreatePodSandBox":
        return failing(Diagnosis("no-sandbox", facts.ref, word.message, patience=A_RETRY))
    if ABSENT_CONFIG.search(word.message):
        return failing(Diagnosis("missing-config", facts.ref, word.message, patience=A_RETRY))
    if "Multi-Attach" in word.message:
        return failing(Diagnosis("volume-in-use", facts.ref, word.message, patience=A_NEW_NODE))
    patience = NO_CURE if "hostPath" in word.message else A_RETRY
    return failing(Diagnosis("cannot-mount", facts.ref, word.message, patience=patience))


def _is_pulling(facts: PodFacts) -> Verdict | None:
    word = latest(facts.events, "Pulling", "Pulled")
    if not word or word.reason != "Pulling":
        return None
    not_begun = [container.spec.image for container in facts.containers if not container.status.runs]
    image = next((image for image in not_begun if image in word.message), "")
    if not image:
        return None
    is_slow = facts.now >= word.time + _SLOW
    diagnosis = Diagnosis("pulling", facts.ref, f"pulling {image}", is_lasting=is_slow)
    return Verdict(Health.PROGRESSING, diagnosis, expires=None if is_slow else word.time + _SLOW)


def _is_not_ready(facts: PodFacts) -> Verdict | None:
    """Failing once a probe's own thresholds, and a fair start, have passed."""
    running = [container for container in facts.containers if container.status.state.running]
    container = next((each for each in running if each.role != "init" and not each.status.ready), None)
    if not container or not (state := container.status.state.running):
        return None
    started = state.started_at or facts.now
    probe_says = next((each for each in facts.events if each.reason == "Unhealthy" and each.time >= started), None)
    deadline = _ready_by(container, started, facts.pod)
    if deadline and facts.now >= deadline:
        message = probe_says.message if probe_says else f"{container.name} does not pass its readiness probe"
        return failing(Diagnosis(NOT_READY, facts.ref, message, patience=_NOT_READY_PATIENCE))
    if not probe_says:
        return Verdict(Health.PROGRESSING, expires=deadline)
    is_slow = probe_says.time - facts.pod.metadata.created > _SLOW
    diagnosis = Diagnosis(NOT_READY, facts.ref, probe_says.message, is_lasting=is_slow)
    return Verdict(Health.PROGRESSING, diagnosis, expires=deadline)


def _ready_by(container: Container, started: datetime, pod: Pod) -> datetime | None:
    """None while that is not for a readiness probe to say. A startup probe kills what takes too long."""
    spec = container.spec
    if not spec.readiness_probe or (spec.startup_probe and not container.status.started):
        return None
    # The delays of the other probes show how long a start is expected to take.
    expected = [
        spec.startup_probe.seconds_to_give_up if spec.startup_probe else 0,
        (spec.liveness_probe or Probe()).initial_delay_seconds,
    ]
    since_start = started + timedelta(seconds=max(expected) + spec.readiness_probe.seconds_to_give_up)
    unready_since = pod.condition("Ready").last_transition_time or started
    return max(since_start, unready_since) + _FAIR_START


_RULES = (
    _is_held,
    _has_succeeded,
    _is_shutting_down,
    _was_ended_by_its_node,
    _has_a_failing_container,
    _has_failed,
    _has_no_node,
    _is_about_to_be_killed,
    _is_ready,
    _pull_has_failed,
    _setup_fails,
    _is_pulling,
    _is_not_ready,
)
