"""A workload's replicas and rollout."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from kdtui.model import kinds
from kdtui.model.health import Health
from kdtui.model.kstatus import conditions_of
from kdtui.model.objects import Resource
from kdtui.model.tree import Entry, TreeNode

_TIME_TO_CRASH = timedelta(seconds=6)  # Five, as in a wait. A container's start is cut to the second.


def replica_counts(entry: Entry) -> tuple[int, int] | None:
    """How many pods are ready (for a Job, done), and how many are wanted."""
    workload = entry.object
    if not isinstance(workload, Resource) or entry.deleted:
        return None
    if entry.ref.is_a(kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.STATEFUL_SET):
        return workload.count("status.readyReplicas"), workload.count("spec.replicas", 1)
    if entry.ref.is_a(kinds.DAEMON_SET):
        return workload.count("status.numberReady"), workload.count("status.desiredNumberScheduled")
    if entry.ref.is_a(kinds.JOB):
        return workload.count("status.succeeded"), workload.count("spec.completions", 1)
    return None


def rollout_step(entry: Entry) -> tuple[str, bool] | None:
    """Where a rollout stands, and whether it is over. Pods that flap between ready and not do not move it."""
    counts = replica_counts(entry)
    if not counts:
        return None
    _, wanted = counts
    workload = entry.resource
    if workload.metadata.generation != workload.get("status.observedGeneration"):
        return None  # The status is still that of an earlier spec.
    if awaits_its_revision(workload):
        return None
    if entry.ref.is_a(kinds.DEPLOYMENT):
        subject = f"revision {workload.metadata.revision}"
        updated = workload.count("status.updatedReplicas")
        # When an old ReplicaSet is used again, the condition is for a moment still that of the rollout before.
        is_over = _says_it_is_over(workload) and updated >= workload.count("status.replicas")
    elif entry.ref.is_a(kinds.STATEFUL_SET):
        revision_hash = str(workload.get("status.updateRevision", "")).rpartition("-")[2]
        subject = f"revision {revision_hash}"
        updated = workload.count("status.updatedReplicas")
        is_over = workload.get("status.currentRevision") == workload.get("status.updateRevision")
    elif entry.ref.is_a(kinds.DAEMON_SET):
        subject = f"generation {workload.metadata.generation}"
        updated = workload.count("status.updatedNumberScheduled")
        is_over = updated >= wanted
    else:
        return None
    if is_over:
        return f"{subject} rolled out", True
    return f"{subject} rolling out, {updated} of {wanted} updated", False


def awaits_its_revision(workload: Resource) -> bool:
    """Recreate first stops the old pods. Until they are gone, it keeps the old revision's number and condition."""
    if workload.get("spec.strategy.type") != "Recreate":
        return False
    has_no_new_pod = workload.count("status.updatedReplicas") == 0 < workload.count("spec.replicas", 1)
    return has_no_new_pod and _says_it_is_over(workload)


def has_proved_itself(entry: Entry, pods: Iterable[TreeNode], now: datetime) -> bool:
    """A controller calls a rollout over once its pods are ready, and a pod with no probe is ready until it crashes."""
    ready, wanted = replica_counts(entry) or (0, 0)
    return ready >= wanted and not any(_may_yet_fail(node, now) for node in pods)


def _may_yet_fail(node: TreeNode, now: datetime) -> bool:
    pod = node.pod
    if not pod or pod.finished or pod.deleting:
        return False
    starts = (status.state.running.started_at for status in pod.statuses if status.state.running)
    has_just_started = any(start and now - start < _TIME_TO_CRASH for start in starts)
    return has_just_started or node.verdict.health is not Health.HEALTHY


def _says_it_is_over(deployment: Resource) -> bool:
    return any(condition.reason == "NewReplicaSetAvailable" for condition in conditions_of(deployment))
