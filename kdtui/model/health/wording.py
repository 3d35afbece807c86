"""Words and glyphs that the dashboard and the commands share."""

import re
from datetime import datetime

from kdtui.model.kubernetes.pod import Restart
from kdtui.model.rollouts.revisions import awaits_its_revision, replica_counts
from kdtui.model.spec import ALL_NAMESPACES
from kdtui.model.time import brief
from kdtui.model.tree import Presence, Related, SpecState, SpecStatus, TreeNode
from kdtui.model.verdict import Health

GLYPHS = {Health.HEALTHY: "✓", Health.PROGRESSING: "◐", Health.FAILING: "✗", Health.UNKNOWN: "?"}
_TEMPLATE_HASH = re.compile(r"-(?:[bcdfghj-np-tv-xz24-9]{4,10}|\d{5,})(?=-[bcdfghj-np-tv-xz24-9]{5}$)")
_ABSENCES = {
    Presence.DELETED: "deleted",
    Presence.MISSING: "NotFound",
    Presence.UNREADABLE: "unreadable",
    Presence.PENDING: "loading",
}


def place(namespace: str) -> str:
    return "all namespaces" if namespace == ALL_NAMESPACES else f"namespace {namespace}"


def as_of(saved_at: datetime) -> str:
    return f"as of its latest timestamp, {saved_at.astimezone():%Y-%m-%d %H:%M:%S}"


def short_name(pod: str) -> str:
    """`web-76c9758457-26zkg` is `web-26zkg`."""
    return _TEMPLATE_HASH.sub("", pod)


def absence(node: TreeNode) -> str:
    return _ABSENCES.get(node.entry.presence, "")


def age(node: TreeNode, now: datetime) -> str:
    created = node.entry.metadata.creation_timestamp
    return brief(now - created) if created else ""


def is_spent(node: TreeNode) -> bool:
    """An old revision with no pods left."""
    return node.old and not node.children and not node.pod


def own_cause(node: TreeNode) -> str:
    """Its cause, unless that comes from a child, whose own row says it."""
    diagnosis = node.verdict.diagnosis
    return diagnosis.message if diagnosis and diagnosis.subject == node.ref else ""


def telling_neighbours(root: TreeNode) -> list[Related]:
    """Those that are broken or have a note, unless the root's own cause tells of them."""
    in_chain = {link.ref for link in root.verdict.diagnosis.chain} if root.verdict.diagnosis else set()
    return [each for each in root.related if (each.is_broken or each.verdict.note) and each.entry.ref not in in_chain]


def restarts_of(node: TreeNode, now: datetime) -> str:
    """A pod's, as in `↻6 (88s ago)`."""
    if not (node.pod and node.columns and node.columns.restarts):
        return ""
    ends = [status.last_state.terminated for status in node.pod.statuses if status.restart_count]
    times = [end.finished_at for end in ends if end and end.finished_at]
    return restart_count(node.columns.restarts) + (f" ({brief(now - max(times))} ago)" if times else "")


def restart_summary(restart: Restart) -> str:
    how = str(restart.ended.exit) if restart.ended else "exit unknown"
    unseen = f", {restart.increase} since last seen" if restart.increase > 1 else ""
    return f"{how}, restart {restart.count}{unseen}"


def no_workloads(context: str, namespace: str) -> str:
    return f"There are no workloads in {place(namespace)} of context {context}."


def guides(*, last: bool) -> tuple[str, str]:
    """What stands before a child in a tree, and before that child's own children."""
    return ("└ ", "  ") if last else ("├ ", "│ ")


def ready_count(node: TreeNode) -> str:
    """Ready containers for a pod, and ready replicas for a workload."""
    if node.columns:
        return f"{node.columns.ready}/{node.columns.total}"
    if counts := replica_counts(node.entry):
        ready, wanted = counts
        return f"{ready}/{wanted}"
    return ""


def images_of(node: TreeNode) -> list[str]:
    if node.pod:
        return list(dict.fromkeys(container.spec.image for container in node.pod.containers))
    template = node.entry.resource.template
    return list(dict.fromkeys(image for _, image in template.images)) if template else []


def revision_label(node: TreeNode) -> str:
    number = node.entry.metadata.revision
    return f"revision {number}" if number and not awaits_its_revision(node.entry.resource) else ""


def restart_count(count: int) -> str:
    return f"↻{count}" if count else ""


def not_applied(status: SpecStatus) -> str:
    first, *others = status.unapplied
    return (
        f"{first.ref} and {len(others):,} more are not applied yet." if others else f"{first.ref} is not applied yet."
    )


def nothing_found(status: SpecStatus) -> tuple[str, int] | None:
    """Why a spec has nothing to show, and the exit code for that."""
    if status.problem:
        return status.problem.message, status.problem.exit_code
    has_found_something = status.pods or any(root.entry.object for root in status.roots)
    if has_found_something or status.state is SpecState.DISABLED:
        return None
    if word := status.spec.word:
        return f'No saved spec, workload or pod in {place(status.namespace)} has "{word}" in its name.', 1
    if not status.roots:
        return f"No pod matches {status.name} in {place(status.namespace)}. Check it, and the namespace.", 0
    first = status.roots[0].entry
    if first.presence is Presence.UNREADABLE:
        return first.note, 3
    note = first.note or f"There is no {first.ref}."
    suggests_a_name = note.endswith("?")
    advice = "" if suggests_a_name else " Check the name and the namespace."
    return f"{note}{advice}", 1
