"""Hands the terminal to the user's editor."""

import asyncio
import os
import shlex
from contextlib import suppress
from pathlib import Path

from textual.app import SuspendNotSupported

from kdtui.model.errors import InputError
from kdtui.ui.widgets.terminal import Terminal

_ENDING_SECONDS = 2
_TAKE_A_LINE = ("vi", "vim", "nvim", "nano", "emacs", "micro", "kak")


async def run_editor(terminal: Terminal, path: Path, line: int) -> None:
    setting = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        program, *flags = shlex.split(setting)
        if Path(program).name in _TAKE_A_LINE:
            flags.append(f"+{line}")
        path.parent.mkdir(parents=True, exist_ok=True)
        with terminal.lend():
            await _run(program, *flags, str(path))
    except (OSError, ValueError, SuspendNotSupported) as error:
        why = getattr(error, "strerror", error)
        raise InputError(f'Cannot run the editor "{setting}": {why}. Set $EDITOR.') from None


async def _run(*command: str) -> None:
    editor = await asyncio.create_subprocess_exec(*command)
    try:
        await editor.wait()
    except asyncio.CancelledError:
        # Asked to end, editors keep what was unsaved in a file for recovery, and put the terminal back.
        with suppress(ProcessLookupError, TimeoutError):
            editor.terminate()
            async with asyncio.timeout(_ENDING_SECONDS):
                await editor.wait()
        raise
