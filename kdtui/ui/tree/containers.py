"""The containers under a spec or a row, and which of them a key means."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from kdtui.model.kubernetes.pod import Container
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.model.verdict import Health
from kdtui.ui.tree.rows import TreeRow


class PodContainer(Struct, frozen=True):
    context: str
    pod: TreeNode
    container: Container


def containers_of_specs(statuses: Sequence[SpecStatus]) -> list[PodContainer]:
    return [found for status in statuses for found in _of_pods(status.context, (listed.node for listed in status.pods))]


def containers_of_row(row: TreeRow | None) -> list[PodContainer]:
    if not (row and row.node):
        return []
    if row.container:
        return [PodContainer(row.status.context, row.node, row.container)]
    return _of_pods(row.status.context, row.node.walk())


def most_restarted(candidates: Sequence[PodContainer]) -> PodContainer | None:
    """Among those with a previous run, and of a failing pod if there is one."""

    def urgency(candidate: PodContainer) -> tuple[bool, int]:
        return candidate.pod.verdict.health is Health.FAILING, candidate.container.status.restart_count

    return max(filter(_has_previous_run, candidates), key=urgency, default=None)


def first_running(candidates: Sequence[PodContainer]) -> PodContainer | None:
    """A regular container, if one runs."""
    running = [candidate for candidate in candidates if candidate.container.status.state.running]
    return min(running, key=lambda candidate: candidate.container.role != "regular", default=None)


def _has_previous_run(candidate: PodContainer) -> bool:
    status = candidate.container.status
    return bool(status.last_ended and (status.restart_count or status.state.waiting))


def _of_pods(context: str, nodes: Iterable[TreeNode]) -> list[PodContainer]:
    return [
        PodContainer(context, node, container)
        for node in nodes
        if node.pod and not node.entry.deleted
        for container in node.pod.containers
    ]
