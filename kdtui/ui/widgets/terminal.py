"""The terminal itself: lending it to another program, and ending when it says so or is gone."""

import asyncio
import os
import shlex
import signal
import termios
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct
from textual.app import App, SuspendNotSupported

from kdtui.model.errors import InputError
from kdtui.model.masking.text import masked_text
from kdtui.model.text import printable

_HUNG_UP = 128 + signal.SIGHUP
_EXIT_CODES = {signal.SIGTERM: 0, signal.SIGHUP: _HUNG_UP, signal.SIGQUIT: 128 + signal.SIGQUIT}
_CHECK_SECONDS = 1
_LONGEST_NOTIFICATION = 500
_EDITOR_ENDING_SECONDS = 2
_EDITORS_THAT_TAKE_A_LINE = ("vi", "vim", "nvim", "nano", "emacs", "micro", "kak")

SetAside = Callable[[], AbstractContextManager[object]]


class _Loan(Struct, frozen=True, eq=False):
    borrower: asyncio.Task[Any] | None
    set_aside: SetAside


class Terminal:
    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._loans: list[_Loan] = []
        self._returned = asyncio.Event()
        self._exit_code: int | None = None  # Of a signal that came while the terminal was lent.
        self._suspension = ExitStack()

    async def free(self) -> None:
        """Waits until nobody has it on loan."""
        while self._loans:
            self._returned.clear()
            await self._returned.wait()

    @contextmanager
    def lend(self, set_aside: SetAside = nullcontext) -> Iterator[None]:
        """For an editor, a login or a shell. The event loop, and so the watches, go on.

        A login may need it meanwhile, and has it within the `set_aside` of the borrower before.
        """
        if not self._loans:
            with ExitStack() as suspension:
                # Without the batch, repaints would fill the stopped writer's queue and hang the app.
                suspension.enter_context(self._app.batch_update())
                suspension.enter_context(self._app.suspend())
                # A program that is ended may leave its own settings, which Textual would take for the shell's.
                suspension.callback(termios.tcsetattr, 0, termios.TCSANOW, termios.tcgetattr(0))
                self._suspension = suspension.pop_all()
        earlier_set_aside = self._loans[-1].set_aside if self._loans else nullcontext
        loan = _Loan(asyncio.current_task(), set_aside)
        self._loans.append(loan)
        try:
            with earlier_set_aside():
                yield
        finally:
            self._loans.remove(loan)
            self._returned.set()
            if not self._loans:
                self._suspension.close()  # An exception passed to `suspend` would skip the terminal's restoration.
                if self._exit_code is not None:
                    self._app.exit(return_code=self._exit_code)

    async def edit(self, path: Path, line: int) -> None:
        """Lends the terminal to the user's editor. Raises `InputError` if that cannot be run."""
        setting = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        try:
            program, *flags = shlex.split(setting)
            if Path(program).name in _EDITORS_THAT_TAKE_A_LINE:
                flags.append(f"+{line}")
            path.parent.mkdir(parents=True, exist_ok=True)
            with self.lend():
                await _run_editor(program, *flags, str(path))
        except (OSError, ValueError, SuspendNotSupported) as error:
            why = getattr(error, "strerror", error)
            raise InputError(f'Cannot run the editor "{setting}": {why}. Set $EDITOR.') from None

    def notify(self, text: str, *, rings: bool) -> None:
        """By OSC 9, for which Textual has no public call. A terminal that lacks it ignores it."""
        if driver := self._app._driver:
            driver.write(f"\x1b]9;{printable(masked_text(text))[:_LONGEST_NOTIFICATION]}\x1b\\")
            if rings:
                driver.write("\a")

    def end_with_it(self) -> None:
        """A signal ends the app in order, or the terminal would be left in its alternate screen."""
        for number, code in _EXIT_CODES.items():
            asyncio.get_running_loop().add_signal_handler(number, self._end, code)
        threading.Thread(target=_exit_once_hung_up, daemon=True).start()

    def _end(self, code: int) -> None:
        """Only once the terminal is back, because taking it back enters the alternate screen."""
        self._exit_code = code
        for borrower in filter(None, (loan.borrower for loan in self._loans)):
            borrower.cancel()
        if not self._loans:
            self._app.exit(return_code=code)


async def _run_editor(*command: str) -> None:
    editor = await asyncio.create_subprocess_exec(*command)
    try:
        await editor.wait()
    except asyncio.CancelledError:
        # Asked to end, editors keep what was unsaved in a file for recovery, and put the terminal back.
        with suppress(ProcessLookupError, TimeoutError):
            editor.terminate()
            async with asyncio.timeout(_EDITOR_ENDING_SECONDS):
                await editor.wait()
        raise


def _exit_once_hung_up() -> None:
    """No SIGHUP need come. Textual then blocks the loop on its output, hence the thread."""
    while os.isatty(1):
        time.sleep(_CHECK_SECONDS)
    os._exit(_HUNG_UP)  # There is nothing left to restore.
