"""A workload's replicas and rollout, and which of its children are of its present revision."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import conditions_of
from kdtui.model.kubernetes.objects import Resource
from kdtui.model.time import LONG_AGO
from kdtui.model.tree import Entry, SpecStatus, TreeNode
from kdtui.model.verdict import Health

_TIME_TO_CRASH = timedelta(seconds=6)  # Five, as in a wait. A container's start is cut to the second.


# Which of a workload's children are of its present revision. Health, waits, forwards and logs all go by this.


def ranked(parent: Entry, children: Sequence[TreeNode]) -> tuple[TreeNode, ...]:
    """With the outdated ones marked `old`. Revisions and runs go newest first, and the rest by name."""
    if parent.ref.is_a(kinds.DEPLOYMENT, kinds.CRON_JOB):
        # By revision before age, because a rollback reuses an old ReplicaSet.
        ordered = sorted(children, key=_recency, reverse=True)
    else:
        ordered = sorted(children, key=lambda node: (node.ref.kind, len(node.ref.name), node.ref.name))
    is_old = _test_for_old(parent, ordered) if ordered else None
    return tuple(replace(node, old=True) if is_old(node) else node for node in ordered) if is_old else tuple(ordered)


def is_observed(workload: Resource) -> bool:
    """Its status is about its present spec, as far as it says."""
    observed = workload.get("status.observedGeneration")
    return workload.metadata.generation is None or observed is None or observed == workload.metadata.generation


def newest_revisions(statuses: Sequence[SpecStatus]) -> frozenset[str]:
    """The UIDs of current pods, and of current ReplicaSets and Jobs, which stand for their dead pods too."""
    return frozenset(uid for status in statuses for root in status.roots for uid in _current_uids(root))


def latest_deploy(roots: Sequence[TreeNode]) -> datetime:
    """When the newest of their present revisions was made, as far as their children show."""
    servers = (root for root in roots if root.ref.is_a(kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET))
    made = ([child.entry.metadata.created for child in root.children if not child.old] for root in servers)
    return max((min(times) for times in made if times), default=LONG_AGO)


def _current_uids(node: TreeNode) -> Iterator[str]:
    if node.pod or node.ref.is_a(kinds.REPLICA_SET, kinds.JOB):
        yield node.ref.uid
    for child in node.children:
        if not child.old:
            yield from _current_uids(child)


def _recency(node: TreeNode) -> tuple[object, ...]:
    return node.entry.metadata.revision, node.entry.metadata.created, node.ref.name


def _test_for_old(parent: Entry, ordered: Sequence[TreeNode]) -> Callable[[TreeNode], bool] | None:
    newest = ordered[0]
    if parent.ref.is_a(kinds.DEPLOYMENT):
        # ReplicaSets come by a watch of their own, so the newest that is known may not be the Deployment's yet.
        is_behind = 0 < newest.entry.metadata.revision < parent.metadata.revision
        return lambda node: is_behind or node is not newest
    if parent.ref.is_a(kinds.CRON_JOB):
        is_outdated = _is_of_an_earlier_template(newest.entry.resource, parent.resource)
        return lambda node: is_outdated or node is not newest
    if parent.ref.is_a(kinds.STATEFUL_SET):
        return _label_differs("controller-revision-hash", parent.resource.get("status.updateRevision"))
    if parent.ref.is_a(kinds.DAEMON_SET):
        return _label_differs("pod-template-generation", parent.metadata.annotations.template_generation)
    return None


def _label_differs(label: str, wanted: object) -> Callable[[TreeNode], bool] | None:
    """These kinds own the pods of all their revisions directly, so only a label tells them apart."""
    if not wanted:
        return None
    return lambda node: node.pod is not None and node.entry.metadata.labels.get(label, wanted) != wanted


def _is_of_an_earlier_template(job: Resource, cron_job: Resource) -> bool:
    was_ever_edited = (cron_job.metadata.generation or 1) > 1
    if not (was_ever_edited and job.template and cron_job.template):
        return False
    return job.template.digest != cron_job.template.digest


# A workload's replicas and rollout.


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
