"""Names what is wrong with a pod, in one line with its evidence."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from kdtui.model.health import HEALTHY, PROGRESSING, Health, Verdict, worst
from kdtui.model.kstatus import SCHEDULING_GRACE
from kdtui.model.objects import ClusterEvent
from kdtui.model.pod import Container, Pod, Run

PULL_ERRORS = frozenset({"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"})
START_ERRORS = frozenset(
    {"CreateContainerConfigError", "CreateContainerError", "RunContainerError", "StartError", "Error"}
)
_KILLED = (137, 143)  # By SIGKILL or SIGTERM.
_FATAL_PROBES = ("Liveness probe failed", "Startup probe failed")
_SETUP_WARNINGS = ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox")
_SCHEDULER_ASIDES = re.compile(r" (no new claims to deallocate|preemption:).*")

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
    trouble = worst(judge_container(container, now, lines) for container in containers)
    if trouble.health is Health.FAILING:
        killed = any(
            it.last_crash and it.last_crash.exit and it.last_crash.exit.exit_code in _KILLED for it in pod.statuses
        )
        probes = (it.message.strip(": \n") for it in warnings if it.message.startswith(_FATAL_PROBES))
        probe = next(probes, "") if killed and " exits " in trouble.cause else ""
        yield replace(trouble, cause=f"{probe}, so {trouble.cause}") if probe else trouble
    if pod.finished:
        yield Verdict(Health.FAILING, "the pod failed")
    if (scheduled := pod.condition("PodScheduled")).status == "False":
        cause = f"not scheduled: {_SCHEDULER_ASIDES.sub('', scheduled.message or scheduled.reason or '')}"
        if "unbound" in cause:  # The scheduler does not say which.
            claims = (it.persistent_volume_claim.claim_name for it in pod.spec.volumes if it.persistent_volume_claim)
            cause = f"not scheduled: waits for claim {', '.join(claims)} to be bound"
        deadline = pod.metadata.created + SCHEDULING_GRACE
        if scheduled.reason != "Unschedulable":
            yield Verdict(Health.PROGRESSING, cause)
        yield (Verdict(Health.PROGRESSING, cause, deadline) if now < deadline else Verdict(Health.FAILING, cause))
    if pod.condition("Ready").status == "True":
        yield HEALTHY
    started = any(status.runs for status in pod.statuses)
    for warning in warnings:
        if warning.reason == "Unhealthy" and started:
            yield Verdict(Health.PROGRESSING, warning.message)
        if warning.reason in _SETUP_WARNINGS and not started:
            yield Verdict(Health.FAILING, warning.message)
    yield PROGRESSING


def judge_container(container: Container, now: datetime, last_lines: LastLines) -> Verdict:
    status = container.status
    waiting, ended = status.state.waiting, status.last_ended
    if waiting and waiting.reason in PULL_ERRORS:
        return Verdict(Health.FAILING, f"cannot pull {container.spec.image}")
    if waiting and waiting.reason in START_ERRORS:
        return Verdict(Health.FAILING, f"{container.name} cannot start: {waiting.message or waiting.reason}")
    crashed = container.crash is not None
    if running := status.state.running:
        recovered = (running.started_at or now) + RECOVERY
        if ended and crashed and status.restart_count > 1 and now < recovered:
            return Verdict(Health.FAILING, _how_it_ended(container, ended, last_lines), recovered)
        return HEALTHY if status.ready or container.role == "ephemeral" else PROGRESSING
    if ended and (crashed or (waiting and waiting.reason == "CrashLoopBackOff")):
        return Verdict(Health.FAILING, _how_it_ended(container, ended, last_lines))
    if waiting and waiting.reason == "CrashLoopBackOff":
        return Verdict(Health.FAILING, f"{container.name} keeps crashing")
    return HEALTHY if status.state.terminated else PROGRESSING


def held_by(finalizers: Sequence[str]) -> Verdict:
    return Verdict(Health.PROGRESSING, f"deletion is held by finalizer {', '.join(finalizers)}")


def _how_it_ended(container: Container, run: Run, last_lines: LastLines) -> str:
    assert run.exit
    if run.exit.reason == "OOMKilled":
        limit = container.spec.resources.limits.memory
        return f"{container.name} was OOMKilled" + (f" at its memory limit of {limit}" if limit else "")
    lines = run.exit.message.splitlines() or last_lines.get((container.name, run.number), ())
    last_words = next((line.strip() for line in reversed(lines) if line.strip()), "")
    return f"{container.name} exits {run.exit.exit_code}" + (f": {last_words[:300]}" if last_words else "")
