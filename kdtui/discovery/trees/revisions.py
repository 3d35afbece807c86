"""Remembers how each workload's revisions did, and reads them as it rolls out, when it fails, and when someone asks.

Watches keep no template, so only the one line that tells the difference stays in memory.
"""

import asyncio
from collections.abc import Callable, Hashable
from contextlib import suppress
from datetime import datetime

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from kdtui.cluster.decoding import decode_object
from kdtui.cluster.errors import ClusterError, Forbidden, NotFound, Rejected
from kdtui.cluster.protocol import Query
from kdtui.discovery.backoff import Backoff, despite_throttling
from kdtui.discovery.runtime import ClusterRuntime
from kdtui.discovery.trees.deployers import Deployers
from kdtui.discovery.trees.graph import Graph
from kdtui.discovery.watches.reads import RecentLists
from kdtui.discovery.watches.related_objects import obstacle_of
from kdtui.model.bounds import keep_newest
from kdtui.model.errors import KdtuiError
from kdtui.model.events import Revised, Subject
from kdtui.model.health.lookup import Obstacle
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import mapping
from kdtui.model.kubernetes.objects import ClusterEvent, Object, Ref, Resource
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.selector import label_selector
from kdtui.model.rollouts.history import History, Sighting, history_of, identity_of, last_start_of, what_pods_show
from kdtui.model.rollouts.past_failures import has_unknown_outcomes, is_suspected, with_past_failures
from kdtui.model.rollouts.revisions import REVISED, adapter_of, is_observed, present_template, replica_counts
from kdtui.model.rollouts.settings import settings_of
from kdtui.model.timeline.revisions import beginning_of, news_of, writer_at
from kdtui.model.tree import Entry, TreeNode
from kdtui.model.verdict import Code, Deployer, Difference, Health

_MOST_WORKLOADS = 5000
_MOST_OUTCOMES = 20  # For one workload.
_MOST_OTHERS = 20  # Workloads of a release whose histories are read for one rollback.
_MOST_CONFIG_MAPS = 30  # That are read for one history.


class _Memory(Struct):
    """Of one workload."""

    outcomes: dict[Hashable, Sighting] = field(default_factory=dict)  # By the identity of a template.
    is_failing: bool = False
    template: Hashable = None  # Its identity.
    template_since: datetime | None = None  # Set if it was seen to come.
    asked_for: Hashable = None  # The revision whose change has been read, or is being read.
    change: Difference | None = None
    obstacle: Obstacle | None = None  # To that read.
    as_another: tuple[object, History] | None = None  # For the rest of its release, with the state that it was read in.
    one_read_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)


