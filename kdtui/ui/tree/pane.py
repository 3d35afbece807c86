"""The pane of owner trees, down to pods and their containers."""

import shlex
from collections.abc import Sequence
from itertools import chain

from msgspec import Struct
from rich.text import Text

from kdtui.model.events import Scope
from kdtui.model.health import Health
from kdtui.model.pod import Container
from kdtui.model.spec import ALL_NAMESPACES
from kdtui.model.text import printable
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.model.wording import nothing_found
from kdtui.ui.host import host_of, tell
from kdtui.ui.tree.details import details_viewer, yaml_viewer
from kdtui.ui.tree.previous_run import containers_of, show_previous_run
from kdtui.ui.tree.rows import Key, RowPainter, TreeRow, flatten, name_width
from kdtui.ui.widgets.keys import bindings
from kdtui.ui.widgets.row_list import RowList


class _Flat(Struct, frozen=True):
    status: SpecStatus
    rows: list[TreeRow]
    name_width: int


class TreePane(RowList[TreeRow]):
    BINDINGS = bindings("tree")
    PLACE = "tree"

    def __init__(self, title: str = "Pods") -> None:
        super().__init__(title)
        self._statuses: Sequence[SpecStatus] = ()
        self._toggled: set[Key] = set()
        self._flat: dict[int, _Flat] = {}  # By the status's identity.
        self._prepared: dict[int, _Flat] = {}  # A key may need the older ones before these are shown.
        self._names = 0
        self._namespaces = False

    @property
    def scope(self) -> Scope | None:
        return self.current.scope if self.current and self.engaged else None

    def prepare(self, status: SpecStatus) -> bool:
        """Flatten a spec's trees ahead of `show`. False if that was done already."""
        if id(status) in self._flat or id(status) in self._prepared:
            return False
        rows = flatten(status, self._toggled, self._wanted if self.text_filter or self.only_unhealthy else None)
        self._prepared[id(status)] = _Flat(status, rows, name_width(rows))
        return True

    def show(self, statuses: Sequence[SpecStatus], keep: Sequence[SpecStatus] = ()) -> None:
        """The rows of the specs in `keep` are remembered while they are out of view."""
        for status in statuses:
            self.prepare(status)
        found = ((key, self._flat.get(key) or self._prepared.pop(key, None)) for key in {*map(id, [*statuses, *keep])})
        self._statuses, self._flat = statuses, {key: flat for key, flat in found if flat}
        shown = [self._flat[id(status)] for status in statuses]
        self._names = max((flat.name_width for flat in shown), default=0)
        places = [namespace for namespaces in host_of(self).engine.places.values() for namespace in namespaces]
        self._namespaces = len({*places}) > 1 or ALL_NAMESPACES in places
        self.set_rows(list(chain.from_iterable(flat.rows for flat in shown)))

    def rebuild(self) -> None:
        self._flat, self._prepared = {}, {}
        self.show(self._statuses)

    def lines_of(self, row: TreeRow) -> list[Text]:
        if row.node:
            return RowPainter(self.size.width, self._names, host_of(self).engine.clock(), self._namespaces).lines(row)
        message, code = nothing_found(row.status) or ("", 0)
        return [line for line, _ in self.wrapped(f"{row.status.name}: {message}", "failing" if code else "muted")]

    def activate(self) -> None:
        self.action_details()

    def action_details(self) -> None:
        if (row := self.current) and row.node:
            self.app.push_screen(details_viewer(host_of(self).engine, row.status, row.node))

    def action_yaml(self) -> None:
        if (row := self.current) and row.node:
            self.app.push_screen(yaml_viewer(host_of(self).engine, row.status.context, row.node.ref))

    def action_previous_run(self) -> None:
        if self.engaged and (row := self.current):
            show_previous_run(self, [(row.status.context, *pair) for pair in self._containers()])
        else:
            show_previous_run(self, containers_of(self._statuses))

    def action_copy_name(self) -> None:
        if (row := self.current) and row.node:
            self._copy(row.container.name if row.container else row.node.ref.name)

    def action_copy_exec(self) -> None:
        running = [pair for pair in self._containers() if pair[1].status.state.running]
        if not running:
            tell(self, "No container is running here.")
        elif row := self.current:
            pod, container = min(running, key=lambda pair: pair[1].role != "regular")
            where = ["--context", row.status.context, "-n", pod.ref.namespace]
            self._copy(shlex.join(["kubectl", *where, "exec", "-it", pod.ref.name, "-c", container.name, "--", "sh"]))

    def action_fold(self) -> None:
        if (row := self.current) and row.node and not row.container:
            self.engaged = True
            self._toggled ^= {row.key}
            self.rebuild()
            self.go_to(self.index)

    def action_expand(self) -> None:
        if self._is_open():
            self.move(1)
        else:
            self.action_fold()

    def action_collapse(self) -> None:
        if self._is_open():
            self.action_fold()
        else:
            self.action_owner()

    def action_owner(self) -> None:
        if row := self.current:
            self.go_to(next((index for index, it in enumerate(self.rows) if it.key == row.key[:-1]), self.index))

    def _is_open(self) -> bool:
        return any(row.key[:-1] == self.rows[self.index].key for row in self.rows[self.index + 1 : self.index + 2])

    def _wanted(self, node: TreeNode) -> bool:
        words = f"{node.ref} {node.columns.status if node.columns else ''}"
        return self.text_filter.passes(words) and not (self.only_unhealthy and node.verdict.health is Health.HEALTHY)

    def _containers(self) -> list[tuple[TreeNode, Container]]:
        """Those at or under the cursor."""
        if not ((row := self.current) and row.node):
            return []
        if row.container:
            return [(row.node, row.container)]
        return [(it, each) for it in row.node.walk() if it.pod and not it.entry.deleted for each in it.pod.containers]

    def _copy(self, text: str) -> None:
        self.app.copy_to_clipboard(printable(text))
        tell(self, f"Copied: {text}")
