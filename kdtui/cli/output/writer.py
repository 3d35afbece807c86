"""Output for commands that go on for ever. A full pipe must hold up neither the watches nor ctrl+c."""

import asyncio
import sys
import threading
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, NoReturn, TextIO

from msgspec import Struct

from kdtui.cli.output.streams import as_json, as_notice, write_raw  # noqa: TID251
from kdtui.model.errors import KdtuiError
from kdtui.model.masking.text import masked_text
from kdtui.model.text import counted

MOST_WAITING_LINES = 50_000


class _Job(Struct, frozen=True):
    stream: TextIO
    data: bytes
    loop: asyncio.AbstractEventLoop
    written: asyncio.Event | None  # None for a line that nobody waits for.


class Writer:
    """Writes in order, in a thread."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[_Job] = SimpleQueue()
        self._waiting_lines = 0
        self._dropped_lines = 0
        self._failure: Exception | None = None
        self._has_failed = asyncio.Event()
        # A daemon, or ctrl+c would wait for whoever has stopped reading the pipe.
        threading.Thread(target=self._work, daemon=True).start()

    async def write_log(self, stream: TextIO, data: bytes) -> None:
        """Unmasked. Returns once it is written, so a slow reader holds the caller back and loses nothing."""
        written = asyncio.Event()
        self._jobs.put(_Job(stream, data, asyncio.get_running_loop(), written))
        await written.wait()

    async def flush(self) -> None:
        await self.write_log(sys.stdout, b"")

    def show(self, line: str) -> None:
        self._offer(sys.stdout, f"{masked_text(line)}\n".encode())

    def show_json(self, document: object) -> None:
        self._offer(sys.stdout, as_json(document) + b"\n")

    def notice(self, message: str) -> None:
        self._offer(sys.stderr, as_notice(message))

    async def run(self, command: Awaitable[int]) -> int:
        """Gives the command's exit code once its output is written. A failure to write ends it, and is raised."""
        return await run_beside(self._flushed(command), self._raise_failure())

    def _offer(self, stream: TextIO, line: bytes) -> None:
        """For a caller that cannot wait. Past a limit, lines are dropped until the reader has caught up."""
        if self._dropped_lines or self._waiting_lines >= MOST_WAITING_LINES:
            self._dropped_lines += 1
            return
        self._waiting_lines += 1
        self._jobs.put(_Job(stream, line, asyncio.get_running_loop(), None))

    async def _flushed(self, command: Awaitable[int]) -> int:
        try:
            code = await command
        except KdtuiError:
            await self.flush()
            raise
        await self.flush()
        return code

    async def _raise_failure(self) -> NoReturn:
        await self._has_failed.wait()
        assert self._failure
        raise self._failure

    def _line_written(self) -> None:
        self._waiting_lines -= 1
        if self._dropped_lines and not self._waiting_lines:
            dropped = self._dropped_lines
            self._dropped_lines = 0
            self.notice(f"gap: {counted(dropped, 'line')} left out here, because the output was not being read.")

    def _work(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            while True:
                job = self._jobs.get()
                try:
                    write_raw(job.stream, job.data)
                except (BrokenPipeError, KdtuiError) as error:
                    self._failure = error
                    job.loop.call_soon_threadsafe(self._has_failed.set)
                    return
                job.loop.call_soon_threadsafe(job.written.set if job.written else self._line_written)


async def run_beside(command: Coroutine[Any, Any, int], background: Coroutine[Any, Any, NoReturn]) -> int:
    """Gives the command's exit code. If the background task fails first, its error ends the command and is raised."""
    tasks = [asyncio.create_task(command), asyncio.create_task(background)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def until_interrupted() -> int:
    while True:
        await asyncio.Event().wait()