class Revisions:
    def __init__(
        self,
        runtime: ClusterRuntime,
        graph: Graph,
        lists: RecentLists,
        deployers: Deployers,
        subject_of: Callable[[Ref], Subject],
        arrived: Callable[[str], None],
    ) -> None:
        """`arrived` is told the UID of each workload whose read has ended or has failed."""
        self._runtime = runtime
        self._graph = graph
        self._lists = lists
        self._deployers = deployers
        self._subject_of = subject_of
        self._arrived = arrived
        self._memories: dict[str, _Memory] = {}  # By UID.
        self._few_at_a_time = asyncio.Semaphore(4)

    def record(self, workload: TreeNode) -> None:
        """The cluster forgets how a revision did once its pods are gone."""
        resource, verdict = workload.entry.resource, workload.verdict
        template = present_template(workload.entry, workload.children)
        if not (template and is_observed(resource)):
            return
        memory = self._memory_of(workload.ref)
        memory.is_failing = verdict.health is Health.FAILING
        ready, _ = replica_counts(workload.entry) or (0, 0)
        if memory.is_failing and verdict.code is not Code.STUCK_ON_OLD_POD:  # That is the earlier revision's fault.
            memory.outcomes[identity_of(template)] = Sighting(has_worked=False)
        elif verdict.health is Health.HEALTHY and ready > 0 and not verdict.rest:  # At rest, old pods may be all.
            pods = [node.pod for node in workload.walk() if node.pod and node.pod.ready]
            has_worked = what_pods_show(pods, self._runtime.clock()) if pods else True
            memory.outcomes[identity_of(template)] = Sighting(has_worked, last_start_of(pods))
        keep_newest(memory.outcomes, _MOST_OUTCOMES)

    def sighted(self, workload: Entry) -> None:
        """A rollback makes no object that has its time, and Recreate makes one only once the old pods are gone."""
        resource = workload.resource
        if workload.ref.is_a(*REVISED) and resource.template:
            memory, template = self._memory_of(workload.ref), identity_of(resource.template)
            if template != memory.template:
                takes_effect = memory.template is not None and not resource.get("spec.paused")
                memory.template = template
                memory.template_since = self._runtime.clock() if takes_effect else None

    def change_of(self, workload: Entry) -> Difference | Obstacle | None:
        """None if there is nothing to compare. It starts no read."""
        revision = _revision_of(workload)
        if revision is None:
            return None
        memory = self._memories.get(workload.ref.uid)
        return (memory.obstacle or memory.change) if memory and memory.asked_for == revision else Obstacle.LATE

    def read_change(self, workload: Entry) -> None:
        """Once for each revision."""
        revision = _revision_of(workload)
        memory = self._memory_of(workload.ref)
        if revision not in (None, memory.asked_for):
            memory.asked_for = revision
            memory.change = None
            memory.obstacle = Obstacle.LATE
            self._runtime.tasks.spawn(self._read_change(workload.ref, memory, revision), "reading revisions")

    async def history(self, ref: Ref) -> History:
        """Raises `ClusterError`."""
        cluster = self._runtime.cluster
        kind = next(kind for kind in REVISED if ref.is_a(kind))
        workload = await despite_throttling(cluster.read, Query(kind, ref.namespace, Resource), ref.name)
        if ref.uid not in ("", workload["metadata"]["uid"]):
            raise NotFound(f"{ref} has been deleted, and another has its name now.")
        ref = replace(ref, uid=workload["metadata"]["uid"])
        labels = str(label_selector(mapping(workload.get("spec")).get("selector")))
        stored_revisions = Query(adapter_of(ref).stored_as, ref.namespace, Resource, labels=labels)
        stored = await despite_throttling(cluster.documents, stored_revisions)
        entries = (self._graph.entries[uid] for uid in self._graph.descendants(ref.uid))
        pods = [entry.object for entry in entries if isinstance(entry.object, Pod) and not entry.deleted]
        memory = self._memories.get(ref.uid, _Memory())
        history = history_of(ref, workload, stored, pods, self._runtime.clock(), memory.outcomes)
        history = await self._with_settings(await self._with_past_failures(history))
        return replace(history, is_failing=memory.is_failing)

    async def others_of_its_release(self, history: History) -> list[History]:
        """Of the workloads that are watched, and that may have had a revision which failed."""
        release = msgspec.convert(history.workload, Object).metadata.annotations.release
        others = []
        for entry in self._graph.entries.values() if release else ():
            is_another = (
                entry.ref.is_a(*REVISED) and entry.ref != history.ref and entry.ref.namespace == history.ref.namespace
            )
            if is_another and entry.metadata.annotations.release == release and (entry.metadata.generation or 1) > 1:
                others.append(entry)
        return list(filter(None, await asyncio.gather(*map(self._as_another, others[:_MOST_OTHERS]))))

    async def _as_another(self, workload: Entry) -> History | None:
        """One read serves until the workload changes, since an upgrade has all of a release's workloads ask."""
        memory = self._memory_of(workload.ref)
        state = (workload.object, memory.is_failing)
        async with memory.one_read_at_a_time:
            if not memory.as_another or memory.as_another[0] != state:
                try:
                    memory.as_another = state, await self.history(workload.ref)
                except (Forbidden, NotFound):
                    return None
            return memory.as_another[1]

    def _memory_of(self, ref: Ref) -> _Memory:
        memory = self._memories.setdefault(ref.uid, _Memory())
        keep_newest(self._memories, _MOST_WORKLOADS)
        return memory

    async def _with_past_failures(self, history: History) -> History:
        if not has_unknown_outcomes(history):
            return history
        warnings = await self._events(history.ref.namespace, "type=Warning")
        if not is_suspected(history, warnings):
            return history
        starts = await self._events(history.ref.namespace, "reason=Started")
        stops = await self._events(history.ref.namespace, "reason=Killing")
        return with_past_failures(history, [*warnings, *starts, *stops], self._runtime.clock())

    async def _events(self, namespace: str, fields: str) -> list[ClusterEvent]:
        documents = []
        with suppress(Forbidden, NotFound, Rejected):  # Then the outcomes stay unknown.
            documents = await self._lists.of(Query(kinds.EVENT, namespace, ClusterEvent, fields=fields))
        decoded = (decode_object(msgspec.json.encode(each), ClusterEvent) for each in documents)
        return [event for event in decoded if isinstance(event, ClusterEvent)]

    async def _with_settings(self, history: History) -> History:
        """A generator's earlier ConfigMap usually still exists. If one cannot be read, only its name is told."""
        query = Query(kinds.CONFIG_MAP, history.ref.namespace, Resource)
        settings = {}
        for name in sorted(history.renamed_config_maps)[:_MOST_CONFIG_MAPS]:
            with suppress(Forbidden, NotFound, Rejected):
                document = await despite_throttling(self._runtime.cluster.read, query, name)
                settings[name] = settings_of(kinds.CONFIG_MAP, document)
        return history.with_revisions([replace(each, settings=settings) for each in history.revisions])

    async def _read_change(self, ref: Ref, memory: _Memory, revision: Hashable) -> None:
        """A failure is tried again until the workload has another revision, or is gone. A refusal is final."""
        backoff = Backoff(0.5, 60)
        while memory.asked_for == revision:
            try:
                async with self._few_at_a_time:
                    history = await self.history(ref)
                    deployer = await self._deployer_of(history)
            except KdtuiError as error:
                failure: KdtuiError | None = error
            else:
                failure = None
            if memory.asked_for != revision:
                return
            if failure is None:
                self._note_change(history, deployer, memory)
            elif isinstance(failure, NotFound | Rejected) or not isinstance(failure, ClusterError):
                memory.obstacle = None
            else:
                memory.obstacle = obstacle_of(failure)
            self._arrived(ref.uid)
            if memory.obstacle is not Obstacle.FAILING:
                return
            await backoff.pause()

    async def _deployer_of(self, history: History) -> Deployer | None:
        """Whether configuration is suspected is known only when the workload is judged."""
        earlier = history.way_back
        if not earlier:
            return None
        others = await self.others_of_its_release(history)
        deployer = await self._deployers.undoing(history, earlier, others, doubts_configuration=False)
        if not deployer:
            return None
        in_doubt = await self._deployers.undoing(history, earlier, others, doubts_configuration=True)
        return replace(deployer, way_back_with_configuration=(in_doubt or deployer).way_back)

    def _note_change(self, history: History, deployer: Deployer | None, memory: _Memory) -> None:
        now = self._runtime.clock()
        memory.obstacle = None
        change = history.latest_change(now)
        memory.change = change and replace(change, deployer=deployer)
        subject = self._subject_of(history.ref)
        # One that a rollback has brought back is the newest only once its controller has renumbered it.
        if memory.change and history.current and history.current is history.revisions[0] and subject.specs:
            time = beginning_of(min(memory.template_since or now, history.rolled_out_at or now), history.workload)
            writer = writer_at(time, history.workload)
            event = Revised(time, subject, history.current.number, memory.change, news_of(history), writer)
            self._runtime.events.publish(event)


def _revision_of(entry: Entry) -> Hashable:
    """None unless the workload has a revision that can be compared with an earlier one."""
    workload = entry.resource
    has_only_ever_had_one = workload.metadata.generation == 1 or workload.metadata.revision == 1
    if entry.ref.is_a(kinds.ROLLOUT):  # Its template may be another object's, which leaves its own generation alone.
        has_only_ever_had_one = workload.metadata.revision <= 1
    identity = adapter_of(entry.ref).current_hash(workload) or (workload.template and identity_of(workload.template))
    if not identity or has_only_ever_had_one or not is_observed(workload):
        return None
    # Recreate numbers a revision only once the old pods are gone, and before that there is none to read.
    return identity, workload.metadata.revision
