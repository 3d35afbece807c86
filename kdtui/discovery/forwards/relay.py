"""Copies one client's bytes to and from a tunnel, at the pace of the slower side."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from kdtui.cluster.errors import ClusterError
from kdtui.cluster.protocol import Tunnel

# The pod cannot be told that the client has finished sending, so after that its silence ends the connection.
HALF_CLOSED_SECONDS = 30
_CHUNK = 2**18


class Relay:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, hung_up: Callable[[], None]) -> None:
        self._reader, self._writer, self._hung_up = reader, writer, hung_up
        # What went into a tunnel that has not answered. If that one proves never to have reached the pod,
        # the next one gets it. None once that is out of the question.
        self._unconfirmed: bytearray | None = bytearray()
        self._silence: asyncio.Timeout | None = None
        self._half_closed = False

    @property
    def can_start_over(self) -> bool:
        return self._unconfirmed is not None

    async def through(self, tunnel: Tunnel, answered: Callable[[], None]) -> None:
        """Returns when either side is done. A `ClusterError` is the tunnel's."""
        sending = asyncio.create_task(self._send(tunnel))
        try:
            with suppress(TimeoutError, ConnectionError):
                while data := await self._receive(tunnel):
                    self._unconfirmed = None
                    answered()
                    self._writer.write(data)
                    await self._writer.drain()
        finally:
            sending.cancel()
            await asyncio.gather(sending, return_exceptions=True)

    async def _receive(self, tunnel: Tunnel) -> bytes:
        try:
            async with asyncio.timeout(HALF_CLOSED_SECONDS if self._half_closed else None) as self._silence:
                return await tunnel.receive()
        finally:
            self._silence = None

    async def _send(self, tunnel: Tunnel) -> None:
        patience = HALF_CLOSED_SECONDS
        try:
            if self._unconfirmed:
                await tunnel.send(bytes(self._unconfirmed))
            while data := await self._reader.read(_CHUNK):
                if self._unconfirmed is not None:
                    self._unconfirmed = self._unconfirmed + data if len(self._unconfirmed) < _CHUNK else None
                await tunnel.send(data)
        except ClusterError:
            return  # The receiving side learns why.
        except OSError:
            patience, self._unconfirmed = 0, None  # The client is gone.
        self._half_closed = True
        self._hung_up()
        if self._silence:
            self._silence.reschedule(asyncio.get_running_loop().time() + patience)
