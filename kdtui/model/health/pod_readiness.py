"""The rules for a pod that runs, and is not ready or is about not to be."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from kdtui.model.health.pod_facts import PodFacts
from kdtui.model.health.rules import A_NEW_NODE, SLOW, failing, lasting_from, says, silent_until, sooner
from kdtui.model.kubernetes.pod import Container, Pod, Probe
from kdtui.model.verdict import Diagnosis, Health, Verdict

NOT_READY = "not-ready"

_FAIR_START = timedelta(seconds=60)  # For an application to start, beyond what its probes allow for.
_NOT_READY_PATIENCE = 60
_REPORTING_SECONDS = 4  # For a probe to time out, and for its event to come.
_LONGEST_GRACE = 60
_REASONS_OF_THE_KUBELET = ("ContainersNotReady", "ReadinessGatesNotReady")


def is_about_to_be_killed(facts: PodFacts) -> Verdict | None:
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


def has_lost_its_node(facts: PodFacts) -> Verdict | None:
    """When a node falls silent, the node controller takes Ready from its pods and leaves the rest as it was."""
    ready = facts.pod.condition("Ready")
    was_taken = ready.status in ("False", "Unknown") and ready.reason not in _REASONS_OF_THE_KUBELET
    if not (was_taken and _containers_are_ready(facts)) or _unmet_gates(facts.pod):
        return None
    # Its controller replaces it once it is evicted, which takes five minutes by default.
    return failing(Diagnosis("node-lost", facts.ref, f"{facts.node} has stopped reporting", patience=A_NEW_NODE))


def waits_at_a_gate(facts: PodFacts) -> Verdict | None:
    """A load balancer may take minutes to admit a pod, so this is never a failure."""
    gates = _unmet_gates(facts.pod)
    if not (gates and _containers_are_ready(facts)):
        return None
    message = f"waits for readiness gate {', '.join(gates)}"
    if why := says(facts.pod.condition(gates[0])):
        message += f": {why}"
    due = facts.since("ContainersReady") + SLOW
    return lasting_from(due, facts.now, Diagnosis("readiness-gate", facts.ref, message))


def is_starting(facts: PodFacts) -> Verdict | None:
    """A startup probe is meant to fail for a while, and kills what takes too long."""
    for container in facts.containers:
        running = container.status.state.running
        probe = container.spec.startup_probe
        if not (running and probe) or container.status.started:
            continue
        started = running.started_at or facts.pod.metadata.created
        message = f"{container.name} has not passed its startup probe, which allows {probe.seconds_to_give_up}s"
        failures = (each for each in facts.events if each.message.startswith("Startup probe") and each.time >= started)
        if failure := next(failures, None):
            message += f": {failure.message.removeprefix('Startup probe failed').strip(': ')}".rstrip(": \n")
        return silent_until(started + SLOW, facts.now, Diagnosis("starting", facts.ref, message))
    return None


def is_not_ready(facts: PodFacts) -> Verdict | None:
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
    if probe_says:
        verdict = lasting_from(started + SLOW, facts.now, Diagnosis(NOT_READY, facts.ref, probe_says.message))
    else:
        message = f"{container.name} has not passed its readiness probe yet"
        verdict = silent_until(started + SLOW, facts.now, Diagnosis(NOT_READY, facts.ref, message))
    return replace(verdict, expires=sooner(verdict.expires, deadline))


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


def _containers_are_ready(facts: PodFacts) -> bool:
    serving = [container.status for container in facts.containers if container.role != "init"]
    return bool(serving) and all(status.ready and status.state.running for status in serving)


def _unmet_gates(pod: Pod) -> list[str]:
    gates = (gate.condition_type for gate in pod.spec.readiness_gates)
    return [gate for gate in gates if pod.condition(gate).status != "True"]
