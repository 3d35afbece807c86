"""Copies one client's bytes to and from a tunnel, at the pace of the slower side."""

import asyncio
from collections.abc import Callable

from kdtui.cluster.errors import ClusterError
from kdtui.cluster.protocol import Tunnel
from kdtui.model.errors import KdtuiError

# The pod cannot be told that the client has finished sending, so after that its silence ends the connection.
HALF_CLOSED_SECONDS = 30
CHUNK = 2**18
# A node may never close the tunnel to a pod that has gone. What the pod sent before is given this long to keep coming.
_ORPHANED_SECONDS = 2


class ClientFailed(KdtuiError):
    def __init__(self, error: OSError) -> None:
        super().__init__(f"A client's connection failed: {error.strerror or type(error).__name__}.")


class PodEnded(KdtuiError):
    def __init__(self) -> None:
        super().__init__("A connection was closed, because its pod has ended.")


class Relay:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, hung_up: Callable[[], None]) -> None:
        self._reader = reader
        self._writer = writer
        self._hung_up = hung_up
        # What went into a tunnel that has not answered. If that one proves never to have reached the pod,
        # the next one gets it. None once that is out of the question.
        self._unconfirmed: bytearray | None = bytearray()
        self._longest_silence: float | None = None  # No limit while the client may still send.
        self._is_orphaned = False
        self._silence: asyncio.Timeout | None = None

    @property
    def can_start_over(self) -> bool:
        return self._unconfirmed is not None

    async def through(self, tunnel: Tunnel, answered: Callable[[], None]) -> None:
        """Returns when either side is done. Raises the tunnel's `ClusterError`, `ClientFailed` or `PodEnded`."""
        self._is_orphaned = False
        sending = asyncio.create_task(self._send(tunnel))
        try:
            while data := await self._receive(tunnel):
                self._unconfirmed = None
                answered()
                self._writer.write(data)
                await self._writer.drain()
        except TimeoutError:  # Silence after the client has finished is an ordinary end.
            if self._is_orphaned and self._longest_silence is None:
                raise PodEnded from None
        except ConnectionError:
            pass  # The client has left.
        except OSError as error:
            raise ClientFailed(error) from None
        finally:
            sending.cancel()
            await asyncio.gather(sending, return_exceptions=True)

    def pod_ended(self) -> None:
        if not self._is_orphaned:
            self._is_orphaned = True
            self._restart_silence()

    @property
    def _patience(self) -> float | None:
        has_client_left = self._longest_silence == 0
        return _ORPHANED_SECONDS if self._is_orphaned and not has_client_left else self._longest_silence

    async def _receive(self, tunnel: Tunnel) -> bytes:
        try:
            async with asyncio.timeout(self._patience) as self._silence:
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
            tunnel.done_sending()
            self._client_finished(longest_silence=HALF_CLOSED_SECONDS)

    def _remember(self, data: bytes) -> None:
        if self._unconfirmed is not None and len(self._unconfirmed) < CHUNK:
            self._unconfirmed += data
        else:
            self._unconfirmed = None

    def _client_finished(self, *, longest_silence: float) -> None:
        self._longest_silence = longest_silence
        self._hung_up()
        self._restart_silence()

    def _restart_silence(self) -> None:
        if self._silence and not self._silence.expired() and self._patience is not None:
            self._silence.reschedule(asyncio.get_running_loop().time() + self._patience)
