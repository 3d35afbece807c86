"""What the log of a pod that is ready hints at."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from kdtui.model.health.pod_notes import refusal_in
from kdtui.model.health.workload import claims_of
from kdtui.model.logs.lines import message_of, time_of
from kdtui.model.tree import Entry, TreeNode

_RECENT = timedelta(minutes=10)  # A client that is still refused has tried again by then.


def pods_to_read(roots: Sequence[TreeNode]) -> list[tuple[TreeNode, TreeNode]]:
    """Each with its root. Replicas log alike, so one stands for all that mount the same claims."""
    chosen = {
        (root.ref, tuple(claims_of(node.entry))): (root, node)
        for root in roots
        for node in root.walk()
        if node.pod and node.pod.ready and not node.entry.deleted
    }
    return sorted(chosen.values(), key=lambda pair: not claims_of(pair[1].entry))


def hints_in_log(pod: Entry, lines: Sequence[bytes], now: datetime) -> Iterator[str]:
    claims = ", ".join(claims_of(pod))
    if claims and any(b"no space left on device" in line.lower() for line in lines):
        yield f"{pod.ref.name} logs that no space is left, so claim {claims} may be full"
    # A proxy or an operator also logs the refusals of others.
    own_account = f"system:serviceaccount:{pod.ref.namespace}:".encode()
    recent = (line for line in lines if own_account in line and now - time_of(line) < _RECENT)
    if refusal := refusal_in(map(message_of, recent)):
        yield f"{pod.ref.name} logs that {refusal}"
