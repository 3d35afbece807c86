"""The pane of running port-forwards, and the picker that starts and stops them."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from msgspec.structs import replace
from rich.text import Text
from textual.app import App

from kdtui.discovery.engine import Engine
from kdtui.model.errors import InputError
from kdtui.model.forward import Forward, ForwardStatus, is_loopback
from kdtui.model.health.wording import short_name
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Place
from kdtui.model.routing import offered_ports
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.session.whereabouts import left_behind, place_name
from kdtui.ui.tree.rows import TreeRow
from kdtui.ui.widgets.canvas import Canvas, Painted
from kdtui.ui.widgets.picker import Picker
from kdtui.ui.widgets.text import joined, paragraph, plain
from kdtui.ui.widgets.toasts import tell

_PLACE_ROWS = 4  # A cloud's name for a context is long, and tells its clusters apart only at its end.
_FIRST_UNPRIVILEGED = 1024
_PRIVILEGED_SHIFT = 8000  # So that 80 is offered on 8080.


class ForwardsPane(Canvas, can_focus=False):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__("Forwards")
        self._statuses: Sequence[ForwardStatus] = ()
        self._left_behind: Collection[ForwardStatus] = ()
        self._first = 0

    def show(self, statuses: Sequence[ForwardStatus], left_behind: Collection[ForwardStatus]) -> None:
        known_errors = {(status.forward, status.error) for status in self._statuses}
        for status in statuses:
            if status.error and (status.forward, status.error) not in known_errors:
                tell(self, f"{status.spec} {status.forward}: {status.error}", bad=True)
        self._statuses = statuses
        self._left_behind = left_behind
        self.display = bool(statuses)
        height = len(self._lines()) + self.styles.gutter.height
        if statuses and height != self.outer_size.height:
            self.styles.height = height
        self.repaint()

    def paint(self) -> Sequence[Painted]:
        lines = self._lines()
        self._first = max(0, min(self._first, len(lines) - self.size.height))
        # In a narrow pane, the rows have no room for their own counts.
        total = sum(status.connections for status in self._statuses)
        self.caption("Forwards", f"×{total}" if total else "")
        return lines[self._first : self._first + self.size.height]

    def scroll_rows(self, steps: int) -> None:
        self._first += steps
        self.repaint()

    move = scroll_rows

    def _lines(self) -> list[Painted]:
        return [(line, "") for status in self._statuses for line in self._lines_of(status)]

    def _lines_of(self, status: ForwardStatus) -> list[Text]:
        exposed = next((address for address in status.addresses if not is_loopback(address)), "")
        local = plain(f"{exposed}:{status.port or status.forward.local}", "progressing" if exposed else "accent")
        target = plain(short_name(status.pod)) if status.pod else plain(f"{status.spec}, no pod", "muted")
        line = joined(local, plain("→", "muted"), target, gap=" ")
        counted = joined(line, plain(f"×{status.connections}" if status.connections else "", "muted"), gap=" ")
        lines = [counted if counted.cell_len <= self.size.width else line]
        if status in self._left_behind:
            where = plain(f"in {place_name(status.place)}", "progressing")
            lines += paragraph(plain("  "), where, self.size.width, _PLACE_ROWS)
        if status.error:
            lines.append(plain(f"  {status.error}", "failing"))
        return lines


def pick_forward(app: App[Any], engine: Engine, statuses: Sequence[SpecStatus], row: TreeRow | None) -> None:
    """Offers the ports under the tree's cursor, or else those of the specs in view."""
    stops = _stops(engine, statuses)
    running = engine.forwards.statuses
    starts = {
        _start_label(status, offer): (status, offer)
        for status in statuses
        for offer in _new_offers(status, _node_meant(status, row), running)
    }

    def chosen(label: str) -> None:
        if label in stops:
            engine.forwards.stop(stops[label])
            return
        status, forward = starts.get(label) or (statuses[0], _typed(label, _node_meant(statuses[0], row)))
        engine.forwards.start(status.spec, _place_of(status), forward)

    labels = {label: label for label in (*stops, *starts)}
    if len(statuses) == 1 and (labels or statuses[0].pods):
        app.push_screen(Picker("Forward · or type LOCAL:REMOTE", labels, chosen, free="Start"))
    elif labels:
        app.push_screen(Picker("Forward", labels, chosen))
    elif len(statuses) == 1:
        tell(app, f"{statuses[0].name} has no pod to forward to.")
    else:
        tell(app, "No pod here declares a port. Select a spec, and type one.")


def _place_of(status: SpecStatus) -> Place:
    return Place(status.context, status.namespace)


def _stops(engine: Engine, statuses: Sequence[SpecStatus]) -> dict[str, ForwardStatus]:
    """The forwards to offer to stop, by label. One that was left behind has no spec, so it is offered everywhere."""
    elsewhere = left_behind(engine)
    in_view = {status.name for status in statuses}
    stops = {}
    for running in engine.forwards.statuses:
        if running in elsewhere or running.spec in in_view:
            where = f" in {place_name(running.place)}" if running in elsewhere else ""
            ports = f":{running.port or running.forward.local} → {running.pod or running.forward.remote}"
            stops[f"Stop {running.spec} {ports}{where}  {running.error}".strip()] = running
    return stops


def _start_label(status: SpecStatus, offer: Forward) -> str:
    start = f":{offer.local}" if offer.local else "a free port"
    return f"Start {start} → {offer.via or status.name} port {offer.remote}"


def _new_offers(status: SpecStatus, node: TreeNode | None, running: Sequence[ForwardStatus]) -> Iterator[Forward]:
    own = (other for other in running if other.spec == status.name and other.place == _place_of(status))
    reached = {(other.forward.remote, other.forward.via) for other in own}
    taken_ports = {other.port for other in running}
    for offer in _offers(status, node):
        if (offer.remote, offer.via) not in reached:
            yield replace(offer, local=0) if offer.local in taken_ports else offer


def _offers(status: SpecStatus, node: TreeNode | None) -> Iterator[Forward]:
    yield from status.spec.forwards
    for target in [node] if node else status.roots:
        is_the_whole_spec = len(status.roots) == 1 and target is status.roots[0] and not status.only
        for port in offered_ports(target):
            number = port.container_port
            local = number + _PRIVILEGED_SHIFT if number < _FIRST_UNPRIVILEGED else number
            yield Forward(local=local, remote=port.name or number, via="" if is_the_whole_spec else str(target.ref))


def _node_meant(status: SpecStatus, row: TreeRow | None) -> TreeNode | None:
    """A Deployment's pod will be replaced under another name, so its root stands for it."""
    if not (row and row.node):
        return status.roots[0] if status.only else None
    owners = row.node.entry.metadata.owner_references
    if row.node.pod and not any(owner.is_a(kinds.REPLICA_SET) for owner in owners):
        return row.node
    return next((root for root in status.roots if root.ref.uid == row.key[1]), None)


def _typed(text: str, node: TreeNode | None) -> Forward:
    forward = Forward.parse(text)
    if forward.is_exposed:
        raise InputError("To listen beyond this machine, start kdtui with --address.")
    return replace(forward, via=str(node.ref) if node else "")
