"""Has an object reached the state that its spec asks for? The rules of kstatus.

Each kind's rules are a generator in order of precedence, and the first status yielded is the answer.
"""

from collections.abc import Callable, Iterator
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
Rules = Iterator[Status]

NOT_FOUND = Status(State.NOT_FOUND, "Resource not found")


def kstatus(ref: Ref, subject: Resource | Pod, now: datetime) -> Status:
    if subject.metadata.deletion_timestamp:
        return Status(State.TERMINATING, "Resource scheduled for deletion")
    if isinstance(subject, Pod):
        observed, conditions = subject.status.observed_generation, subject.status.conditions
        rules = _pod(subject, now)
    else:
        try:
            observed = msgspec.convert(subject.get("status.observedGeneration"), int | None)
            conditions = msgspec.convert(subject.get("status.conditions", ()), Conditions)
        except msgspec.ValidationError as error:
            return Status(State.UNKNOWN, f"Malformed observedGeneration or conditions: {error}")
        rules = _RULES.get((ref.group, ref.kind), _any_kind)(subject, conditions)
    wanted = subject.metadata.generation
    if wanted is not None and observed is not None and wanted != observed:
        message = f"{ref.kind} generation is {wanted}, but latest observed generation is {observed}"
        return _working("LatestGenerationNotObserved", message)
    for condition in conditions:
        if condition.status == "True" and condition.type in ("Reconciling", "Stalled"):
            return _quoting(State.FAILED if condition.type == "Stalled" else State.IN_PROGRESS, condition)
    return next(rules)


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


def _short(reason: str, label: str, have: int, want: int) -> Rules:
    if have < want:
        yield _working(reason, f"{label}: {have}/{want}")


def _extra(have: int, want: int) -> Rules:
    if have > want:
        yield _working("ExtraPods", f"Pending termination: {have - want}")


def _any_kind(_: Resource, conditions: Conditions) -> Rules:
    for condition in conditions:
        if condition.type == "Ready" and condition.status == "True":
            yield _current("Resource is Ready")
        if condition.type == "Ready" and condition.status in ("False", "Unknown"):
            yield _quoting(State.IN_PROGRESS, condition)
    yield _current("Resource is current")


def _deployment(resource: Resource, conditions: Conditions) -> Rules:
    want, have = resource.count("spec.replicas", 1), resource.count("status.replicas")
    updated = resource.count("status.updatedReplicas")
    if any(
        condition.type == "Progressing" and condition.reason == "ProgressDeadlineExceeded" for condition in conditions
    ):
        yield _failed("ProgressDeadlineExceeded", "Progress deadline exceeded")
    yield from _short("LessReplicas", "Replicas", have, want)
    yield from _short("LessUpdated", "Updated", updated, want)
    yield from _extra(have, want)
    yield from _short("LessAvailable", "Available", resource.count("status.availableReplicas"), updated)
    yield from _short("LessReady", "Ready", resource.count("status.readyReplicas"), want)
    has_deadline = resource.count("spec.progressDeadlineSeconds", _NO_DEADLINE) != _NO_DEADLINE
    if has_deadline and not _true(conditions, "Progressing", "NewReplicaSetAvailable"):
        yield _working("ReplicaSetNotAvailable", "ReplicaSet not Available")
    if not _true(conditions, "Available"):
        yield _working("DeploymentNotAvailable", "Deployment not Available")
    yield _current(f"Deployment is available. Replicas: {have}")


def _stateful_set(resource: Resource, _: Conditions) -> Rules:
    want, have = resource.count("spec.replicas", 1), resource.count("status.replicas")
    if resource.get("spec.updateStrategy.type") == "OnDelete":
        yield _current("StatefulSet is using the ondelete update strategy")
    yield from _short("LessReplicas", "Replicas", have, want)
    yield from _short("LessReady", "Ready", resource.count("status.readyReplicas"), want)
    yield from _extra(have, want)
    if (partition := resource.count("spec.updateStrategy.rollingUpdate.partition", -1)) >= 0:
        updated = resource.count("status.updatedReplicas")
        yield from _short("PartitionRollout", "updated", updated, want - partition)
        yield _current(f"Partition rollout complete. updated: {updated}")
    yield from _short("LessCurrent", "current", resource.count("status.currentReplicas"), want)
    if resource.get("status.currentRevision") != resource.get("status.updateRevision"):
        yield _working("RevisionMismatch", "Waiting for updated revision to match current")
    yield _current(f"All replicas scheduled as expected. Replicas: {have}")


def _daemon_set(resource: Resource, _: Conditions) -> Rules:
    if resource.metadata.generation is None:
        yield _working("NoGeneration", "DaemonSet metadata.generation not found")
    if resource.get("status.observedGeneration") is None:
        yield _working("NoObservedGeneration", "DaemonSet status.observedGeneration not found")
    if (want := resource.count("status.desiredNumberScheduled", -1)) < 0:
        yield _working("NoDesiredNumber", "Missing .status.desiredNumberScheduled")
    yield from _short("LessCurrent", "Current", resource.count("status.currentNumberScheduled"), want)
    yield from _short("LessUpdated", "Updated", resource.count("status.updatedNumberScheduled"), want)
    yield from _short("LessAvailable", "Available", resource.count("status.numberAvailable"), want)
    yield from _short("LessReady", "Ready", resource.count("status.numberReady"), want)
    yield _current(f"All replicas scheduled as expected. Replicas: {want}")


