"""Read-only questions to one cluster, asked on demand."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from kdtui.cluster.errors import ClusterError, NotFound
from kdtui.cluster.protocol import PAGE_SIZE, Cluster, LogRequest, Query
from kdtui.discovery.logs.reader import read_log
from kdtui.discovery.watches.catalog import Catalog
from kdtui.discovery.watches.informer import query_for
from kdtui.model.errors import did_you_mean
from kdtui.model.kinds import NAMESPACE, Kind
from kdtui.model.objects import Document, Object, Ref
from kdtui.model.redaction import for_display
from kdtui.model.spec import ALL_NAMESPACES


class Inspector(Struct, frozen=True):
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

    async def doubt_about(self, namespace: str) -> str:
        """That it does not exist, if so: a list in such a namespace succeeds, and is empty."""
        with suppress(ClusterError):  # Many users may not read namespaces.
            names = await self.names(NAMESPACE.plural, "")
            if 0 < len(names) < PAGE_SIZE and namespace not in (*names, ALL_NAMESPACES):
                return f"There is no namespace {namespace}.{did_you_mean(namespace, names)}"
        return ""

    async def kinds(self) -> Sequence[Kind]:
        return await self._cluster.kinds()

    async def names(self, word: str, namespace: str) -> list[str]:
        """For completion: those on the first page, which costs little however large the cluster is."""
        kind = await self.kind(word)
        page = await self._cluster.page(Query(kind, kind.scope(namespace), Object))
        return sorted({each.metadata.name for each in page.items})
