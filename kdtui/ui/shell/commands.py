"""What the key for a shell does: it finds the pod, and offers a debug container if that has no shell."""

from collections.abc import Sequence
from typing import Any

from textual.app import App

from kdtui.discovery.operations.shells import Opening
from kdtui.model.operations.debugging import Debugger
from kdtui.model.operations.shells import Site, Workload, best_pod, pods_by_workload
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.session.session import Session
from kdtui.ui.acting.confirmation import Confirmation, Question
from kdtui.ui.widgets.keys import Keymap
from kdtui.ui.widgets.picker import Picker
from kdtui.ui.widgets.terminal import Terminal
from kdtui.ui.widgets.toasts import tell

_IMAGES = ("busybox:1.37", "alpine:3", "ubuntu:24.04")
_MOST_OFFERED = 500


class ShellCommands:
    def __init__(self, app: App[Any], session: Session, keymap: Keymap, terminal: Terminal) -> None:
        self._app = app
        self._workspace = session.workspace
        self._shells = session.engine.shells
        self._keymap = keymap
        self._terminal = terminal
        self._last_image = _IMAGES[0]

    def open_under(self, status: SpecStatus, node: TreeNode, container: str) -> None:
        """Opens a shell in the best pod at or below `node`. An empty `container` means the default one."""
        self._open_best(status.context, list(node.walk()), container)

    def open_among(self, statuses: Sequence[SpecStatus]) -> None:
        pods = pods_by_workload(statuses)
        readonly = [self._workspace.why_readonly(context) for context in {workload.context for workload in pods}]

        def open_in(workload: Workload) -> None:
            self._open_best(workload.context, pods[workload])

        if not pods:
            tell(self._app, "No pod is running here.")
        elif all(readonly):  # Only to spare the user a choice that would then be refused.
            tell(self._app, readonly[0], bad=True)
        elif len(pods) == 1:
            open_in(*pods)
        else:
            offered = list(pods)[:_MOST_OFFERED]
            picker = Picker("Shell in which?", _labels(offered), lambda key: open_in(offered[int(key[1:])]))
            self._app.push_screen(picker)

    def _open_best(self, context: str, nodes: Sequence[TreeNode], container: str = "") -> None:
        pod = best_pod(nodes)
        if pod is None:
            tell(self._app, "No pod is running here.")
            return
        self._run(f"Opening a shell in {pod}…", self._shells.open(Site(context, pod, container)))

    def _run(self, doing: str, opening: Opening) -> None:
        from kdtui.ui.shell.screen import ShellScreen  # It would slow every launch.

        self._app.push_screen(ShellScreen(doing, opening, self._terminal, self._offer_debugger))

    def _offer_debugger(self, target: Site) -> None:
        def chosen(image: str) -> None:
            self._last_image = image
            self._app.push_screen(Confirmation(self._keymap, lambda: self._question(target, image)))

        title = f"{target.container} has no shell. Debug it with which image?"
        images = {image: image for image in (self._last_image, *_IMAGES)}
        self._app.push_screen(Picker(title, images, chosen, free="Image"))

    async def _question(self, target: Site, image: str) -> Question:
        debugger = await self._shells.propose_debugger(target, image)
        return Question(
            verb="Debug",
            context=target.context,
            ref=target.pod,
            effect=f"It {debugger.effect}",
            warnings=debugger.warnings,
            confirmed=lambda: self._debug(debugger),
        )

    async def _debug(self, debugger: Debugger) -> None:
        self._run(f"Waiting for {debugger.name} to pull {debugger.image} and start…", self._shells.debug(debugger))


def _labels(workloads: Sequence[Workload]) -> dict[str, str]:
    has_several_places = len({(workload.context, workload.ref.namespace) for workload in workloads}) > 1
    labels = {}
    for index, workload in enumerate(workloads):
        place = f"  {workload.context} · {workload.ref.namespace}" if has_several_places else ""
        labels[f"#{index}"] = f"{workload.ref}{place}"
    return labels
