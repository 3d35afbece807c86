"""Opens shells, and adds debug containers. All that can be refused is, before the caller gives up its screen."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from uuid import uuid4

import msgspec
from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound, Rejected
from kdtui.cluster.protocol import Cluster, Query, Right, Shell, ShellRequest, Written
from kdtui.discovery.operations.operator import Operator
from kdtui.discovery.operations.writer import Fate, Write
from kdtui.discovery.operations.writes import at_version_of, the_same_object
from kdtui.model.errors import KdtuiError
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import POD
from kdtui.model.kubernetes.objects import ACTION_MANAGER, Ref
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.operations import debugging, shells
from kdtui.model.operations.debugging import Debugger
from kdtui.model.operations.shells import Site

_EPHEMERAL = "ephemeralcontainers"
_SECONDS_TO_START_SHELL = 30
_SECONDS_TO_START_DEBUGGER = 300
_SECONDS_TO_END_DEBUGGER = 2
_SECONDS_TO_EXPLAIN = 2
_POLL_SECONDS = 0.5
_MOST_BYTES_BEFORE_START = 4096


class OpenShell:
    def __init__(self, site: Site, cluster: Cluster, shell: Shell, first_output: bytes) -> None:
        self.site = site
        self.interruption = ""  # Why it ended, if the user did not end it.
        self._cluster = cluster
        self._shell = shell
        self._first_output = first_output

    async def send(self, keys: bytes) -> None:
        """Waits while the container is slow to read. A failure is left to `output`, which knows more."""
        with suppress(ClusterError):
            await self._shell.send(keys)

    async def resize(self, columns: int, rows: int) -> None:
        with suppress(ClusterError):
            await self._shell.resize(columns, rows)

    async def output(self) -> AsyncIterator[bytes]:
        """Until the shell ends, for whatever reason."""
        yield self._first_output
        while isinstance(received := await self._receive(), bytes):
            yield received
        self.interruption = shells.interruption(self.site, received, pod_is_deleted=await self._pod_is_deleted())

    async def _receive(self) -> bytes | int | ClusterError:
        try:
            return await self._shell.receive()
        except ClusterError as error:
            return error

    async def _pod_is_deleted(self) -> bool:
        try:
            async with asyncio.timeout(_SECONDS_TO_EXPLAIN):
                return _decoded(await _read(self._cluster, self.site.pod)).deleting
        except NotFound:
            return True
        except (ClusterError, TimeoutError):
            return False


Opening = AbstractAsyncContextManager[OpenShell]


class Shells:
    def __init__(self, operator: Operator) -> None:
        self._operator = operator

    @asynccontextmanager
    async def open(self, site: Site) -> AsyncIterator[OpenShell]:
        """Raises `NoShell` if the image has none, and another `KdtuiError` for any other obstacle."""
        cluster = await self._cluster_of(site)
        await self._check_stream_rights(site, "exec")
        live = await _read(cluster, site.pod)
        site = replace(site, container=site.container or shells.default_container(live))
        shells.check_running(_decoded(live), site.container)
        async with cluster.shell(_request(site, shells.COMMAND)) as shell:
            opened = OpenShell(site, cluster, shell, await _started(site, shell))
            self._tell(site, f"shell in container {site.container}")
            yield opened
        self._tell_interruption(opened)

    async def propose_debugger(self, target: Site, image: str) -> Debugger:
        """Changes nothing. A dry run shows what the cluster's policy admits, since no attempt can be taken back."""
        cluster = await self._cluster_of(target)
        pod = target.pod
        await self._operator.check_rights(target.context, [Right("patch", POD, pod.namespace, pod.name, _EPHEMERAL)])
        await self._check_stream_rights(target, "exec")
        name = f"debugger-{uuid4().hex[:6]}"
        usual, restricted = debugging.debuggers_for(target, await _read(cluster, pod), name, image)
        try:
            return await self._add(usual, dry_run=True)
        except (Forbidden, Rejected):
            return await self._add(restricted, dry_run=True)

    @asynccontextmanager
    async def debug(self, debugger: Debugger) -> AsyncIterator[OpenShell]:
        """Adds it, and waits for it to start. The shell is an exec, since the container's own output is its log."""
        await asyncio.shield(self._add_and_tell(debugger))  # The events tell of it even if the user gives up now.
        cluster = await self._cluster_of(debugger.site)
        await _running(cluster, debugger)
        try:
            async with self.open(debugger.site) as opened:
                yield opened
        finally:
            await _end(cluster, debugger)

    async def _add_and_tell(self, debugger: Debugger) -> None:
        await self._add(debugger, dry_run=False)
        self._tell(debugger.target, f"debug: it {debugger.effect}")

    async def _add(self, debugger: Debugger, *, dry_run: bool) -> Debugger:
        """Gives it with the server's warnings."""
        writer = self._operator.writer(await self._cluster_of(debugger.target))
        receipt = await writer.write(_AddDebugger(debugger, dry_run=dry_run))
        return replace(debugger, warnings=debugger.warnings + receipt.after.warnings)

    async def _cluster_of(self, site: Site) -> Cluster:
        return (await self._operator.ready_to_act(site.context)).runtime.cluster

    async def _check_stream_rights(self, site: Site, subresource: str) -> None:
        """A WebSocket needs `get`. Servers from 1.35 ask for `create` too, which is how roles mean to allow a shell."""
        rights = [Right(verb, POD, site.pod.namespace, site.pod.name, subresource) for verb in ("create", "get")]
        await self._operator.check_rights(site.context, rights)

    def _tell(self, site: Site, words: str) -> None:
        self._operator.tell(site.context, site.pod, words)

    def _tell_interruption(self, shell: OpenShell) -> None:
        if shell.interruption:
            self._tell(shell.site, f"shell ended: {shell.interruption}")


