"""Stands between the engine and a cluster, and takes down the answers while a recording runs."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, NotFound
from kdtui.cluster.protocol import Change, Cluster, Context, Contexts, LogRequest, Page, Query
from kdtui.cluster.wrapper import Wrapper
from kdtui.model.bounds import keep_newest
from kdtui.model.kubernetes.json_values import Document

if TYPE_CHECKING:  # It would slow every launch.
    from kdtui.cluster.recording.encoder import RecordEncoder

_MOST_READS_REMEMBERED = 200
_LONGEST_LOG_READ = 8 * 2**20


class RecordingCluster(Wrapper):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.encoder: RecordEncoder | None = None
        self._watched: Counter[Query] = Counter()
        self._read: dict[tuple[Query, str], None] = {}

    async def list_what_is_watched(self) -> None:
        """The engine keeps only parts of each object, so a recording that begins late must ask for them again."""
        unlisted = [query for query in self._watched if self.encoder and not self.encoder.has_listed(query)]
        await asyncio.gather(*map(self._list_again, unlisted))

    async def read_again(self) -> None:
        """What the engine has read by name, and may not ask for again for minutes."""
        for query, name in list(self._read):
            with suppress(ClusterError):
                await self.read(query, name)

    async def page(self, query: Query, token: str = "") -> Page:
        if query.is_one_off:
            return await super().page(query, token)
        encoder = self.encoder
        if encoder and not token:
            encoder.begin_list(query)
        page = await super().page(query, token)
        if encoder:
            encoder.paged(query, page)
        return replace(page, raw=b"")  # A watch keeps its last page for as long as it runs.

    async def watch(self, query: Query, version: str) -> AsyncGenerator[Change]:
        self._watched[query] += 1
        try:
            async with aclosing(super().watch(query, version)) as changes:
                async for change in changes:
                    if self.encoder:
                        self.encoder.changed(query, change)
                    yield change
        finally:
            self._watched -= Counter([query])

    async def read(self, query: Query, name: str) -> Document:
        self._read[query, name] = None
        keep_newest(self._read, _MOST_READS_REMEMBERED)
        try:
            document = await super().read(query, name)
        except NotFound:
            if self.encoder:
                self.encoder.absent(query, name)
            raise
        if self.encoder:
            self.encoder.read(query, document)
        return document

    async def documents(self, query: Query) -> list[Document]:
        documents = await super().documents(query)
        if self.encoder:
            self.encoder.begin_list(query)
            self.encoder.paged(query, Page((), "", raw=msgspec.json.encode({"items": documents})))
        return documents

    def logs(self, request: LogRequest) -> AsyncGenerator[bytes]:
        """A stream's lines are taken down further on, once the engine has dropped what a resumed one repeats."""
        if self.encoder and request.is_evidence:
            return self._taken_down(request, self.encoder)
        return super().logs(request)

    async def _taken_down(self, request: LogRequest, encoder: "RecordEncoder") -> AsyncGenerator[bytes]:
        answer = bytearray()
        async with aclosing(super().logs(request)) as chunks:
            async for chunk in chunks:
                answer += chunk[: max(0, _LONGEST_LOG_READ + 1 - len(answer))]
                yield chunk
        if len(answer) <= _LONGEST_LOG_READ:
            encoder.log_read(request, bytes(answer))

    async def _list_again(self, query: Query) -> None:
        with suppress(ClusterError):  # It is tried again for as long as it is watched.
            page = await self.page(query)
            while page.more:
                page = await self.page(query, page.more)


class RecordingContexts:
    def __init__(self, contexts: Contexts) -> None:
        self._contexts = contexts
        self.clusters: dict[str, RecordingCluster] = {}
        self.opened: Callable[[str, RecordingCluster], None] = lambda name, cluster: None

    def names(self) -> Sequence[str]:
        return self._contexts.names()

    def find(self, name: str | None) -> Context:
        return self._contexts.find(name)

    def kubectl_command(self, context: str) -> list[str]:
        return self._contexts.kubectl_command(context)

    async def open(self, context: Context) -> Cluster:
        cluster = self.clusters[context.name] = RecordingCluster(await self._contexts.open(context))
        self.opened(context.name, cluster)
        return cluster
