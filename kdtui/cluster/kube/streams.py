"""The open watches and followed logs of one context, and how logs are read in large chunks."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import contextmanager

import aiohttp

_LARGE_CHUNK = 2**16
_LONG_LOG = 2**20
_SECONDS = 0.03
_SECONDS_IN_A_LONG_LOG = 0.1


class Streams:
    def __init__(self) -> None:
        # A stream whose reader is busy is not here: that says nothing about its connection.
        self._waiting_since: dict[aiohttp.ClientResponse, float] = {}

    async def chunks(self, response: aiohttp.ClientResponse) -> AsyncGenerator[bytes]:
        while chunk := await self._next_chunk(response):
            yield chunk

    def cut_silent(self, seconds: float) -> None:
        """Their readers fail, and resume on new connections."""
        now = asyncio.get_running_loop().time()
        for response, since in list(self._waiting_since.items()):
            if now - since >= seconds:
                response.close()

    async def _next_chunk(self, response: aiohttp.ClientResponse) -> bytes:
        self._waiting_since[response] = asyncio.get_running_loop().time()
        try:
            return await response.content.readany()
        finally:
            del self._waiting_since[response]


# Reads a log in large chunks. The kubelet flushes every line, and a chunk of one costs as much as one of a hundred.


async def gathered(followed: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    async for chunk in followed:
        yield chunk
        if len(chunk) < _LARGE_CHUNK:
            await asyncio.sleep(_SECONDS)


async def gathered_whole(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """Nobody waits for any one line here, so they can pile up in the kernel, which wakes no code.

    That saves a fifth of the CPU of `logs --no-follow`.
    """
    async for chunk in response.content.iter_any():
        yield chunk
        if len(chunk) < _LARGE_CHUNK and not response.content.is_eof():
            with _left_unread(response):
                await asyncio.sleep(_SECONDS_IN_A_LONG_LOG if response.content.total_bytes > _LONG_LOG else _SECONDS)


@contextmanager
def _left_unread(response: aiohttp.ClientResponse) -> Iterator[None]:
    transport = response.connection.transport if response.connection else None
    if not (transport and transport.is_reading()):
        yield
        return
    # A paused TLS transport still reads its socket, up to a limit that is usually far off.
    set_limits = getattr(transport, "set_read_buffer_limits", lambda **_: None)
    set_limits(high=1)
    transport.pause_reading()
    try:
        yield
    finally:
        if not transport.is_closing():
            set_limits()
            transport.resume_reading()
