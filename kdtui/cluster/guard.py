"""The one place that enforces read-only. The engine reaches every cluster through it."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from kdtui.cluster.protocol import Cluster, Shell, ShellRequest, Written
from kdtui.cluster.wrapper import Wrapper
from kdtui.model.errors import InputError
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import MANAGER, Ref


class Guard(Wrapper):
    def __init__(self, cluster: Cluster, why_readonly: Callable[[], str]) -> None:
        """`why_readonly` is asked at each change, since the config may be edited. It is empty if there is no reason."""
        super().__init__(cluster)
        self._why_readonly = why_readonly

    async def apply(self, kind: Kind, document: Document, *, dry_run: bool, force: bool) -> Written:
        self._check(dry_run=dry_run)
        return await super().apply(kind, document, dry_run=dry_run, force=force)

    async def patch(
        self, kind: Kind, ref: Ref, change: Document, *, dry_run: bool, manager: str = MANAGER, subresource: str = ""
    ) -> Written:
        self._check(dry_run=dry_run)
        return await super().patch(kind, ref, change, dry_run=dry_run, manager=manager, subresource=subresource)

    async def create(self, kind: Kind, document: Document, *, manager: str) -> Written:
        self._check()
        return await super().create(kind, document, manager=manager)

    async def delete(self, kind: Kind, ref: Ref) -> None:
        self._check()
        await super().delete(kind, ref)

    def shell(self, request: ShellRequest) -> AbstractAsyncContextManager[Shell]:
        self._check()
        return super().shell(request)

    def _check(self, *, dry_run: bool = False) -> None:
        if not dry_run and (why := self._why_readonly()):
            raise InputError(why)
