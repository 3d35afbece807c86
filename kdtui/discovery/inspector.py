"""Read-only questions to one cluster, asked on demand."""

from collections.abc import Sequence
from dataclasses import dataclass

from kdtui.cluster.errors import NotFound
from kdtui.cluster.protocol import Cluster, Document, LogRequest, Query
from kdtui.discovery.catalog import Catalog
from kdtui.discovery.evidence import read_log
from kdtui.discovery.mirror import query_for
from kdtui.model.kinds import Kind
from kdtui.model.objects import Object, Ref
from kdtui.model.redaction import for_display


@dataclass(frozen=True, slots=True)
class Inspector:
    _cluster: Cluster
    _catalog: Catalog

    async def kind(self, word: str) -> Kind:
        if kind := await self._catalog.resolve(word):
            return kind
        raise self._catalog.error or NotFound(self._catalog.explain(word))

    async def document(self, ref: Ref) -> Document:
        """The object as it is now, without a Secret's values."""
        kind = await self.kind(f"{ref.kind}.{ref.group}" if ref.api_version else ref.kind)
        document = await self._cluster.read(query_for(kind, ref.namespace), ref.name)
        return for_display({**document, "apiVersion": kind.api_version, "kind": kind.name})

    async def log(self, pod: Ref, container: str, *, previous: bool = False, tail: int | None = None) -> list[bytes]:
        request = LogRequest(namespace=pod.namespace, pod=pod.name, container=container, previous=previous, tail=tail)
        return await read_log(self._cluster, request)

    async def kinds(self) -> Sequence[Kind]:
        return await self._cluster.kinds()

    async def names(self, word: str, namespace: str) -> list[str]:
        """For completion: those on the first page, which costs little however large the cluster is."""
        kind = await self.kind(word)
        page = await self._cluster.page(Query(kind, namespace * kind.namespaced, Object))
        return sorted({each.metadata.name for each in page.items})
