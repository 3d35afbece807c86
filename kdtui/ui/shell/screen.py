"""Covers the dashboard from the key until the shell has ended, so that keys meant for the shell reach nothing else."""

import asyncio
from collections.abc import Callable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen
from textual.widgets import Static
from textual.worker import Worker

from kdtui.discovery.operations.shells import Opening, OpenShell
from kdtui.discovery.runtime import contained
from kdtui.model.errors import KdtuiError
from kdtui.model.operations.shells import NoShell, Site
from kdtui.model.text import printable
from kdtui.ui.shell.raw_terminal import RawTerminal
from kdtui.ui.widgets.terminal import Terminal
from kdtui.ui.widgets.text import plain
from kdtui.ui.widgets.toasts import tell

_WAYS_BACK = frozenset(b"\r\n\x03\x04")  # Enter, ctrl+c and ctrl+d.


async def relay(terminal: Terminal, shell: OpenShell) -> None:
    """Joins the terminal to a shell until that ends, and leaves it fit for the dashboard."""
    raw = RawTerminal()
    await terminal.free()
    with terminal.lend(set_aside=raw.set_aside):
        async with raw.taken():
            await _say(raw, f"kdtui: {shell.site}")
            try:
                await _copy(raw, shell)
            finally:
                await raw.reset_modes()
            await raw.discard_keys()
            if shell.interruption:
                await _hold(raw, shell.interruption)


async def _copy(raw: RawTerminal, shell: OpenShell) -> None:
    """Each direction has its own task, so ctrl+c gets through a flood, and output through a paste."""
    senders = [asyncio.create_task(_send_sizes(raw, shell)), asyncio.create_task(_send_keys(raw, shell))]
    try:
        async for output in shell.output():
            await raw.write(output)
    finally:
        for sender in senders:
            sender.cancel()
        await asyncio.wait(senders)
    for sender in senders:
        if not sender.cancelled():
            sender.result()


async def _send_keys(raw: RawTerminal, shell: OpenShell) -> None:
    while keys := await raw.read():
        await shell.send(keys)


async def _send_sizes(raw: RawTerminal, shell: OpenShell) -> None:
    async for size in raw.sizes():
        await shell.resize(size.columns, size.lines)


async def _hold(raw: RawTerminal, why: str) -> None:
    """The user may be in the middle of a command, whose other letters would be keys of the dashboard."""
    await _say(raw, f"kdtui: {why} Press enter to go back.")
    while keys := await raw.read():
        if _WAYS_BACK.intersection(keys):
            break
    await raw.discard_keys()


async def _say(raw: RawTerminal, line: str) -> None:
    await raw.write(f"\r\n\x1b[1m{printable(line)}\x1b[0m\r\n".encode())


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