def _replica_set(resource: Resource, conditions: Conditions) -> Rules:
    want, have = resource.count("spec.replicas", 1), resource.count("status.replicas")
    if _true(conditions, "ReplicaFailure"):
        yield _working("ReplicaFailure", "Replica Failure condition. Check Pods")
    yield from _short("LessLabelled", "Labelled", resource.count("status.fullyLabeledReplicas"), want)
    yield from _short("LessAvailable", "Available", resource.count("status.availableReplicas"), want)
    yield from _short("LessReady", "Ready", resource.count("status.readyReplicas"), want)
    yield from _extra(have, want)
    yield _current(f"ReplicaSet is available. Replicas: {have}")


def _pod(pod: Pod, now: datetime) -> Rules:
    match pod.status.phase:
        case "Running":
            yield from _running_pod(pod)
        case "Pending":
            yield from _pending_pod(pod, now)
        case "Succeeded":
            yield _current("Pod has completed successfully")
        case "Failed":
            yield _current("Pod has completed, but not successfully")
        case "":
            yield _working("PodNotObserved", "Pod phase not available")
        case phase:
            yield Status(State.UNKNOWN, f"unknown phase {phase}")


def _running_pod(pod: Pod) -> Rules:
    if pod.ready:
        yield _current("Pod is Ready")
    looping = [
        status.name
        for status in pod.status.container_statuses
        if status.state.waiting and status.state.waiting.reason == "CrashLoopBackOff"
    ]
    if looping:
        yield _failed("ContainerCrashLooping", f"Containers in CrashLoop state: {','.join(looping)}")
    yield _working("PodRunningNotReady", "Pod is running but is not Ready")


def _pending_pod(pod: Pod, now: datetime) -> Rules:
    scheduled = pod.condition("PodScheduled")
    if scheduled.status == "False" and scheduled.reason == "Unschedulable":
        if now - pod.metadata.created < SCHEDULING_GRACE:
            yield _working("PodNotScheduled", "Pod has not been scheduled")
        yield _failed("PodUnschedulable", "Pod could not be scheduled")
    yield _working("PodPending", "Pod is in the Pending phase")


def _job(resource: Resource, conditions: Conditions) -> Rules:
    want = resource.count("spec.completions", resource.count("spec.parallelism", 1))
    succeeded, active, failed = (resource.count(f"status.{name}") for name in ("succeeded", "active", "failed"))
    for name in (condition.type for condition in conditions if condition.status == "True"):
        if name == "Complete":
            yield _current(f"Job Completed. succeeded: {succeeded}/{want}")
        if name == "Failed":
            yield _failed("JobFailed", f"Job Failed. failed: {failed}/{want}")
        if name == "Suspended" and resource.get("spec.suspend"):
            yield _current("Job is suspended")
    if not resource.get("status.startTime"):
        yield _working("JobNotStarted", "Job not started")
    yield _current(f"Job in progress. success:{succeeded}, active: {active}, failed: {failed}")


def _claim(resource: Resource, _: Conditions) -> Rules:
    if (phase := resource.get("status.phase", "unknown")) != "Bound":
        yield _working("NotBound", f"PVC is not Bound. phase: {phase}")
    yield _current("PVC is Bound")


def _service(resource: Resource, _: Conditions) -> Rules:
    if resource.get("spec.type") == "LoadBalancer" and not resource.get("spec.clusterIP"):
        yield _working("NoIPAssigned", "ClusterIP not set. Service type: LoadBalancer")
    yield _current("Service is ready")


def _definition(_: Resource, conditions: Conditions) -> Rules:
    for condition in conditions:
        match condition.type, condition.status:
            case "NamesAccepted", "False":
                yield _quoting(State.FAILED, condition)
            case "Established", "False" if condition.reason != "Installing":
                yield _quoting(State.FAILED, condition)
            case "Established", "True":
                yield _current("CRD is established")
    yield _working("Installing", "Install in progress")


def _always(message: str) -> Callable[[Resource, Conditions], Rules]:
    return lambda *_: iter([_current(message)])


_RULES: dict[tuple[str, str], Callable[[Resource, Conditions], Rules]] = {
    **{(group, "Deployment"): _deployment for group in ("apps", "extensions")},
    **{(group, "DaemonSet"): _daemon_set for group in ("apps", "extensions")},
    **{(group, "ReplicaSet"): _replica_set for group in ("apps", "extensions")},
    ("apps", "StatefulSet"): _stateful_set,
    ("batch", "Job"): _job,
    ("batch", "CronJob"): _always("Resource is always ready"),
    ("", "Secret"): _always("Resource is always ready"),
    ("", "ConfigMap"): _always("Resource is always ready"),
    ("", "PersistentVolumeClaim"): _claim,
    ("", "Service"): _service,
    ("policy", "PodDisruptionBudget"): _always("AllowedDisruptions has been computed."),
    ("apiextensions.k8s.io", "CustomResourceDefinition"): _definition,
}
