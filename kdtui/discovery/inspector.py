"""Read-only questions to a cluster, asked on demand. A context of None is the current one."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from kdtui.cluster.errors import ClusterError, NotFound
from kdtui.cluster.protocol import PAGE_SIZE, Cluster, LogRequest, Query
from kdtui.discovery.backoff import despite_throttling
from kdtui.discovery.connections import Connections
from kdtui.discovery.logs.whole_log import read_log, read_run
from kdtui.discovery.watches.informers import query_for
from kdtui.model.documents import for_display
from kdtui.model.errors import did_you_mean
from kdtui.model.events import Counted
from kdtui.model.health.callers import has_rolled_out_lately
from kdtui.model.health.lookup import Unknown
from kdtui.model.health.parts import with_logs
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import EVENT, HELM_RELEASE, NAMESPACE, NODE, POD, Kind
from kdtui.model.kubernetes.objects import (
    ENDPOINT_SLICE,
    SERVICE_LABEL,
    ClusterEvent,
    EndpointSlice,
    Object,
    Place,
    Ref,
    Resource,
)
from kdtui.model.kubernetes.pod import Pod, Run
from kdtui.model.rollouts.releases import as_a_document
from kdtui.model.spec import ALL_NAMESPACES
from kdtui.model.timeline.wording import Gaps
from kdtui.model.tree import SpecStatus

if TYPE_CHECKING:
    from kdtui.discovery.past.reader import Claim, PastReader

_SECONDS_APART = 3
_SECONDS_PER_POD = 0.1
_MOST_SECONDS_APART = 15


class Inspector:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections

    def warnings(self, context: str, ref: Ref) -> list[ClusterEvent]:
        """Those that the informers have seen, newest first."""
        reconciler = self._connections.get(context)
        return reconciler.evidence.warnings(ref.uid) if reconciler else []

    def all_warnings(self, context: str, ref: Ref) -> list[ClusterEvent] | None:
        """None if the informers cannot see those of its namespace."""
        reconciler = self._connections.get(context)
        return self.warnings(context, ref) if reconciler and reconciler.hears_warnings(ref.namespace) else None

    def unknowns(self, status: SpecStatus) -> set[Unknown]:
        """What the verdicts of a spec have had to do without."""
        reconciler = self._connections.get(status.context)
        return reconciler.unknowns(status) if reconciler else set()

    def awaits_an_answer(self, context: str, pod: Ref) -> bool:
        """The pod's verdict has been made without one that is on its way."""
        reconciler = self._connections.get(context)
        return reconciler is not None and reconciler.awaits_an_answer(pod)

    async def count_errors(
        self,
        statuses: Sequence[SpecStatus],
        seconds: float | None,
        *,
        with_callers: bool = True,
        only_lately: bool = False,
    ) -> None:
        """Has their workloads' logs read, and waits for that for so long at most. The verdicts then have the counts."""
        rounds = []
        for reconciler in self._connections:
            context, now = reconciler.runtime.context.name, reconciler.runtime.clock()
            roots = [root for status in statuses if status.context == context for root in status.roots]
            trees = [tree for tree in with_logs(roots) if not only_lately or has_rolled_out_lately(tree, now)]
            rounds += [reconciler.error_counts.count(trees, with_callers=with_callers)] if trees else []
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.gather(*rounds)

    async def keep_counting_errors(self, statuses: Callable[[], Sequence[SpecStatus]]) -> None:
        """For a screen that shows them. The more workloads it has, the further apart the rounds are."""
        while True:
            asked = statuses()
            await self.count_errors(asked, None)
            pods = sum(len(status.pods) for status in asked)
            await asyncio.sleep(min(_SECONDS_APART + _SECONDS_PER_POD * pods, _MOST_SECONDS_APART))

    def counted_errors(self) -> list[Counted]:
        """The latest for each workload."""
        return [each for reconciler in self._connections for each in reconciler.error_counts.latest()]

    async def now(self, context: str) -> datetime:
        """By the server's clock."""
        reconciler = await self._connections.open(context)
        return reconciler.runtime.clock()

    async def document(self, context: str | None, ref: Ref) -> Document:
        """The object as it is now, without a Secret's values. For a release, it is what Helm's record tells."""
        if ref.is_a(HELM_RELEASE):
            reconciler = await self._connections.open(context)
            return as_a_document(ref, await reconciler.deployers.release(ref.name, ref.namespace))
        kind = await self.kind(context, f"{ref.kind}.{ref.group}" if ref.api_version else ref.kind)
        cluster = await self._cluster(context)
        document = await despite_throttling(cluster.read, query_for(kind, ref.namespace), ref.name)
        return for_display({**document, "apiVersion": kind.api_version, "kind": kind.name})

    async def as_it_is(self, context: str, kind: Kind, ref: Ref) -> Document:
        """Whole and unmasked."""
        return await despite_throttling((await self._cluster(context)).read, query_for(kind, ref.namespace), ref.name)

    async def past_reader(self, place: Place, period: timedelta, claim: "Claim", gaps: Gaps) -> "PastReader":
        """Raises `ClusterError` if nothing can be listed."""
        from kdtui.discovery.past.inventory import Inventory  # They would slow every launch.
        from kdtui.discovery.past.reader import PastReader

        reconciler = await self._connections.open(place.context)
        inventory = Inventory(reconciler, "" if place.namespace == ALL_NAMESPACES else place.namespace, gaps)
        await inventory.load()
        return PastReader(reconciler, inventory, reconciler.runtime.clock() - period, claim, gaps)

    async def documents(self, place: Place, kind: Kind, name: str = "") -> list[Document]:
        """Whole and unmasked. One object too comes by a list, which is the right that a watch of it needs anyway."""
        query = Query(
            kind, kind.scope(place.namespace), Resource, fields=f"metadata.name={_escaped(name)}" if name else ""
        )
        documents = await despite_throttling((await self._cluster(place.context)).documents, query)
        return [document | {"apiVersion": kind.api_version, "kind": kind.name} for document in documents]

    async def kubectl_flags(self, context: str) -> tuple[str, ...]:
        reconciler = await self._connections.open(context)
        return reconciler.runtime.context.kubectl_flags

    async def events(self, context: str, ref: Ref) -> tuple[ClusterEvent, ...]:
        """Those of either type about one object, as far as one page has them."""
        # A kubelet puts its node's name where the UID belongs, so a node's are found by name.
        by_name = f"involvedObject.kind={ref.kind},involvedObject.name={ref.name}"
        fields = by_name if ref.is_a(NODE) else f"involvedObject.uid={ref.uid}"
        cluster = await self._cluster(context)
        page = await despite_throttling(cluster.page, Query(EVENT, ref.namespace, ClusterEvent, fields=fields))
        return tuple(found for found in page.items if isinstance(found, ClusterEvent))

    async def endpoint_slices(self, context: str, service: Ref) -> tuple[EndpointSlice, ...]:
        query = Query(ENDPOINT_SLICE, service.namespace, EndpointSlice, labels=f"{SERVICE_LABEL}={service.name}")
        cluster = await self._cluster(context)
        page = await despite_throttling(cluster.page, query)
        return tuple(found for found in page.items if isinstance(found, EndpointSlice))

    async def log(
        self, context: str, pod: Ref, container: str, *, previous: bool = False, tail: int | None = None
    ) -> list[bytes]:
        """As `kubectl logs` would print it, whichever run that is."""
        request = LogRequest(
            namespace=pod.namespace, pod=pod.name, container=container, previous=previous, tail=tail, is_evidence=True
        )
        return await read_log(await self._cluster(context), request)

    async def log_of_run(self, context: str, pod: Pod, container: str, run: Run, *, tail: int) -> list[bytes]:
        return await read_run(await self._cluster(context), pod, container, run, tail)

    async def kinds(self, context: str | None) -> Sequence[Kind]:
        cluster = await self._cluster(context)
        return await despite_throttling(cluster.kinds)

    async def namespaces(self, context: str) -> list[str]:
        return await self.names(Place(context, ALL_NAMESPACES), NAMESPACE.plural)

    async def names(self, place: Place, kind: str) -> list[str]:
        objects = await self._first_page(place, await self.kind(place.context, kind), Object)
        return sorted({found.metadata.name for found in objects})

    async def pods(self, place: Place) -> list[Pod]:
        return [found for found in await self._first_page(place, POD, Pod) if isinstance(found, Pod)]

    async def why_no_namespace(self, place: Place) -> str:
        """Empty unless it is known not to exist. A list in such a namespace succeeds, and has nothing."""
        names = []
        with suppress(ClusterError):  # Many users may not list namespaces.
            names = await self.namespaces(place.context)
            if not names:  # A saved cluster may not have them.
                return ""
        if place.namespace in (*names, ALL_NAMESPACES):
            return ""
        has_them_all = 0 < len(names) < PAGE_SIZE
        is_absent = has_them_all or await self._is_not_found(place)
        return f"There is no namespace {place.namespace}.{did_you_mean(place.namespace, names)}" if is_absent else ""

    async def _is_not_found(self, place: Place) -> bool:
        cluster = await self._cluster(place.context)
        try:
            await cluster.read(Query(NAMESPACE, "", Object), place.namespace)
        except ClusterError as error:
            return isinstance(error, NotFound)
        return False

    async def _first_page(self, place: Place, kind: Kind, shape: type[Object]) -> Sequence[Object]:
        """Enough for completion, and cheap however large the cluster is."""
        namespace = "" if place.namespace == ALL_NAMESPACES else place.namespace
        cluster = await self._cluster(place.context)
        page = await despite_throttling(cluster.page, Query(kind, kind.scope(namespace), shape))
        return page.items

    async def kind(self, context: str | None, word: str) -> Kind:
        reconciler = await self._connections.open(context)
        return await reconciler.catalog.resolve(word)

    async def _cluster(self, context: str | None) -> Cluster:
        reconciler = await self._connections.open(context)
        return reconciler.runtime.cluster


def _escaped(value: str) -> str:
    """For a field selector. The name of a role may have any character."""
    return re.sub(r"[\\,=]", r"\\\g<0>", value)
