"""Covers the dashboard from the key until the shell has ended, so that keys meant for the shell reach nothing else."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen
from textual.widgets import Static
from textual.worker import Worker

from kdtui.discovery.boundary import contained
from kdtui.discovery.operations.shells import Opening
from kdtui.model.errors import KdtuiError
from kdtui.model.operations.shells import NoShell, Site
from kdtui.ui.shell.relay import relay
from kdtui.ui.widgets.styles import plain
from kdtui.ui.widgets.terminal import Terminal
from kdtui.ui.widgets.toasts import tell


class ShellScreen(ModalScreen[None]):
    BINDINGS = [Binding("escape", "leave", priority=True)]

    def __init__(self, doing: str, opening: Opening, terminal: Terminal, has_no_shell: Callable[[Site], None]) -> None:
        super().__init__()
        self._opening = opening
        self._terminal = terminal
        self._has_no_shell = has_no_shell
        self._box = Static(plain(doing))
        self._box.border_subtitle = "esc leaves"
        self._worker: Worker[None] | None = None

    def compose(self) -> ComposeResult:
        yield self._box

    def on_mount(self) -> None:
        self._worker = self.app.run_worker(self._run_shell)  # It outlives this screen, to close the connection.

    def action_leave(self) -> None:
        if self._worker:
            self._worker.cancel()
        self._close()

    async def _run_shell(self) -> None:
        try:
            with contained("running a shell"):
                async with self._opening as shell:
                    await relay(self._terminal, shell)
                    self._close()
        except NoShell as error:
            self._close()
            self._has_no_shell(error.site)
        except KdtuiError as error:
            tell(self, str(error), bad=True)
            self._close()

    def _close(self) -> None:
        if self.is_active:
            self.app.pop_screen()
