"""A cluster that passes every request on to another. Its subclasses stand in the way of some."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import timedelta

from kdtui.cluster.protocol import Change, Cluster, LogRequest, Page, Query, Right, Shell, ShellRequest, Tunnel, Written
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import MANAGER, Ref
from kdtui.model.kubernetes.usage import PodMetrics


class Wrapper:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    @property
    def clock_skew(self) -> timedelta:
        return self._cluster.clock_skew

    @property
    def address(self) -> str:
        return self._cluster.address

    async def kinds(self) -> Sequence[Kind]:
        return await self._cluster.kinds()

    async def page(self, query: Query, token: str = "") -> Page:
        return await self._cluster.page(query, token)

    def watch(self, query: Query, version: str) -> AsyncGenerator[Change]:
        return self._cluster.watch(query, version)

    async def read(self, query: Query, name: str) -> Document:
        return await self._cluster.read(query, name)

    async def documents(self, query: Query) -> list[Document]:
        return await self._cluster.documents(query)

    async def metrics(self, namespace: str, pod: str) -> PodMetrics | None:
        return await self._cluster.metrics(namespace, pod)

    async def allows(self, right: Right) -> bool:
        return await self._cluster.allows(right)

    def logs(self, request: LogRequest) -> AsyncGenerator[bytes]:
        return self._cluster.logs(request)

    def tunnel(self, namespace: str, pod: str, port: int) -> AbstractAsyncContextManager[Tunnel]:
        return self._cluster.tunnel(namespace, pod, port)

    async def stand_by(self, namespace: str, pod: str, port: int, ready: Callable[[], None]) -> None:
        await self._cluster.stand_by(namespace, pod, port, ready)

    async def apply(self, kind: Kind, document: Document, *, dry_run: bool, force: bool) -> Written:
        return await self._cluster.apply(kind, document, dry_run=dry_run, force=force)

    async def patch(
        self, kind: Kind, ref: Ref, change: Document, *, dry_run: bool, manager: str = MANAGER, subresource: str = ""
    ) -> Written:
        return await self._cluster.patch(kind, ref, change, dry_run=dry_run, manager=manager, subresource=subresource)

    async def create(self, kind: Kind, document: Document, *, manager: str) -> Written:
        return await self._cluster.create(kind, document, manager=manager)

    async def delete(self, kind: Kind, ref: Ref) -> None:
        await self._cluster.delete(kind, ref)

    def shell(self, request: ShellRequest) -> AbstractAsyncContextManager[Shell]:
        return self._cluster.shell(request)

    async def close(self) -> None:
        await self._cluster.close()