def _request(site: Site, command: tuple[str, ...] = ()) -> ShellRequest:
    return ShellRequest(namespace=site.pod.namespace, pod=site.pod.name, container=site.container, command=command)


async def _read(cluster: Cluster, pod: Ref) -> Document:
    with suppress(NotFound):
        live = await cluster.read(Query(POD, pod.namespace, Pod), pod.name)
        if live["metadata"].get("uid") == pod.uid:
            return live
    raise NotFound(f"{pod} has been deleted.")


def _decoded(live: Document) -> Pod:
    return msgspec.convert(live, Pod)


async def _started(site: Site, shell: Shell) -> bytes:
    """Waits for the line by which the shell says that it runs. Gives what came after it."""
    said = b""
    try:
        async with asyncio.timeout(_SECONDS_TO_START_SHELL):
            while isinstance(received := await shell.receive(), bytes):
                said = said[-_MOST_BYTES_BEFORE_START:] + received
                for line_end in ("\r\n", "\n"):
                    _, line, rest = said.partition(f"{shells.STARTED}{line_end}".encode())
                    if line:
                        return rest
    except Rejected as error:
        raise shells.failure_to_start(site, str(error)) from None
    except TimeoutError:
        raise shells.failure_to_start(site, f"it did not answer in {_SECONDS_TO_START_SHELL} s.") from None
    raise shells.failure_to_start(site, said.decode(errors="replace"), received)


class _AddDebugger(Write):
    def __init__(self, debugger: Debugger, *, dry_run: bool) -> None:
        super().__init__(POD, debugger.target.pod)
        self.is_a_dry_run = dry_run
        self._debugger = debugger

    async def send(self, cluster: Cluster, live: Document | None) -> Written:
        live = the_same_object(self.ref, live)
        shells.check_running(_decoded(live), self._debugger.target.container)
        change = at_version_of(live, debugging.patch_that_adds(self._debugger, live))
        return await cluster.patch(
            POD, self.ref, change, dry_run=self.is_a_dry_run, manager=ACTION_MANAGER, subresource=_EPHEMERAL
        )

    async def fate(self, cluster: Cluster, before: Document | None, now: Document | None) -> Fate:
        names = [container["name"] for container in now["spec"].get("ephemeralContainers", ())] if now else []
        return Fate.MADE if self._debugger.name in names else Fate.NOT_MADE


async def _end(cluster: Cluster, debugger: Debugger) -> None:
    """It waits for one line on its input. If that cannot be sent, it idles until its pod is deleted."""
    with suppress(KdtuiError, TimeoutError):
        async with asyncio.timeout(_SECONDS_TO_END_DEBUGGER), cluster.shell(_request(debugger.site)) as attached:
            await attached.send(b"\n")
            while isinstance(await attached.receive(), bytes):
                pass


async def _running(cluster: Cluster, debugger: Debugger) -> None:
    try:
        async with asyncio.timeout(_SECONDS_TO_START_DEBUGGER):
            while True:
                if debugging.has_started(debugger, _decoded(await _read(cluster, debugger.target.pod))):
                    return
                await asyncio.sleep(_POLL_SECONDS)
    except TimeoutError:
        raise KdtuiError(
            f"Debug container {debugger.name} has not started yet. Once it has, open a shell from its row."
        ) from None
