"""One list of each kind that a timeline is made of, and who owns what in them."""

import asyncio
from typing import TYPE_CHECKING

import msgspec
from msgspec import Raw, Struct

from kdtui.cluster.errors import ClusterError, NotFound
from kdtui.cluster.protocol import Query
from kdtui.discovery.backoff import despite_throttling
from kdtui.discovery.watches.related_objects import obstacle_of
from kdtui.model.health.lookup import Obstacle, Unknown
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import ClusterEvent, Object, Ref, Whole
from kdtui.model.kubernetes.pod import Pod, prefix_of_pods
from kdtui.model.timeline import writes
from kdtui.model.timeline.entries import cron_job_of
from kdtui.model.timeline.revisions import SCALING
from kdtui.model.timeline.wording import Gaps

if TYPE_CHECKING:
    from kdtui.discovery.trees.reconciler import Reconciler

_PAGE_SIZE = 5000
_MOST_OF_A_KIND = 20_000
_LISTS_AT_ONCE = 4
_OWNERS = (kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.JOB)


class Listed(Struct, frozen=True, gc=False):
    ref: Ref
    object: Object
    data: Raw

    @property
    def document(self) -> Document:
        return msgspec.json.decode(self.data, type=Document)


class _Items(Struct):
    items: list[Raw] | None = None


class Inventory:
    """It is empty until `load`. What could not be listed is in `gaps`."""

    def __init__(self, reconciler: "Reconciler", namespace: str, gaps: Gaps) -> None:
        """An empty `namespace` is all of them."""
        self._reconciler = reconciler
        self._runtime = reconciler.runtime
        self._namespace = namespace
        self._gaps = gaps
        self._few_at_a_time = asyncio.Semaphore(_LISTS_AT_ONCE)
        self._makers: dict[tuple[str, str], Ref] = {}  # By the namespace and the prefix of their pods' names.
        self._answers = 0
        self._failure: ClusterError | None = None
        self.objects: dict[str, Listed] = {}  # By UID, like the next.
        self.pods: dict[str, Pod] = {}
        self.warnings: list[ClusterEvent] = []
        self.scalings: list[ClusterEvent] = []

    async def load(self) -> None:
        """Raises `ClusterError` if nothing at all can be listed."""
        known_kinds = [kind for kind in (*_OWNERS, *kinds.CONFIGURATION, *writes.WRITTEN_KINDS) if kind.version]
        await asyncio.gather(self._load_pods(), self._load_events(), *map(self._load, known_kinds))
        if self._failure and not self._answers:
            raise self._failure
        rare_kinds = await self._reconciler.catalog.those_served([kinds.ROLLOUT, *kinds.ROUTES])
        if any(each.ref.is_a(kinds.STATEFUL_SET, kinds.DAEMON_SET) for each in self.objects.values()):
            rare_kinds.append(kinds.CONTROLLER_REVISION)
        await asyncio.gather(*map(self._load, rare_kinds))
        for each in self.objects.values():
            if each.ref.is_a(kinds.REPLICA_SET, kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.JOB, kinds.CRON_JOB):
                self._makers[each.ref.namespace, prefix_of_pods(each.ref.name)] = each.ref

    def owners_of(self, ref: Ref) -> list[Ref]:
        """The nearest is first."""
        known = self.objects[ref.uid].object if ref.uid in self.objects else self.pods.get(ref.uid)
        if known:
            owners = self._chain_above(known)
        else:
            maker = self._maker_of(ref)
            owners = [maker, *self._chain_above(self.objects[maker.uid].object)] if maker else []
        return owners

    def _maker_of(self, gone: Ref) -> Ref | None:
        """Of a pod or a Job that is gone, only its name tells whose it was. A CronJob's pod has two suffixes."""
        if not gone.is_a(kinds.POD, kinds.JOB):
            return None
        prefixes = (gone.name[:-5], prefix_of_pods(gone.name.rpartition("-")[0]), prefix_of_pods(cron_job_of(gone)))
        return next(filter(None, (self._makers.get((gone.namespace, prefix)) for prefix in prefixes)), None)

    def _chain_above(self, owned: Object) -> list[Ref]:
        owners: dict[str, Ref] = {}
        metadata = owned.metadata
        while (owner := next(iter(metadata.owner_references), None)) and owner.uid not in owners:
            owners[owner.uid] = Ref(owner.api_version, owner.kind, metadata.namespace, owner.name, owner.uid)
            if owner.uid not in self.objects:
                break
            metadata = self.objects[owner.uid].object.metadata
        return list(owners.values())

    async def _load(self, kind: Kind) -> None:
        shape = Object if kind in kinds.CONFIGURATION else Whole
        self.objects |= {each.ref.uid: each for each in await self._list(kind, shape)}

    async def _load_pods(self) -> None:
        pods = self._reconciler.watched_pods(self._namespace)
        if pods is None:
            pods = [each.object for each in await self._list(kinds.POD, Pod)]
        self.pods = {pod.metadata.uid: pod for pod in pods if isinstance(pod, Pod)}

    async def _load_events(self) -> None:
        for events, fields in ((self.warnings, "type=Warning"), (self.scalings, f"reason={SCALING}")):
            listed = await self._list(kinds.EVENT, ClusterEvent, fields)
            events += (each.object for each in listed if isinstance(each.object, ClusterEvent))

    async def _list(self, kind: Kind, shape: type[Object], fields: str = "") -> list[Listed]:
        query = Query(kind, self._namespace, shape, fields, is_one_off=True, page_size=_PAGE_SIZE)
        listed: list[Listed] = []
        token = ""
        try:
            async with self._few_at_a_time:
                while len(listed) < _MOST_OF_A_KIND:
                    page = await despite_throttling(self._runtime.cluster.page, query, token)
                    items = msgspec.json.decode(page.raw, type=_Items).items or ()
                    listed += (Listed(each.ref(kind), each, data) for each, data in zip(page.items, items, strict=True))
                    self._answers += 1
                    if not (token := page.more):
                        return listed
        except NotFound:  # The cluster does not serve the kind.
            return []
        except ClusterError as error:
            self._failure = error if kind == kinds.POD else self._failure or error
            self._gaps.unknowns.add(Unknown(kind.plural, obstacle_of(error)))
            return []
        self._gaps.unknowns.add(Unknown(kind.plural, Obstacle.TOO_MANY))
        return listed
