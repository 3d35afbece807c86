"""Copies one client's bytes to and from a tunnel, at the pace of the slower side."""

import asyncio
from collections.abc import Callable

from kdtui.cluster.errors import ClusterError
from kdtui.cluster.protocol import Tunnel
from kdtui.model.errors import KdtuiError

# The pod cannot be told that the client has finished sending, so after that its silence ends the connection.
HALF_CLOSED_SECONDS = 30
CHUNK = 2**18


class ClientFailed(KdtuiError):
    def __init__(self, error: OSError) -> None:
        super().__init__(f"A client's connection failed: {error.strerror or type(error).__name__}.")


class Relay:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, hung_up: Callable[[], None]) -> None:
        self._reader = reader
        self._writer = writer
        self._hung_up = hung_up
        # What went into a tunnel that has not answered. If that one proves never to have reached the pod,
        # the next one gets it. None once that is out of the question.
        self._unconfirmed: bytearray | None = bytearray()
        self._longest_silence: float | None = None  # No limit while the client may still send.
        self._silence: asyncio.Timeout | None = None

    @property
    def can_start_over(self) -> bool:
        return self._unconfirmed is not None

    async def through(self, tunnel: Tunnel, answered: Callable[[], None]) -> None:
        """Returns when either side is done. Raises the tunnel's `ClusterError`, or `ClientFailed`."""
        sending = asyncio.create_task(self._send(tunnel))
        try:
            while data := await self._receive(tunnel):
                self._unconfirmed = None
                answered()
                self._writer.write(data)
                await self._writer.drain()
        except (TimeoutError, ConnectionError):
            pass  # The ordinary ends: silence after the client has finished, or a client that has left.
        except OSError as error:
            raise ClientFailed(error) from None
        finally:
            sending.cancel()
            await asyncio.gather(sending, return_exceptions=True)

    async def _receive(self, tunnel: Tunnel) -> bytes:
        try:
            async with asyncio.timeout(self._longest_silence) as self._silence:
                return await tunnel.receive()
        finally:
            self._silence = None

    async def _send(self, tunnel: Tunnel) -> None:
        try:
            if self._unconfirmed:
                await tunnel.send(bytes(self._unconfirmed))
            while data := await self._reader.read(CHUNK):
                self._remember(data)
                await tunnel.send(data)
        except ClusterError:
            return  # The receiving side learns why.
        except OSError:  # The client is gone, so no answer is of any use.
            self._unconfirmed = None
            self._client_finished(longest_silence=0)
        else:
            self._client_finished(longest_silence=HALF_CLOSED_SECONDS)

    def _remember(self, data: bytes) -> None:
        if self._unconfirmed is not None and len(self._unconfirmed) < CHUNK:
            self._unconfirmed += data
        else:
            self._unconfirmed = None

    def _client_finished(self, *, longest_silence: float) -> None:
        self._longest_silence = longest_silence
        self._hung_up()
        if self._silence:
            self._silence.reschedule(asyncio.get_running_loop().time() + longest_silence)
