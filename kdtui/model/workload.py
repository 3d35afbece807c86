"""A workload's replicas, rollout and revisions."""

from collections.abc import Iterator, Sequence

from kdtui.model import kinds
from kdtui.model.kstatus import conditions_of
from kdtui.model.objects import Resource
from kdtui.model.tree import Entry, SpecStatus, TreeNode


def replica_counts(entry: Entry) -> tuple[int, int] | None:
    """How many pods are ready (for a Job, done), and how many are wanted."""
    it = entry.object
    if not isinstance(it, Resource) or entry.deleted:
        return None
    if entry.ref.is_a(kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.STATEFUL_SET):
        return it.count("status.readyReplicas"), it.count("spec.replicas", 1)
    if entry.ref.is_a(kinds.DAEMON_SET):
        return it.count("status.numberReady"), it.count("status.desiredNumberScheduled")
    if entry.ref.is_a(kinds.JOB):
        return it.count("status.succeeded"), it.count("spec.completions", 1)
    return None


def rollout_step(entry: Entry) -> tuple[str, bool] | None:
    """Where a rollout stands, and whether it is over. Pods that flap between ready and not do not move it."""
    it, counts = entry.object, replica_counts(entry)
    if not isinstance(it, Resource) or not counts or it.metadata.generation != it.get("status.observedGeneration"):
        return None
    wanted = counts[1]
    if entry.ref.is_a(kinds.DEPLOYMENT):
        subject, updated = f"revision {it.metadata.revision}", it.count("status.updatedReplicas")
        over = any(condition.reason == "NewReplicaSetAvailable" for condition in conditions_of(it))
    elif entry.ref.is_a(kinds.STATEFUL_SET):
        subject = f"revision {str(it.get('status.updateRevision', '')).rpartition('-')[2]}"
        updated = it.count("status.updatedReplicas")
        over = it.get("status.currentRevision") == it.get("status.updateRevision")
    elif entry.ref.is_a(kinds.DAEMON_SET):
        subject, updated = f"generation {it.metadata.generation}", it.count("status.updatedNumberScheduled")
        over = updated >= wanted
    else:
        return None
    return (f"{subject} rolled out" if over else f"{subject} rolling out, {updated} of {wanted} updated"), over


def newest_revisions(statuses: Sequence[SpecStatus]) -> frozenset[str]:
    """The UIDs of current pods, and of current ReplicaSets and Jobs, which stand for their dead pods too."""

    def current(node: TreeNode) -> Iterator[str]:
        wanted = node.entry.resource.get("status.updateRevision")
        if node.pod or node.ref.is_a(kinds.REPLICA_SET, kinds.JOB):
            yield node.ref.uid
        for child in node.children:
            revision = child.entry.metadata.labels.get("controller-revision-hash", wanted)
            if not child.old and (not wanted or revision == wanted):
                yield from current(child)

    return frozenset(uid for status in statuses for root in status.roots for uid in current(root))
