"""The contexts of the user's kubeconfig."""

import asyncio
import importlib
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from kdtui.cluster.kube.kubeconfig import Access, kubeconfig_paths, load_kubeconfig
from kdtui.cluster.protocol import Cluster, Console, Context
from kdtui.model.errors import InputError
from kdtui.model.time import Clock


class KubeContexts:
    def __init__(
        self,
        path: str | None,
        console: Console,
        clock: Clock,
        *,
        current: str | None = None,
        as_user: str = "",
        as_groups: Sequence[str] = (),
    ) -> None:
        self._paths = kubeconfig_paths(path)
        self._console, self._clock = console, clock
        self._impersonated = {"as_user": as_user, "as_groups": tuple(as_groups)} if as_user else {}
        self._seen = self._fingerprint()
        self._kubeconfig = load_kubeconfig(self._paths)
        # Pinned: `kubectl config use-context` in another terminal must not move a running dashboard.
        self._current = current or self._kubeconfig.current

    def names(self) -> Sequence[str]:
        self._refresh()
        return list(self._kubeconfig.contexts)

    def find(self, name: str | None) -> Context:
        return self._access(name or self._current).context

    def kubectl_command(self, context: str) -> list[str]:
        return ["kubectl", "--context", context]

    async def open(self, context: Context) -> Cluster:
        # The HTTP libraries take a quarter of a second to import, which must not hold up the first frame or a key.
        await asyncio.to_thread(importlib.import_module, "kdtui.cluster.kube.api")
        from kdtui.cluster.kube.api import ApiCluster
        from kdtui.cluster.kube.transport import Transport

        access = self._access(context.name)

        def latest_access() -> Access:
            nonlocal access
            with suppress(InputError):  # The entry was removed; keep what worked.
                access = replace(self._access(context.name), context=context)
            return access

        return ApiCluster(Transport(latest_access, self._console, self._clock))

    def _access(self, name: str) -> Access:
        self._refresh()
        access = self._kubeconfig.access(name)
        return replace(access, user=replace(access.user, **self._impersonated))

    def _refresh(self) -> None:
        if (now := self._fingerprint()) != self._seen:
            self._seen = now
            with suppress(InputError):  # Caught half-written.
                self._kubeconfig = load_kubeconfig(self._paths)

    def _fingerprint(self) -> list[tuple[int, int]]:
        found = []
        for path in self._paths:
            with suppress(OSError):
                if path.is_file():  # A pipe cannot be read twice.
                    found.append((path.stat().st_mtime_ns, path.stat().st_size))
        return found
