"""The picker that starts and stops port-forwards."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from textual.widget import Widget

from kdtui.model import kinds
from kdtui.model.errors import InputError
from kdtui.model.forward import Forward, ForwardStatus
from kdtui.model.routing import offered_ports
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.ui.host import host_of, tell
from kdtui.ui.tree.rows import TreeRow
from kdtui.ui.widgets.picker import Picker

_UNPRIVILEGED = 8000  # Added to a privileged port, so that 80 is offered on 8080.


def pick_forward(asker: Widget, statuses: Sequence[SpecStatus], row: TreeRow | None) -> None:
    """Offers the ports under the tree's cursor, or else those of the specs in view."""
    engine, names = host_of(asker).engine, {status.name for status in statuses}
    stops = {_stop_label(it): (it.spec, it.forward) for it in engine.forwards if it.spec in names}
    starts = dict(pair for status in statuses for pair in _starts(status, _node(status, row), engine.forwards))

    def chosen(label: str) -> None:
        known = (stops | starts).get(label)
        name, forward = known or (statuses[0].name, _typed(label, _node(statuses[0], row)))
        engine.switch_forward(name, forward, on=label not in stops)

    labels = {label: label for label in (*stops, *starts)}
    if len(statuses) == 1 and (labels or statuses[0].pods):
        Picker("Forward · or type LOCAL:REMOTE", labels, free="Start").ask(asker, chosen)
    elif labels:
        Picker("Forward", labels).ask(asker, chosen)
    elif len(statuses) == 1:
        tell(asker, f"{statuses[0].name} has no pod to forward to.")
    else:
        tell(asker, "No pod here declares a port. Select a spec, and type one.")


def _stop_label(it: ForwardStatus) -> str:
    return f"Stop {it.spec} :{it.port or it.forward.local} → {it.pod or it.forward.remote}  {it.error}".strip()


def _starts(
    status: SpecStatus, node: TreeNode | None, running: Sequence[ForwardStatus]
) -> Iterator[tuple[str, tuple[str, Forward]]]:
    reached = {(it.forward.remote, it.forward.via) for it in running if it.spec == status.name}
    for forward in _offers(status, node):
        if (forward.remote, forward.via) not in reached:
            offer = replace(forward, local=0) if any(it.port == forward.local for it in running) else forward
            start = f":{offer.local}" if offer.local else "a free port"
            yield f"Start {start} → {offer.via or status.name} port {offer.remote}", (status.name, offer)


def _node(status: SpecStatus, row: TreeRow | None) -> TreeNode | None:
    """A Deployment's pod will be replaced under another name, so its root stands for it."""
    if not (row and row.node):
        return None
    if row.node.pod and not any(owner.is_a(kinds.REPLICA_SET) for owner in row.node.entry.metadata.owner_references):
        return row.node
    return next((root for root in status.roots if root.ref.uid == row.key[1]), None)


def _offers(status: SpecStatus, node: TreeNode | None) -> Iterator[Forward]:
    yield from status.spec.forwards
    for each in [node] if node else status.roots:
        via = str(each.ref) if len(status.roots) > 1 or each not in status.roots else ""
        for port in offered_ports(each):
            number = port.container_port
            yield Forward(
                local=number + _UNPRIVILEGED if number < 1024 else number, remote=port.name or number, via=via
            )


def _typed(text: str, node: TreeNode | None) -> Forward:
    if (forward := Forward.parse(text)).is_exposed:
        raise InputError("To listen beyond this machine, start kdtui with --address.")
    return replace(forward, via=str(node.ref) if node else "")
