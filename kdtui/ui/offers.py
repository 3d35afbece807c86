"""Which keys matter for what is selected. The footer leads with those, and leaves out the ones that do not."""

from collections.abc import Sequence

from kdtui.model.operations import targets
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.model.verdict import Health
from kdtui.session.options import Mode
from kdtui.session.session import Session


def offers(
    session: Session, statuses: Sequence[SpecStatus], node: TreeNode | None, *, has_failure_ahead: bool
) -> dict[str, bool]:
    """By an action's verb, most pressing first: whether it is of use. `node` is the one under the tree's cursor."""
    is_live = session.mode in (Mode.REAL, Mode.DEMO)
    contexts = {status.context for status in statuses}
    may_change = is_live and not all(map(session.workspace.why_readonly, contexts))
    roots = [root for status in statuses for root in status.roots]
    if node:
        revised = targets.nearest(targets.WITH_REVISIONS, roots, node)
        is_troubled = node.verdict.health is not Health.HEALTHY or any(each.is_broken for each in node.related)
        has_restarted = any(each.columns and each.columns.restarts for each in node.walk())
    else:
        revised = list(targets.topmost(targets.WITH_REVISIONS, roots))
        is_troubled = any(status.roots and status.verdict.health is not Health.HEALTHY for status in statuses)
        has_restarted = any(status.restarts for status in statuses)
    diagnoses = (workload.verdict.diagnosis for workload in revised)
    has_pods = any(status.live for status in statuses)
    return {
        "why": is_troubled,
        "apply": may_change and sum(bool(status.spec.manifests) for status in statuses) == 1,
        "rollback": may_change and any(diagnosis and diagnosis.change for diagnosis in diagnoses),
        "previous-run": has_restarted,
        "history": bool(revised),
        "next-failure": has_failure_ahead,
        "logs": True,
        "details": True,
        "shell": may_change and has_pods and len(statuses) == 1,
        "forward": is_live and has_pods,
    }
