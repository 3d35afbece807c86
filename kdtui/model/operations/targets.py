"""Which objects a key can mean."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from kdtui.model.kubernetes import kinds
from kdtui.model.rollouts.revisions import REVISED
from kdtui.model.tree import TreeNode


class Fit(Struct, frozen=True):
    """What an action can be done to."""

    name: str
    test: Callable[[TreeNode], bool]

    def accepts(self, node: TreeNode) -> bool:
        return node.entry.object is not None and not node.entry.deleted and self.test(node)


def _can_be_scaled(node: TreeNode) -> bool:
    is_owned_replica_set = node.ref.is_a(kinds.REPLICA_SET) and bool(node.entry.metadata.owner_references)
    return not (node.pod or is_owned_replica_set) and node.entry.resource.get("spec.replicas") is not None


WITH_REVISIONS = Fit("Deployment, StatefulSet, DaemonSet or Rollout", lambda node: node.ref.is_a(*REVISED))
PAUSABLE = Fit("Deployment or CronJob", lambda node: node.ref.is_a(kinds.DEPLOYMENT, kinds.CRON_JOB))
SCALABLE = Fit("workload with replicas", _can_be_scaled)
CRON_JOBS = Fit("CronJob", lambda node: node.ref.is_a(kinds.CRON_JOB))
PODS = Fit("pod", lambda node: node.pod is not None)


def nearest(fit: Fit, roots: Sequence[TreeNode], node: TreeNode) -> list[TreeNode]:
    """The node itself, or else its nearest owner that fits, or else all that fit below it."""
    lineage = next((path for root in roots if (path := _path_to(node, root))), [node])
    above = [each for each in reversed(lineage) if fit.accepts(each)]
    return above[:1] or list(within(fit, [node]))


def within(fit: Fit, roots: Sequence[TreeNode]) -> Iterator[TreeNode]:
    return (node for root in roots for node in root.walk() if fit.accepts(node))


def topmost(fit: Fit, roots: Sequence[TreeNode]) -> Iterator[TreeNode]:
    """It does not look below those that fit, so their pods cost nothing."""
    for node in roots:
        yield from [node] if fit.accepts(node) else topmost(fit, node.children)


def _path_to(wanted: TreeNode, node: TreeNode) -> list[TreeNode]:
    if node is wanted:
        return [node]
    return next(([node, *path] for child in node.children if (path := _path_to(wanted, child))), [])
