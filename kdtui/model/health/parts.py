"""How a spec's status comes from its roots, and how it divides among them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.operations import targets
from kdtui.model.rollouts.revisions import replica_counts
from kdtui.model.tree import ListedPod, SpecStatus, TreeNode
from kdtui.model.verdict import Health, Verdict, worst

_FEWEST = 2  # One would only repeat its spec.


def verdict_of(roots: Sequence[TreeNode]) -> Verdict:
    """Among several roots, one that is not judged says nothing, and a note is only its own root's."""
    broken = [_as_told_by_a_spec(neighbour) for root in roots for neighbour in root.related if neighbour.is_broken]
    worse = worse_among(roots)
    if len(roots) == 1 and not broken:
        return replace(roots[0].verdict, in_logs=worse[0].verdict.in_logs) if worse else roots[0].verdict
    verdicts = [*(root.verdict for root in roots if not root.is_an_echo), *broken]
    verdict = worst(each for each in verdicts if each.diagnosis or each.health is not Health.UNKNOWN)
    return Verdict(verdict.health, verdict.diagnosis, in_logs=worse[0].verdict.in_logs if worse else None)


def with_logs(roots: Sequence[TreeNode]) -> list[TreeNode]:
    """The workloads whose errors are counted: those with revisions, and any other root that has pods."""
    found: dict[Ref, TreeNode] = {}
    for top in (top for root in roots for top in root.tops if not top.ref.is_a(kinds.SERVICE)):
        for workload in list(targets.topmost(targets.WITH_REVISIONS, [top])) or [top]:
            if any(node.pod and not node.pod.finished for node in workload.walk()):
                found.setdefault(workload.ref, workload)
    return list(found.values())


def worse_among(roots: Sequence[TreeNode]) -> list[TreeNode]:
    return [node for node in targets.topmost(targets.WITH_REVISIONS, roots) if node.verdict.is_worse]


def wanted_replicas(roots: Iterable[TreeNode]) -> int:
    """A Job's completions are not pods that should be running."""
    counts = (replica_counts(root.entry) for root in roots if not root.ref.is_a(kinds.JOB))
    return sum(wanted for _, wanted in filter(None, counts))


def workload_parts(status: SpecStatus) -> list[SpecStatus]:
    if not status.spec.is_an_application:
        return []
    workloads = [root for root in status.roots if _is_a_workload(root)]
    if len(workloads) < _FEWEST:
        return []
    pods: dict[str, list[ListedPod]] = defaultdict(list)
    for listed in status.pods:
        pods[listed.path[0].uid if listed.path else listed.node.ref.uid].append(listed)
    return [_part(status, root, pods[root.ref.uid]) for root in sorted(workloads, key=lambda root: root.ref.name)]


def failures_of(status: SpecStatus) -> list[TreeNode]:
    """Its failing roots and their broken neighbours."""
    if status.verdict.health is not Health.FAILING:
        return []
    return [node for node in (*status.roots, *broken_neighbours(status)) if node.is_broken and node.verdict.diagnosis]


def broken_neighbours(status: SpecStatus) -> list[TreeNode]:
    """Those that are not roots themselves, nor told of by a root's cause."""
    broken = {each.ref: each for root in status.roots for each in root.telling_neighbours if each.is_broken}
    own_roots = {root.ref for root in status.roots} if broken else set()
    return [neighbour for ref, neighbour in broken.items() if ref not in own_roots]


def _as_told_by_a_spec(neighbour: TreeNode) -> Verdict:
    diagnosis = neighbour.verdict.diagnosis
    named = diagnosis and replace(diagnosis, symptom=f"{neighbour.ref}: {diagnosis.symptom}")
    return Verdict(neighbour.verdict.health, named)


def _is_a_workload(root: TreeNode) -> bool:
    """A custom kind is one if it owns something."""
    owns_something = bool(root.children) and not root.ref.is_a(kinds.SERVICE)
    return root.entry.object is not None and (
        root.ref.is_a(*kinds.WORKLOADS, kinds.ROLLOUT, kinds.POD) or owns_something
    )


def _part(status: SpecStatus, root: TreeNode, pods: list[ListedPod]) -> SpecStatus:
    live = status.live.intersection(listed.node.ref.uid for listed in pods)
    return replace(
        status,
        only=root.ref,
        roots=(root,),
        pods=tuple(pods),
        verdict=verdict_of([root]),
        live=live,
        unready=status.unready & live,
        lacking=max(0, wanted_replicas([root]) - len(live)),
        restarts=sum(listed.node.columns.restarts for listed in pods if listed.node.columns),
    )
