"""Which of a workload's children are of its present revision. Health, waits, forwards and logs all go by this."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from kdtui.model import kinds
from kdtui.model.objects import Resource
from kdtui.model.time import LONG_AGO
from kdtui.model.tree import Entry, SpecStatus, TreeNode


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
