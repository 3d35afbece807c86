"""Judges the nodes above pods: a parent shows its worst current child."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from kdtui.model import kinds
from kdtui.model.diagnosis.pod_health import held_by
from kdtui.model.health import HEALTHY, PROGRESSING, UNKNOWN, Health, Verdict, worst
from kdtui.model.kstatus import NOT_FOUND, State, Status, conditions_of, kstatus
from kdtui.model.objects import ClusterEvent, Condition, Resource
from kdtui.model.pod import Pod
from kdtui.model.tree import Entry, Presence, TreeNode

_CANNOT_MAKE = ("FailedCreate", "ProvisioningFailed")


def status_of(entry: Entry, now: datetime) -> Status:
    if entry.presence in (Presence.DELETED, Presence.MISSING):
        return NOT_FOUND
    if isinstance(entry.object, Resource | Pod):
        return kstatus(entry.ref, entry.object, now)
    if entry.object and entry.ref.is_a(kinds.SECRET):  # Its rules need no more than its metadata.
        return kstatus(entry.ref, Resource(entry.metadata), now)
    return Status(State.UNKNOWN, entry.note or ("Status is not watched" if entry.object else "Loading…"))


def owner_node(
    entry: Entry,
    children: Sequence[TreeNode],
    now: datetime,
    warnings: Sequence[ClusterEvent],
    *,
    selects_nothing: bool,
) -> TreeNode:
    status = status_of(entry, now)
    ranked = _ranked(entry, children)
    counted = [child.verdict for child in ranked if _speaks_for(child, status)]
    if entry.ref.is_a(kinds.JOB):  # An attempt that failed is not the Job's failure yet, but it is why it goes on.
        counted += [Verdict(Health.PROGRESSING, it.verdict.cause) for it in ranked if it.verdict.cause]
    verdict = next(_rules(entry, status, worst(counted), warnings, selects_nothing))
    return TreeNode(entry, status, replace(verdict, expires=None), ranked)


def _ranked(parent: Entry, children: Sequence[TreeNode]) -> tuple[TreeNode, ...]:
    """Revisions and runs go newest first, and all but the newest are old. The rest go by name."""
    if not parent.ref.is_a(kinds.DEPLOYMENT, kinds.CRON_JOB):
        return tuple(sorted(children, key=lambda node: (node.ref.kind, len(node.ref.name), node.ref.name)))
    # By revision before age, because a rollback reuses an old ReplicaSet.
    newest_first = sorted(
        children,
        key=lambda node: (node.entry.metadata.revision, node.entry.metadata.created, node.ref.name),
        reverse=True,
    )
    return (*newest_first[:1], *(replace(node, old=True) for node in newest_first[1:]))


def _speaks_for(child: TreeNode, parent: Status) -> bool:
    if child.old or child.verdict.health is Health.UNKNOWN:
        return False
    if (pod := child.pod) and (pod.deleting or pod.finished):  # A content parent has replaced it.
        return parent.state is not State.CURRENT
    return True


def _rules(
    entry: Entry, status: Status, child: Verdict, warnings: Sequence[ClusterEvent], selects_nothing: bool
) -> Iterator[Verdict]:
    resource = entry.resource
    true = {condition.type: condition for condition in conditions_of(resource) if condition.status == "True"}
    match status.state:
        case State.NOT_FOUND if child is UNKNOWN:
            yield Verdict(Health.UNKNOWN, entry.note or "not found")
        case State.NOT_FOUND | State.UNKNOWN:
            yield child if child is not UNKNOWN else Verdict(Health.UNKNOWN, entry.note)
        case State.TERMINATING:
            yield held_by(entry.metadata.finalizers) if entry.metadata.finalizers else PROGRESSING
        case State.FAILED:
            own = _says(true["Failed"]) if "Failed" in true else status.message
            reason = true["Failed"].reason if "Failed" in true else status.reason
            yield Verdict(Health.FAILING, f"{child.cause} ({reason or own})" if child.cause else own)
    if "ReplicaFailure" in true:
        yield Verdict(Health.FAILING, _says(true["ReplicaFailure"]))
    is_job, at_rest = entry.ref.is_a(kinds.JOB), "Complete" in true or "Suspended" in true
    # Other controllers have no condition for it, and say it only in an event.
    if child is UNKNOWN and not at_rest and (status.state is State.IN_PROGRESS or is_job):
        yield from (Verdict(Health.FAILING, it.message) for it in warnings if it.reason in _CANNOT_MAKE)
    if is_job:
        yield HEALTHY if at_rest else worst([child, PROGRESSING])
    if entry.ref.is_a(kinds.CRON_JOB) and child == PROGRESSING:  # To be running a Job is its ordinary state.
        yield HEALTHY
    if selects_nothing:
        yield Verdict(Health.FAILING, "its selector matches no pod")
    if resource.get("spec.type") == "LoadBalancer" and not resource.get("status.loadBalancer.ingress"):
        yield Verdict(Health.PROGRESSING, "its load balancer has no address yet")
    if status.state is State.IN_PROGRESS:
        own = "" if entry.ref.is_a(kinds.REPLICA_SET) else status.message  # Its Deployment's counts say more.
        yield child if child.cause else worst([child, Verdict(Health.PROGRESSING, own)])
    if child is not UNKNOWN:
        yield child
    is_custom = "." in entry.ref.group and not entry.ref.group.endswith(".k8s.io")
    yield UNKNOWN if is_custom and not conditions_of(resource) else HEALTHY


def _says(condition: Condition) -> str:
    return ": ".join(filter(None, [condition.reason, condition.message]))
