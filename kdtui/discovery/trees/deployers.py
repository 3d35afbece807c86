"""Reads the record that a workload's deployer keeps. Each is often out of a role's reach, and is then unknown."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import msgspec
from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, Forbidden
from kdtui.cluster.protocol import Query
from kdtui.discovery.watches.catalog import Catalog
from kdtui.discovery.watches.reads import RecentLists
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.objects import Object, Ref, Resource
from kdtui.model.rollouts import deployers
from kdtui.model.rollouts.deployers import APPLICATION, Mark
from kdtui.model.rollouts.history import History, Revision
from kdtui.model.rollouts.releases import (
    ReleaseRevision,
    Undone,
    records_of,
    release_revisions,
    replaced_by_helm_at,
    written_by_helm_at,
)
from kdtui.model.rollouts.settings import written_at
from kdtui.model.verdict import Deployer

_USUAL_NAMESPACE_OF_ARGO_CD = "argocd"


class Deployers:
    def __init__(self, catalog: Catalog, lists: RecentLists, kubectl_flags: tuple[str, ...]) -> None:
        self._catalog = catalog
        self._lists = lists
        self._flags = kubectl_flags

    async def of(self, ref: Ref, live: Document) -> Deployer | None:
        return await self._read(ref, live, None)

    async def undoing(
        self,
        history: History,
        target: Revision,
        others: Sequence[History],
        *,
        doubts_configuration: bool,
        configured: datetime | None = None,
    ) -> Deployer | None:
        """With its own way back to `target`. `configured` is when Helm wrote configuration that must go back too."""
        first_write = min(filter(None, [replaced_by_helm_at(target, history), configured]), default=None)
        proven_until = (target.last_start or target.created) if doubts_configuration else None
        undone = Undone(first_write, history, target, proven_until, others) if first_write else None
        return await self._read(history.ref, history.workload, undone)

    async def undoing_its_write(self, ref: Ref, live: Document) -> Deployer | None:
        """For an object with no revisions. Helm has a way back only if it was the last to write."""
        by_helm = written_by_helm_at(live)
        return await self._read(ref, live, Undone(by_helm) if by_helm and by_helm >= written_at(live) else None)

    async def release(self, name: str, namespace: str) -> list[ReleaseRevision]:
        """Raises `ClusterError`. Only the Secrets' metadata is asked for."""
        records = await self._lists.of(Query(kinds.SECRET, namespace, Object, labels=records_of(name)))
        return release_revisions(record.metadata for record in msgspec.convert(records, list[Object]))

    async def _read(self, ref: Ref, live: Document, undone: Undone | None) -> Deployer | None:
        mark = deployers.mark_on(ref, live)
        if not mark:
            return None
        if mark.kind == kinds.HELM_RELEASE:
            revisions = []
            with suppress(ClusterError):
                revisions = await self.release(mark.name, mark.namespace)
            deployer = deployers.helm(mark, revisions, undone)
        elif mark.kind == APPLICATION:
            deployer = deployers.argo_cd(mark, deployers.application_of(ref, await self._records(mark)))
        else:
            deployer = deployers.flux(mark, next(iter(await self._records(mark)), None), live)
        return replace(deployer, way_back=deployer.way_back and replace(deployer.way_back, flags=self._flags))

    async def _records(self, mark: Mark) -> list[Document]:
        with suppress(ClusterError):
            kind = await self._catalog.resolve(f"{mark.kind.name}.{mark.kind.group}")
            query = Query(kind, mark.namespace, Resource, fields=f"metadata.name={mark.name}")
            try:
                return await self._lists.of(query)
            except Forbidden:
                return await self._lists.of(replace(query, namespace=mark.namespace or _USUAL_NAMESPACE_OF_ARGO_CD))
        return []
