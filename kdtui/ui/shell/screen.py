"""A running shell: the screen that covers the dashboard meanwhile, and the relay between terminal and container."""

import asyncio
import os
import select
import signal
import termios
import tty
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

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
from kdtui.ui.widgets.terminal import Terminal
from kdtui.ui.widgets.text import plain
from kdtui.ui.widgets.toasts import tell

_INPUT, _OUTPUT = 0, 1
_CHUNK = 16 * 1024
_QUIET_SECONDS = 0.25
_MOST_SECONDS_TO_DISCARD = 5
# What a full-screen program leaves behind when it is killed. A full reset would also wipe the user's scrollback.
_USUAL_MODES = (
    b"\x18"  # Ends a sequence that was cut short.
    b"\x1b[?2026l"  # Synchronised output.
    b"\x1b[<u\x1b[>4;0m"  # The two protocols for modified keys.
    b"\x1b[?1049h\x1b[?1049l"  # The alternate screen. Leaving it without entering would move the cursor.
    b"\x1b7\x1b[r\x1b8"  # The scrolling region, whose reset moves the cursor too.
    b"\x1b[?9l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1005l\x1b[?1006l\x1b[?1015l\x1b[?1016l"  # The mouse.
    b"\x1b[?1004l\x1b[?2004l\x1b[?2048l"  # Reports of focus, pastes and size.
    b"\x1b[?1l\x1b>"  # Cursor keys and keypad.
    b"\x1b[4l\x1b[?5l\x1b[?7h"  # Insertion, reverse video and wrapping.
    b"\x1b(B\x0f\x1b[0m"  # Character set and colours.
    b"\x1b[0 q\x1b[?25h"  # The cursor.
)
_WAYS_BACK = frozenset(b"\r\n\x03\x04")  # Enter, ctrl+c and ctrl+d.


class RawTerminal:
    """The user's terminal as plain bytes in both directions. Nothing here blocks the event loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._writer = ThreadPoolExecutor(1)  # A terminal may be slow to take output. One thread keeps the order.
        self._resized = asyncio.Event()
        self._is_ours = asyncio.Event()
        self._usual_settings: list[Any] | None = None  # None unless it is taken.

    @asynccontextmanager
    async def taken(self) -> AsyncIterator[None]:
        """Every key arrives as it is, so ctrl+c and ctrl+z send no signal here."""
        settings = termios.tcgetattr(_INPUT)
        self._usual_settings = settings
        self._make_raw()
        self._loop.add_signal_handler(signal.SIGWINCH, self._resized.set)
        try:
            yield
        finally:
            self._loop.remove_signal_handler(signal.SIGWINCH)
            self._usual_settings = None
            self._writer.shutdown(wait=False)
            with suppress(termios.error):  # It has hung up.
                termios.tcsetattr(_INPUT, termios.TCSANOW, settings)
                termios.tcflush(_INPUT, termios.TCIFLUSH)

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """For a login that asks meanwhile. Its password must not be read here, and sent to the container."""
        self._is_ours.clear()
        if self._usual_settings:
            termios.tcsetattr(_INPUT, termios.TCSANOW, self._usual_settings)
        try:
            yield
        finally:
            if self._usual_settings:
                self._make_raw()

    async def sizes(self) -> AsyncIterator[os.terminal_size]:
        """The terminal's present size, and then each new one."""
        while True:
            self._resized.clear()
            yield os.get_terminal_size(_OUTPUT)
            await self._resized.wait()

    async def read(self) -> bytes:
        """Empty once the terminal has hung up."""
        while True:
            await self._is_ours.wait()
            await self._readable()
            # A login may have come meanwhile, and taken the keys. The read would then block.
            if self._is_ours.is_set() and select.select([_INPUT], [], [], 0)[0]:
                return os.read(_INPUT, _CHUNK)

    async def write(self, data: bytes) -> None:
        """Waits until the terminal has taken it, so a flood is held back at its source."""
        await self._loop.run_in_executor(self._writer, _write_all, data)

    async def say(self, line: str) -> None:
        await self.write(f"\r\n\x1b[1m{printable(line)}\x1b[0m\r\n".encode())

    async def discard_keys(self) -> None:
        """Drops keys until none has come for a moment, since the rest of a paste is still on its way."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_MOST_SECONDS_TO_DISCARD), asyncio.timeout(_QUIET_SECONDS) as quiet:
                while await self.read():
                    quiet.reschedule(self._loop.time() + _QUIET_SECONDS)

    def _make_raw(self) -> None:
        tty.setraw(_INPUT, termios.TCSANOW)
        termios.tcflush(_INPUT, termios.TCIFLUSH)
        self._is_ours.set()

    async def _readable(self) -> None:
        readable = asyncio.Event()
        self._loop.add_reader(_INPUT, readable.set)
        try:
            await readable.wait()
        finally:
            self._loop.remove_reader(_INPUT)


def _write_all(data: bytes) -> None:
    while data:
        select.select([], [_OUTPUT], [])  # Another program may have left it non-blocking.
        with suppress(BlockingIOError):
            data = data[os.write(_OUTPUT, data) :]


async def relay(terminal: Terminal, shell: OpenShell) -> None:
    """Joins the terminal to a shell until that ends, and leaves it fit for the dashboard."""
    raw = RawTerminal()
    await terminal.free()
    with terminal.lend(set_aside=raw.set_aside):
        async with raw.taken():
            await raw.say(f"kdtui: {shell.site}")
            try:
                await _copy(raw, shell)
            finally:
                await raw.write(_USUAL_MODES)
            await raw.discard_keys()
            if shell.interruption:
                # The user may be in the middle of a command, whose other letters would be keys of the dashboard.
                await raw.say(f"kdtui: {shell.interruption} Press enter to go back.")
                while keys := await raw.read():
                    if _WAYS_BACK.intersection(keys):
                        break
                await raw.discard_keys()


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


class ShellScreen(ModalScreen[None]):
    """Covers the dashboard until the shell has ended, so that keys meant for the shell reach nothing else."""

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
