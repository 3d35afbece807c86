"""A workload's replicas and rollout."""

from kdtui.model import kinds
from kdtui.model.kstatus import conditions_of
from kdtui.model.objects import Resource
from kdtui.model.tree import Entry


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
    if entry.ref.is_a(kinds.DEPLOYMENT):
        subject = f"revision {workload.metadata.revision}"
        updated = workload.count("status.updatedReplicas")
        says_so = any(condition.reason == "NewReplicaSetAvailable" for condition in conditions_of(workload))
        # When an old ReplicaSet is used again, the condition is for a moment still that of the rollout before.
        is_over = says_so and updated >= workload.count("status.replicas")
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
