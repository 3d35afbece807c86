"""A context's pools of connections: one for the current client certificate, and older ones that are still in use."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from kdtui.cluster.kube.credentials import Identity
from kdtui.cluster.kube.kubeconfig_format import Access
from kdtui.cluster.kube.pool import Pool


class Pools:
    """A renewed certificate, or a timeout, needs new connections. Open streams go on over the old ones."""

    def __init__(self) -> None:
        self._current: Pool | None = None
        self._leases: dict[Pool, int] = {}  # Every open pool, with how many requests and tunnels are using it.

    @asynccontextmanager
    async def lease(self, access: Access, identity: Identity) -> AsyncIterator[Pool]:
        if self._current is None or self._current.certificate != identity.certificate:
            self._current = Pool(access, identity)
            self._leases[self._current] = 0
        pool = self._current
        self._leases[pool] += 1
        try:
            yield pool
        except TimeoutError:
            # The pool's idle connections may be dead too, and the retry must not get one. What is in use goes on.
            if pool is self._current:
                self._current = None
            raise
        finally:
            if pool in self._leases:  # It is not, if `close` came first.
                self._leases[pool] -= 1
            await self._close_unused()

    async def close(self) -> None:
        """Whatever is using a pool fails. The next lease opens a new one."""
        self._current = None
        await self._close(list(self._leases))

    async def _close_unused(self) -> None:
        unused = [pool for pool, leases in self._leases.items() if not leases and pool is not self._current]
        await self._close(unused)

    async def _close(self, pools: list[Pool]) -> None:
        for pool in pools:
            if pool in self._leases:  # Another task may have closed it while this one waited.
                del self._leases[pool]
                await pool.close()
