"""The running port-forwards, and the picker that starts and stops them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from textual.widget import Widget

from kdtui.model import kinds
from kdtui.model.errors import InputError
from kdtui.model.forward import Forward, ForwardStatus
from kdtui.model.routing import offered_ports
from kdtui.model.tree import Node, SpecStatus
from kdtui.model.wording import short_name
from kdtui.ui.canvas import Canvas, Painted
from kdtui.ui.host import host_of, reporting, tell
from kdtui.ui.look import joined, plain
from kdtui.ui.picker import Picker
from kdtui.ui.tree_rows import TreeRow

_UNPRIVILEGED = 8000  # Added to a privileged port, so that 80 is offered on 8080.


class ForwardsPane(Canvas, can_focus=False):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__("Forwards")
        self._statuses: Sequence[ForwardStatus] = ()
        self._first = 0

    def show(self, statuses: Sequence[ForwardStatus]) -> None:
        known = {(status.forward, status.error) for status in self._statuses}
        for status in (it for it in statuses if it.error and (it.forward, it.error) not in known):
            tell(self, f"{status.spec} {status.forward}: {status.error}", bad=True)
        self._statuses, self.display = statuses, bool(statuses)
        if (height := len(self._lines()) + self.styles.gutter.height) != self.outer_size.height and statuses:
            self.styles.height = height
        self.repaint()

    def paint(self) -> Sequence[Painted]:
        lines = self._lines()
        self._first = max(0, min(self._first, len(lines) - self.size.height))
        self.caption("Forwards")
        return lines[self._first : self._first + self.size.height]

    def scroll_rows(self, steps: int) -> None:
        self._first += steps
        self.repaint()

    move = scroll_rows

    def _lines(self) -> list[Painted]:
        lines = []
        for status in self._statuses:
            exposed = next((it for it in status.addresses if Forward(address=it).is_exposed), "")
            local = plain(f"{exposed}:{status.port or status.forward.local}", "progressing" if exposed else "accent")
            target = plain(short_name(status.pod)) if status.pod else plain(f"{status.spec}, no pod", "muted")
            where, count = (
                joined(local, plain("→", "muted"), target, gap=" "),
                plain(f"{status.connections} open", "muted"),
            )
            fits = where.cell_len + count.cell_len < self.size.width
            lines += [joined(where, count, gap=" ")] if fits else [where, joined(" ", count, gap=" ")]
            lines += [plain(f"  {status.error}", "failing")] * bool(status.error)
        return [(line, "") for line in lines]


def pick_forward(asker: Widget, statuses: Sequence[SpecStatus], row: TreeRow | None) -> None:
    """Offers the ports under the tree's cursor, or else those of the specs in view."""
    engine, names = host_of(asker).engine, {status.name for status in statuses}
    running = [it for it in engine.forwards if it.spec in names]
    moves = {
        f"Stop {it.spec} :{it.port or it.forward.local} → {it.pod or it.forward.remote}  {it.error}".strip(): (
            it.spec,
            it.forward,
            False,
        )
        for it in running
    }
    taken = {it.port for it in engine.forwards}
    for status in statuses:
        node = _forwarded_node(status, row)
        for forward in _offers(status, node):
            if not any(
                (it.spec, it.forward.remote, it.forward.via) == (status.name, forward.remote, forward.via)
                for it in running
            ):
                offer = replace(forward, local=0) if forward.local in taken else forward
                start = f":{offer.local}" if offer.local else "a free port"
                moves[f"Start {start} → {offer.via or status.name} port {offer.remote}"] = status.name, offer, True

    def chosen(value: str | None) -> None:
        with reporting(asker):
            if value:
                name, forward, on = moves.get(value) or (
                    statuses[0].name,
                    _typed(value, _forwarded_node(statuses[0], row)),
                    True,
                )
                engine.switch_forward(name, forward, on=on)

    if moves or len(statuses) == 1:
        free = "Start" * (len(statuses) == 1)
        asker.app.push_screen(
            Picker("Forward" + " · or type LOCAL:REMOTE" * bool(free), {it: it for it in moves}, free=free), chosen
        )
    else:
        tell(asker, "No pod here declares a port. Select a spec, and type one.")


def _forwarded_node(status: SpecStatus, row: TreeRow | None) -> Node | None:
    """A Deployment's pod will be replaced under another name, so its root stands for it."""
    if not (row and row.node):
        return None
    if row.node.pod and not any(owner.is_a(kinds.REPLICA_SET) for owner in row.node.entry.metadata.owner_references):
        return row.node
    return next((root for root in status.roots if root.ref.uid == row.key[1]), None)


def _offers(status: SpecStatus, node: Node | None) -> Iterator[Forward]:
    yield from status.spec.forwards
    for each in [node] if node else status.roots:
        via = str(each.ref) if len(status.roots) > 1 or each not in status.roots else ""
        for port in offered_ports(each):
            number = port.container_port
            yield Forward(local=number + _UNPRIVILEGED * (number < 1024), remote=port.name or number, via=via)


def _typed(text: str, node: Node | None) -> Forward:
    if (forward := Forward.parse(text)).is_exposed:
        raise InputError("To listen beyond this machine, start kdtui with --address.")
    return replace(forward, via=str(node.ref) if node else "")
