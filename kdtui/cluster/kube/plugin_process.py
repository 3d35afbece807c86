"""A running exec plugin. asyncio's own `Process` also waits for its pipes, which a browser that it starts may keep."""

import asyncio
from contextlib import suppress
from typing import cast

_STDOUT = 1
_STDERR = 2
_LARGEST_OUTPUT = 2**20
_KEPT_STDERR = 1000
_LAST_BYTES_SECONDS = 0.5  # What a plugin wrote before it exited may still be in the pipe.


class PluginProcess(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.output = b""
        self._stderr = b""
        loop = asyncio.get_running_loop()
        self._exited: asyncio.Future[None] = loop.create_future()
        self._output_ended: asyncio.Future[None] = loop.create_future()
        self._pipes_ended: asyncio.Future[None] = loop.create_future()

    @property
    def is_gone(self) -> bool:
        """It has exited, and nothing holds its pipes."""
        return self._pipes_ended.done()

    @property
    def said(self) -> str:
        """The end of its stderr."""
        return self._stderr.decode(errors="replace").strip()

    async def exit_code(self) -> int:
        """Once it has exited, and its answer or its complaint has been read."""
        await asyncio.wait([self._exited])
        code = self._transport.get_returncode() or 0
        await asyncio.wait([self._pipes_ended if code else self._output_ended], timeout=_LAST_BYTES_SECONDS)
        return code

    def kill(self) -> None:
        """If it still runs. What it has started is left alone."""
        with suppress(ProcessLookupError):
            self._transport.kill()

    def close(self) -> None:
        self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == _STDERR:
            self._stderr = (self._stderr + data)[-_KEPT_STDERR:]
        elif len(self.output) < _LARGEST_OUTPUT:
            self.output += data

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == _STDOUT:
            self._output_ended.set_result(None)

    def process_exited(self) -> None:
        self._exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._pipes_ended.set_result(None)
        self._transport.close()
