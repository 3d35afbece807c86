"""Joins the terminal to a shell until that ends, and leaves it fit for the dashboard."""

import asyncio

from kdtui.discovery.operations.shells import OpenShell
from kdtui.model.text import printable
from kdtui.ui.shell.raw_terminal import RawTerminal
from kdtui.ui.widgets.terminal import Terminal

_WAYS_BACK = frozenset(b"\r\n\x03\x04")  # Enter, ctrl+c and ctrl+d.


async def relay(terminal: Terminal, shell: OpenShell) -> None:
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
