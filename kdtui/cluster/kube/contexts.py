"""The contexts of the user's kubeconfig."""

import asyncio
import importlib
import os
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from kdtui.cluster.glance import Glance
from kdtui.cluster.kube.kubeconfig import Access, UnreadableKubeconfig, default_path, kubeconfig_paths, load_kubeconfig
from kdtui.cluster.kube.shortage import raise_if_shortage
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
        looks_once: bool = False,
    ) -> None:
        self._path = path
        self._named_paths = kubeconfig_paths(path)
        self._paths = self._named_paths or [default_path()]
        self._console = console
        self._clock = clock
        self._looks_once = looks_once
        self._as_user = as_user
        self._as_groups = tuple(as_groups)
        self._seen = self._fingerprint()
        self._kubeconfig = load_kubeconfig(self._paths)
        # Both are pinned: kubectx or kubens in another terminal must not move a running dashboard.
        self._current = current or self._kubeconfig.current
        self._as_first_found: dict[str, Context] = {}

    def names(self) -> Sequence[str]:
        self._refresh()
        return list(self._kubeconfig.contexts)

    def find(self, name: str | None) -> Context:
        context = self._access(name or self._current).context
        flags = ["--kubeconfig", self._path] if self._path else []
        if context.name != self._kubeconfig.current and not self._kubeconfig.is_service_account:
            flags += ["--context", context.name]
        context = replace(context, kubectl_flags=(*flags, *self._impersonation()))
        return self._as_first_found.setdefault(context.name, context)

    def kubectl_command(self, context: str) -> list[str]:
        # kubectl finds a pod's service account by itself, and knows no context for it.
        words = ["kubectl"] if self._kubeconfig.is_service_account else [*self._kubectl(), "--context", context]
        return [*words, *self._impersonation()]

    def _impersonation(self) -> list[str]:
        groups = [word for group in self._as_groups for word in ("--as-group", group)]
        return ["--as", self._as_user, *groups] if self._as_user else []

    async def open(self, context: Context) -> Cluster:
        # The HTTP libraries take a quarter of a second to import, which must not hold up the first frame or a key.
        try:
            await asyncio.to_thread(importlib.import_module, "kdtui.cluster.kube.api")
        except (OSError, ImportError) as error:
            raise_if_shortage(error)
            raise
        from kdtui.cluster.kube.api import ApiCluster
        from kdtui.cluster.kube.transport import Transport

        access = self._access(context.name)

        def latest_access() -> Access:
            nonlocal access
            with suppress(InputError):  # The entry was removed; keep what worked.
                access = replace(self._access(context.name), context=context)
            return access

        cluster = ApiCluster(Transport(latest_access, self._console, self._clock))
        return Glance(cluster) if self._looks_once else cluster

    def _kubectl(self) -> list[str]:
        """kubectl, reading the same files from any folder."""
        paths = [str(path) for path in self._named_paths]
        if not paths:
            return ["kubectl"]
        if len(paths) == 1:
            return ["kubectl", "--kubeconfig", paths[0]]
        return ["env", f"KUBECONFIG={os.pathsep.join(paths)}", "kubectl"]  # The flag takes only one file.

    def _access(self, name: str) -> Access:
        self._refresh()
        access = self._kubeconfig.access(name)
        if not self._as_user:
            return access
        user = replace(access.user, as_user=self._as_user, as_groups=self._as_groups)
        return replace(access, user=user)

    def _refresh(self) -> None:
        """Reads the files again if they have changed. If that fails, what was read before stays in use."""
        fingerprint = self._fingerprint()
        if fingerprint == self._seen:
            return
        try:
            self._kubeconfig = load_kubeconfig(self._paths)
        except UnreadableKubeconfig:
            return  # The cause may pass with no change to the file, so the next call tries again.
        except InputError:
            pass  # The file is half-written or wrong, so there is no use in reading it until it changes.
        self._seen = fingerprint

    def _fingerprint(self) -> list[tuple[int, int]]:
        found = []
        for path in self._paths:
            with suppress(OSError):
                if path.is_file():  # A pipe cannot be read twice.
                    status = path.stat()
                    found.append((status.st_mtime_ns, status.st_size))
        return found
