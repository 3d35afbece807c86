"""The open watches and followed logs of one context, and for how long each has been silent."""

import asyncio
from collections.abc import AsyncGenerator

import aiohttp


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
