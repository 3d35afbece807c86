"""The pane of owner trees, down to pods and their containers."""

import shlex
from collections.abc import Callable

from kdtui.model.events import Scope
from kdtui.model.operations import targets
from kdtui.model.text import printable
from kdtui.session.session import Session
from kdtui.ui.shell.commands import ShellCommands
from kdtui.ui.tree.object_viewers import ObjectViewers, containers_of_row, containers_of_specs
from kdtui.ui.tree.rows import View
from kdtui.ui.tree.tree_list import TreeList
from kdtui.ui.widgets.keys import bindings
from kdtui.ui.widgets.toasts import tell


class TreePane(TreeList):
    BINDINGS = bindings("tree")
    PLACE = "tree"

    def __init__(
        self, session: Session, viewers: ObjectViewers, shells: ShellCommands, moved: Callable[[], None]
    ) -> None:
        super().__init__("Pods", session.engine.clock, session.engine.metrics.trends, moved)
        self._session = session
        self._viewers = viewers
        self._shells = shells

    @property
    def scope(self) -> Scope | None:
        return self.current.scope if self.current and self.engaged else None

    def heading(self) -> str:
        title = "Unhealthy pods" if self.only_unhealthy else "Pods"
        return f"{title} · full tree" if self.view is View.FULL else title

    def activate(self) -> None:
        self.action_details()

    def action_details(self) -> None:
        if (row := self.current) and row.related:
            self._viewers.details(row.status, row.related, is_neighbour=True)
        elif row and row.node:
            self._viewers.details(row.status, row.node)
        else:
            self.action_fold()

    def action_why(self) -> None:
        if (row := self.current) and row.node and self.engaged:
            self._viewers.why(str(row.node.ref), [row.status], row.node.ref)
        else:
            self._viewers.why(self.statuses[0].name if len(self.statuses) == 1 else "All", self.statuses)

    def action_errors(self) -> None:
        """A pod's row stands for its workload."""
        if (row := self.current) and row.node and self.engaged:
            [workload, *others] = targets.nearest(targets.WITH_REVISIONS, row.status.roots, row.node) or [row.node]
            chosen = row.node if others else workload
            self._viewers.errors(str(chosen.ref), [row.status], chosen.ref)
        else:
            self._viewers.errors(self.statuses[0].name if len(self.statuses) == 1 else "All", self.statuses)

    def action_yaml(self) -> None:
        if (row := self.current) and row.node:
            self._viewers.yaml(row.status.context, row.related.ref if row.related else row.node.ref)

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
            ref = row.related.ref if row.related else row.node.ref
            self._copy(row.container.name if row.container else ref.name)

    def action_copy_exec(self) -> None:
        running = [found for found in containers_of_row(self.current) if found.container.status.state.running]
        if not running:
            tell(self, "No container is running here.")
            return
        chosen = next((found for found in running if found.container.role == "regular"), running[0])
        pod = chosen.pod.ref
        arguments = ["-n", pod.namespace, "exec", "-it", pod.name, "-c", chosen.container.name, "--", "sh"]
        self._copy(shlex.join([*self._session.kubectl_command(chosen.context), *arguments]))

    def action_fold(self) -> None:
        row = self.current
        can_fold = row and (row.node or row.folded) and not (row.container or row.related)
        if row and can_fold and self.view is not View.TABLE:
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
        elif self.current and self.current.guide:
            self.action_owner()

    def action_owner(self) -> None:
        """Moves the cursor to the nearest owner that has a row."""
        if not (row := self.current):
            return
        if row.owner:
            self.unfold(row.key)
        places = {each.key: index for index, each in enumerate(self.rows)}
        above = (row.key[:length] for length in range(len(row.key) - 1, 0, -1))
        self.go_to(next((places[key] for key in above if key in places), self.index))

    def _is_open(self) -> bool:
        """Whether the cursor's row is unfolded, and has rows of its own below it."""
        row = self.current
        has_next = self.index + 1 < len(self.rows)
        if not (row and row.is_open and has_next):
            return False
        return bool(row.folded) or self.rows[self.index + 1].key[: len(row.key)] == row.key

    def _copy(self, text: str) -> None:
        self.app.copy_to_clipboard(printable(text))
        tell(self, f"Copied: {text}")
