"""Has an object reached the state that its spec asks for? The rules of kstatus.

Each kind's checks are in order of precedence, and the first that finds something is the answer.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from enum import StrEnum

import msgspec

from kdtui.model.kubernetes.objects import Condition, Ref, Resource
from kdtui.model.kubernetes.pod import Pod

SCHEDULING_GRACE = timedelta(seconds=15)
_NO_DEADLINE = 2**31 - 1


class State(StrEnum):
    CURRENT = "Current"
    IN_PROGRESS = "InProgress"
    FAILED = "Failed"
    TERMINATING = "Terminating"
    NOT_FOUND = "NotFound"
    UNKNOWN = "Unknown"


class Status(msgspec.Struct, frozen=True, gc=False):
    state: State
    message: str
    reason: str = ""


Conditions = tuple[Condition, ...]

NOT_FOUND = Status(State.NOT_FOUND, "Resource not found")


def kstatus(ref: Ref, subject: Resource | Pod, now: datetime) -> Status:
    if subject.metadata.deletion_timestamp:
        return Status(State.TERMINATING, "Resource scheduled for deletion")
    if isinstance(subject, Pod):
        observed, conditions = subject.status.observed_generation, subject.status.conditions
    else:
        try:
            observed = msgspec.convert(subject.get("status.observedGeneration"), int | None)
            conditions = msgspec.convert(subject.get("status.conditions", ()), Conditions)
        except msgspec.ValidationError as error:
            return Status(State.UNKNOWN, f"Malformed observedGeneration or conditions: {error}")
    wanted = subject.metadata.generation
    if wanted is not None and observed is not None and wanted != observed:
        message = f"{ref.kind} generation is {wanted}, but latest observed generation is {observed}"
        return _working("LatestGenerationNotObserved", message)
    for condition in conditions:
        if condition.status == "True" and condition.type in ("Reconciling", "Stalled"):
            return _quoting(State.FAILED if condition.type == "Stalled" else State.IN_PROGRESS, condition)
    if isinstance(subject, Pod):
        return _pod(subject, now)
    if always := _ALWAYS_CURRENT.get((ref.group, ref.kind)):
        return _current(always)
    return _RULES.get((ref.group, ref.kind), _any_kind)(subject, conditions)


def conditions_of(resource: Resource) -> Conditions:
    """For display: malformed conditions are none."""
    try:
        conditions: Conditions = msgspec.convert(resource.get("status.conditions", ()), Conditions)
    except msgspec.ValidationError:
        return ()
    return conditions


def _current(message: str) -> Status:
    return Status(State.CURRENT, message)


def _working(reason: str, message: str) -> Status:
    return Status(State.IN_PROGRESS, message, reason)


def _failed(reason: str, message: str) -> Status:
    return Status(State.FAILED, message, reason)


def _quoting(state: State, condition: Condition) -> Status:
    return Status(state, condition.message or "", condition.reason or "")


def _true(conditions: Conditions, name: str, reason: str | None = None) -> bool:
    return any(
        condition.type == name and condition.status == "True" and reason in (None, condition.reason)
        for condition in conditions
    )


def _short(reason: str, label: str, have: int, want: int) -> Status | None:
    return _working(reason, f"{label}: {have}/{want}") if have < want else None


def _extra(have: int, want: int) -> Status | None:
    return _working("ExtraPods", f"Pending termination: {have - want}") if have > want else None


def _any_kind(_: Resource, conditions: Conditions) -> Status:
    for condition in conditions:
        if condition.type == "Ready" and condition.status == "True":
            return _current("Resource is Ready")
        if condition.type == "Ready" and condition.status in ("False", "Unknown"):
            return _quoting(State.IN_PROGRESS, condition)
    return _current("Resource is current")


def _deployment(resource: Resource, conditions: Conditions) -> Status:
    want, have = resource.count("spec.replicas", 1), resource.count("status.replicas")
    updated = resource.count("status.updatedReplicas")
    if any((each.type, each.reason) == ("Progressing", "ProgressDeadlineExceeded") for each in conditions):
        return _failed("ProgressDeadlineExceeded", "Progress deadline exceeded")
    if unfinished := (
        _short("LessReplicas", "Replicas", have, want)
        or _short("LessUpdated", "Updated", updated, want)
        or _extra(have, want)
        or _short("LessAvailable", "Available", resource.count("status.availableReplicas"), updated)
        or _short("LessReady", "Ready", resource.count("status.readyReplicas"), want)
    ):
        return unfinished
    has_deadline = resource.count("spec.progressDeadlineSeconds", _NO_DEADLINE) != _NO_DEADLINE
    if has_deadline and not _true(conditions, "Progressing", "NewReplicaSetAvailable"):
        return _working("ReplicaSetNotAvailable", "ReplicaSet not Available")
    if not _true(conditions, "Available"):
        return _working("DeploymentNotAvailable", "Deployment not Available")
    return _current(f"Deployment is available. Replicas: {have}")


def _stateful_set(resource: Resource, _: Conditions) -> Status:
    want, have = resource.count("spec.replicas", 1), resource.count("status.replicas")
    if resource.get("spec.updateStrategy.type") == "OnDelete":
        return _current("StatefulSet is using the ondelete update strategy")
    if unfinished := (
        _short("LessReplicas", "Replicas", have, want)
        or _short("LessReady", "Ready", resource.count("status.readyReplicas"), want)
        or _extra(have, want)
    ):
        return unfinished
    if (partition := resource.count("spec.updateStrategy.rollingUpdate.partition", -1)) >= 0:
        updated = resource.count("status.updatedReplicas")
        complete = _current(f"Partition rollout complete. updated: {updated}")
        return _short("PartitionRollout", "updated", updated, want - partition) or complete
    if unfinished := _short("LessCurrent", "current", resource.count("status.currentReplicas"), want):
        return unfinished
    if resource.get("status.currentRevision") != resource.get("status.updateRevision"):
        return _working("RevisionMismatch", "Waiting for updated revision to match current")
    return _current(f"All replicas scheduled as expected. Replicas: {have}")


def _daemon_set(resource: Resource, _: Conditions) -> Status:
    if resource.metadata.generation is None:
        return _working("NoGeneration", "DaemonSet metadata.generation not found")
    if resource.get("status.observedGeneration") is None:
        return _working("NoObservedGeneration", "DaemonSet status.observedGeneration not found")
    if (want := resource.count("status.desiredNumberScheduled", -1)) < 0:
        return _working("NoDesiredNumber", "Missing .status.desiredNumberScheduled")
    return (
        _short("LessCurrent", "Current", resource.count("status.currentNumberScheduled"), want)
        or _short("LessUpdated", "Updated", resource.count("status.updatedNumberScheduled"), want)
        or _short("LessAvailable", "Available", resource.count("status.numberAvailable"), want)
        or _short("LessReady", "Ready", resource.count("status.numberReady"), want)
        or _current(f"All replicas scheduled as expected. Replicas: {want}")
    )


def _replica_set(resource: Resource, conditions: Conditions) -> Status:
    want, have = resource.count("spec.replicas", 1), resource.count("status.replicas")
    if _true(conditions, "ReplicaFailure"):
        return _working("ReplicaFailure", "Replica Failure condition. Check Pods")
    return (
        _short("LessLabelled", "Labelled", resource.count("status.fullyLabeledReplicas"), want)
        or _short("LessAvailable", "Available", resource.count("status.availableReplicas"), want)
        or _short("LessReady", "Ready", resource.count("status.readyReplicas"), want)
        or _extra(have, want)
        or _current(f"ReplicaSet is available. Replicas: {have}")
    )


def _pod(pod: Pod, now: datetime) -> Status:
    match pod.status.phase:
        case "Running" if pod.ready:
            return _current("Pod is Ready")
        case "Running":
            waiting = ((status.name, status.state.waiting) for status in pod.status.container_statuses)
            if looping := [name for name, state in waiting if state and state.reason == "CrashLoopBackOff"]:
                return _failed("ContainerCrashLooping", f"Containers in CrashLoop state: {','.join(looping)}")
            return _working("PodRunningNotReady", "Pod is running but is not Ready")
        case "Pending":
            scheduled = pod.condition("PodScheduled")
            if (scheduled.status, scheduled.reason) != ("False", "Unschedulable"):
                return _working("PodPending", "Pod is in the Pending phase")
            if now - pod.metadata.created < SCHEDULING_GRACE:
                return _working("PodNotScheduled", "Pod has not been scheduled")
            return _failed("PodUnschedulable", "Pod could not be scheduled")
        case "Succeeded":
            return _current("Pod has completed successfully")
        case "Failed":
            return _current("Pod has completed, but not successfully")
        case "":
            return _working("PodNotObserved", "Pod phase not available")
        case phase:
            return Status(State.UNKNOWN, f"unknown phase {phase}")


def _job(resource: Resource, conditions: Conditions) -> Status:
    want = resource.count("spec.completions", resource.count("spec.parallelism", 1))
    succeeded, active, failed = (resource.count(f"status.{name}") for name in ("succeeded", "active", "failed"))
    for name in (condition.type for condition in conditions if condition.status == "True"):
        if name == "Complete":
            return _current(f"Job Completed. succeeded: {succeeded}/{want}")
        if name == "Failed":
            return _failed("JobFailed", f"Job Failed. failed: {failed}/{want}")
        if name == "Suspended" and resource.get("spec.suspend"):
            return _current("Job is suspended")
    if not resource.get("status.startTime"):
        return _working("JobNotStarted", "Job not started")
    return _current(f"Job in progress. success:{succeeded}, active: {active}, failed: {failed}")


def _claim(resource: Resource, _: Conditions) -> Status:
    phase = resource.get("status.phase", "unknown")
    return _current("PVC is Bound") if phase == "Bound" else _working("NotBound", f"PVC is not Bound. phase: {phase}")


def _service(resource: Resource, _: Conditions) -> Status:
    if resource.get("spec.type") == "LoadBalancer" and not resource.get("spec.clusterIP"):
        return _working("NoIPAssigned", "ClusterIP not set. Service type: LoadBalancer")
    return _current("Service is ready")


def _definition(_: Resource, conditions: Conditions) -> Status:
    for condition in conditions:
        match condition.type, condition.status:
            case "NamesAccepted", "False":
                return _quoting(State.FAILED, condition)
            case "Established", "False" if condition.reason != "Installing":
                return _quoting(State.FAILED, condition)
            case "Established", "True":
                return _current("CRD is established")
    return _working("Installing", "Install in progress")


_ALWAYS_CURRENT = {
    **dict.fromkeys([("batch", "CronJob"), ("", "Secret"), ("", "ConfigMap")], "Resource is always ready"),
    ("policy", "PodDisruptionBudget"): "AllowedDisruptions has been computed.",
}
_RULES: dict[tuple[str, str], Callable[[Resource, Conditions], Status]] = {
    **{(group, "Deployment"): _deployment for group in ("apps", "extensions")},
    **{(group, "DaemonSet"): _daemon_set for group in ("apps", "extensions")},
    **{(group, "ReplicaSet"): _replica_set for group in ("apps", "extensions")},
    ("apps", "StatefulSet"): _stateful_set,
    ("batch", "Job"): _job,
    ("", "PersistentVolumeClaim"): _claim,
    ("", "Service"): _service,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): _definition,
}
