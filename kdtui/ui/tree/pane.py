"""The pane of owner trees, down to pods and their containers."""

import shlex
from collections.abc import Callable

from kdtui.model.events import Scope
from kdtui.model.text import printable
from kdtui.model.time import Clock
from kdtui.ui.shell.commands import ShellCommands
from kdtui.ui.tree.containers import containers_of_row, containers_of_specs, first_running
from kdtui.ui.tree.object_viewers import ObjectViewers
from kdtui.ui.tree.tree_list import TreeList
from kdtui.ui.widgets.keys import bindings
from kdtui.ui.widgets.toasts import tell


class TreePane(TreeList):
    BINDINGS = bindings("tree")
    PLACE = "tree"

    def __init__(
        self,
        clock: Clock,
        viewers: ObjectViewers,
        shells: ShellCommands,
        kubectl_for: Callable[[str], list[str]],
        moved: Callable[[], None],
    ) -> None:
        """`kubectl_for` gives the first words of a kubectl command for a context."""
        super().__init__("Pods", clock, moved)
        self._viewers = viewers
        self._shells = shells
        self._kubectl_for = kubectl_for

    @property
    def scope(self) -> Scope | None:
        return self.current.scope if self.current and self.engaged else None

    def heading(self) -> str:
        return "Unhealthy pods" if self.only_unhealthy else "Pods"

    def activate(self) -> None:
        self.action_details()

    def action_details(self) -> None:
        if (row := self.current) and row.related:
            self._viewers.neighbour(row.status, row.related)
        elif row and row.node:
            self._viewers.details(row.status, row.node)

    def action_why(self) -> None:
        if (row := self.current) and row.node and self.engaged:
            self._viewers.why(str(row.node.ref), [row.status], row.node.ref)
        else:
            self._viewers.why(self.statuses[0].name if len(self.statuses) == 1 else "All", self.statuses)

    def action_yaml(self) -> None:
        if (row := self.current) and row.node:
            self._viewers.yaml(row.status.context, row.related.entry.ref if row.related else row.node.ref)

    def action_previous_run(self) -> None:
        candidates = containers_of_row(self.current) if self.engaged else containers_of_specs(self.statuses)
        self._viewers.previous_run(candidates)

    def action_shell(self) -> None:
        if (row := self.current) and row.node:
            self._shells.open_under(row.status, row.node, row.container.name if row.container else "")
        else:
            self._shells.open_among([row.status] if row else self.statuses)

    def action_copy_name(self) -> None:
        if (row := self.current) and row.node:
            ref = row.related.entry.ref if row.related else row.node.ref
            self._copy(row.container.name if row.container else ref.name)

    def action_copy_exec(self) -> None:
        chosen = first_running(containers_of_row(self.current))
        if chosen is None:
            tell(self, "No container is running here.")
            return
        pod = chosen.pod.ref
        arguments = ["-n", pod.namespace, "exec", "-it", pod.name, "-c", chosen.container.name, "--", "sh"]
        self._copy(shlex.join([*self._kubectl_for(chosen.context), *arguments]))

    def action_fold(self) -> None:
        if (row := self.current) and row.node and not (row.container or row.related):
            self.engaged = True
            self.toggle(row.key)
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
        if self.current:
            owner = self.current.key[:-1]
            self.go_to(next((index for index, row in enumerate(self.rows) if row.key == owner), self.index))

    def _is_open(self) -> bool:
        """The next row is a child of the cursor's."""
        has_next = self.index + 1 < len(self.rows)
        return has_next and self.rows[self.index + 1].key[:-1] == self.rows[self.index].key

    def _copy(self, text: str) -> None:
        self.app.copy_to_clipboard(printable(text))
        tell(self, f"Copied: {text}")
