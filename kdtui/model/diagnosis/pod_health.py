"""Names what is wrong with a pod, in one line with its evidence."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from kdtui.model.health import HEALTHY, PROGRESSING, Health, Verdict, worst
from kdtui.model.kstatus import SCHEDULING_GRACE
from kdtui.model.objects import ClusterEvent, Condition
from kdtui.model.pod import Container, Pod, Run

PULL_ERRORS = frozenset({"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"})
START_ERRORS = frozenset(
    {"CreateContainerConfigError", "CreateContainerError", "RunContainerError", "StartError", "Error"}
)
_KILLED = (137, 143)  # By SIGKILL or SIGTERM.
_FATAL_PROBES = ("Liveness probe failed", "Startup probe failed")
_SETUP_WARNINGS = ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox")
# Of "0/3 nodes are available: 3 Insufficient cpu. preemption: …", what is left is "3 Insufficient cpu".
_SCHEDULER_ASIDES = re.compile(r"^0/\d+ nodes are available: |\.? (no new claims to deallocate|preemption:).*")
_RUNTIME_ASIDES = re.compile(r"^.*?unable to start container process: (error during container init: )?|: unknown$")
_PATIENCE = timedelta(seconds=30)  # A probe may well fail for this long while an application starts.
_SOLE_COUNT = re.compile(r"^\d+ (?=Insufficient [^,]*$)")

# Without a probe, a crash loop looks ready between crashes. It has to outlive this to count as over.
RECOVERY = timedelta(seconds=30)

LastLines = Mapping[tuple[str, int], Sequence[str]]
"""The end of each dead run's log, by container name and run number."""


def judge_pod(pod: Pod, now: datetime, warnings: Sequence[ClusterEvent], last_lines: LastLines) -> Verdict:
    """`warnings` are those about this pod, newest first."""
    return next(_rules(pod, now, warnings, last_lines))


def _rules(pod: Pod, now: datetime, warnings: Sequence[ClusterEvent], lines: LastLines) -> Iterator[Verdict]:
    if (due := pod.metadata.deletion_timestamp) and pod.metadata.finalizers and now >= due:
        yield held_by(pod.metadata.finalizers)
    if pod.status.phase == "Succeeded":
        yield HEALTHY
    if due and (not pod.finished or pod.spec.restart_policy == "Always"):  # Its exit code is only that of shutdown.
        yield Verdict(Health.PROGRESSING, expires=due if now < due else None)
    if pod.status.phase == "Failed" and pod.status.reason:
        yield Verdict(Health.FAILING, f"{pod.status.reason}: {pod.status.message}")
    containers = (container for container in pod.containers if container.role != "ephemeral")
    trouble = worst(judge_container(container, now, lines, warnings) for container in containers)
    if trouble.health is Health.FAILING:
        yield trouble
    if pod.finished:
        yield Verdict(Health.FAILING, "the pod failed")
    if (scheduled := pod.condition("PodScheduled")).status == "False":
        yield _unscheduled(pod, scheduled, now)
    if pod.ready:
        yield HEALTHY
    yield from _unreported_pull_failures(pod, warnings)
    started = any(status.runs for status in pod.statuses)
    for warning in warnings:
        if warning.reason == "Unhealthy" and started:
            yield Verdict(Health.PROGRESSING, warning.message, dragging=warning.time - pod.metadata.created > _PATIENCE)
        if warning.reason in _SETUP_WARNINGS and not started:
            yield Verdict(Health.FAILING, warning.message)
    yield PROGRESSING


def _unscheduled(pod: Pod, condition: Condition, now: datetime) -> Verdict:
    why = _SOLE_COUNT.sub("", _SCHEDULER_ASIDES.sub("", condition.message or condition.reason or ""))
    if "unbound" in why:  # The scheduler does not say which.
        claims = (it.persistent_volume_claim.claim_name for it in pod.spec.volumes if it.persistent_volume_claim)
        why = f"waits for claim {', '.join(claims)} to be bound"
    cause, deadline = f"not scheduled: {why}", pod.metadata.created + SCHEDULING_GRACE
    if condition.reason != "Unschedulable":
        return Verdict(Health.PROGRESSING, cause)
    return Verdict(Health.PROGRESSING, cause, deadline) if now < deadline else Verdict(Health.FAILING, cause)


def judge_container(
    container: Container, now: datetime, last_lines: LastLines, warnings: Sequence[ClusterEvent] = ()
) -> Verdict:
    status = container.status
    waiting, ended = status.state.waiting, status.last_ended
    if waiting and waiting.reason in PULL_ERRORS:
        return _cannot_pull(container.spec.image, warnings)
    if waiting and waiting.reason in START_ERRORS:
        why = _RUNTIME_ASIDES.sub("", waiting.message) or waiting.reason
        return Verdict(Health.FAILING, f"{container.name} cannot start: {why}")
    crashed = container.crash is not None
    if running := status.state.running:
        recovered = (running.started_at or now) + RECOVERY
        if ended and crashed and status.restart_count > 1 and now < recovered:
            return Verdict(Health.FAILING, _how_it_ended(container, ended, last_lines, warnings), recovered)
        return HEALTHY if status.ready or container.role == "ephemeral" else PROGRESSING
    looping = waiting is not None and waiting.reason == "CrashLoopBackOff"
    if ended and (crashed or looping):
        return Verdict(Health.FAILING, _how_it_ended(container, ended, last_lines, warnings))
    if looping:
        return Verdict(Health.FAILING, f"{container.name} keeps crashing")
    return HEALTHY if status.state.terminated else PROGRESSING


def held_by(finalizers: Sequence[str]) -> Verdict:
    return Verdict(Health.PROGRESSING, f"deletion is held by finalizer {', '.join(finalizers)}")


def _registry_answer(image: str, warnings: Sequence[ClusterEvent]) -> str:
    report = next((it.message for it in warnings if it.message.startswith(f'Failed to pull image "{image}": ')), "")
    return report.rpartition(": ")[2]


def _cannot_pull(image: str, warnings: Sequence[ClusterEvent]) -> Verdict:
    answer = _registry_answer(image, warnings)
    return Verdict(Health.FAILING, f"cannot pull {image}: {answer}" if answer else f"cannot pull {image}")


def _unreported_pull_failures(pod: Pod, warnings: Sequence[ClusterEvent]) -> Iterator[Verdict]:
    """The warning comes many seconds before the status says so. It is moot once anything has run that image."""
    pulled = {container.spec.image for container in pod.containers if container.status.runs}
    for image in (container.spec.image for container in pod.containers if container.role != "ephemeral"):
        if image not in pulled and _registry_answer(image, warnings):
            yield _cannot_pull(image, warnings)


def _how_it_ended(container: Container, run: Run, last_lines: LastLines, warnings: Sequence[ClusterEvent]) -> str:
    assert run.exit
    if run.exit.reason == "OOMKilled":
        limit = container.spec.resources.limits.memory
        return f"{container.name} was OOMKilled" + (f" at its memory limit of {limit}" if limit else "")
    lines = _RUNTIME_ASIDES.sub("", run.exit.message).splitlines() or last_lines.get((container.name, run.number), ())
    last_words = next((line.strip() for line in reversed(lines) if line.strip()), "")
    cause = f"{container.name} exits {run.exit.exit_code}" + (f": {last_words[:300]}" if last_words else "")
    probe = next((it.message.strip(": \n") for it in warnings if it.message.startswith(_FATAL_PROBES)), "")
    return f"{probe}, so {cause}" if probe and run.exit.exit_code in _KILLED else cause
