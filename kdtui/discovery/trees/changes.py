"""Reads a workload's revisions when they matter: as it rolls out, when it fails, and when someone asks.

Watches keep no template, so only the one line that tells the difference stays in memory.
"""

import asyncio
from collections.abc import Callable, Hashable
from contextlib import suppress
from datetime import timedelta

import msgspec
from msgspec.structs import replace

from kdtui.cluster.decoding import decode_object
from kdtui.cluster.errors import ClusterError, Forbidden, NotFound, Rejected
from kdtui.cluster.protocol import Query
from kdtui.discovery.backoff import despite_throttling
from kdtui.discovery.runtime import ClusterRuntime
from kdtui.discovery.trees.graph import Graph
from kdtui.model.bounds import keep_newest
from kdtui.model.events import Event, Hinted, Revised, RolledOn, Subject
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import ClusterEvent, Document, Ref, Resource, mapping
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.selector import label_selector
from kdtui.model.rollouts.history import REVISED, History, history_of, identity_of, what_pods_show
from kdtui.model.rollouts.past_failures import has_unknown_outcomes, is_suspected, with_past_failures
from kdtui.model.rollouts.revisions import is_observed, replica_counts, rollout_step
from kdtui.model.time import brief
from kdtui.model.tree import Entry, TreeNode
from kdtui.model.verdict import Difference, Health

_MOST_REMEMBERED = 5000
_SECONDS_FRESH = 3
_MOST_OUTCOMES = 20  # For one workload.
_WORTH_AN_AGE = timedelta(hours=1)  # A change that old may have nothing to do with a failure, so its age is told.


class Changes:
    def __init__(self, runtime: ClusterRuntime, graph: Graph, arrived: Callable[[str], None]) -> None:
        """`arrived` is told the UID of each workload whose difference has been read."""
        self._runtime = runtime
        self._graph = graph
        self._arrived = arrived
        self._outcomes: dict[
            str, dict[Hashable, bool | None]
        ] = {}  # By a workload's UID: whether each template worked.
        self._is_failing: dict[str, bool] = {}  # By a workload's UID.
        self._differences: dict[str, tuple[Hashable, Difference | None]] = {}  # With the template that each is for.
        self._hints: dict[str, str] = {}
        self._few_at_a_time = asyncio.Semaphore(4)
        self._reading_events = asyncio.Lock()
        self._recent_events: dict[Query, tuple[float, list[ClusterEvent]]] = {}  # With the time when each expires.
        self.unanswered = 0
        self.close = runtime.events.subscribe(self._heard)

    def observe(self, root: TreeNode) -> None:
        """Remembers how the present revision is doing, since the cluster forgets that once its pods are gone."""
        template = root.entry.resource.template
        if not (template and root.ref.is_a(*REVISED) and is_observed(root.entry.resource)):
            return
        self._is_failing[root.ref.uid] = root.verdict.health is Health.FAILING
        keep_newest(self._is_failing, _MOST_REMEMBERED)
        ready, _ = replica_counts(root.entry) or (0, 0)
        is_working = root.verdict.health is Health.HEALTHY and ready > 0 and not root.verdict.note
        if is_working or root.verdict.health is Health.FAILING:
            outcomes = self._outcomes.setdefault(root.ref.uid, {})
            outcomes[identity_of(template)] = self._what_its_pods_show(root) if is_working else False
            keep_newest(outcomes, _MOST_OUTCOMES)
            keep_newest(self._outcomes, _MOST_REMEMBERED)

    def tell_of_hint(self, root: TreeNode, subject: Subject) -> None:
        hint = root.verdict.note
        if hint and root.verdict.health is Health.FAILING and self._hints.get(root.ref.uid) != hint:
            self._hints[root.ref.uid] = hint
            keep_newest(self._hints, _MOST_REMEMBERED)
            self._runtime.events.publish(Hinted(self._runtime.clock(), subject, hint))

    def with_its_change(self, root: TreeNode, subject: Subject) -> TreeNode:
        if not (root.verdict.diagnosis and root.ref.is_a(*REVISED)):
            return root
        _, is_over = rollout_step(root.entry) or ("", True)
        change = self._difference(root.entry, subject) if root.verdict.health is Health.FAILING or not is_over else None
        return root.with_change(change) if change else root

    async def history(self, ref: Ref) -> History:
        """Raises `ClusterError`."""
        kind = next(kind for kind in REVISED if ref.is_a(kind))
        workload = await despite_throttling(self._runtime.cluster.read, Query(kind, ref.namespace, Resource), ref.name)
        if ref.uid not in ("", workload["metadata"]["uid"]):
            raise NotFound(f"{ref} has been deleted, and another has its name now.")
        ref = replace(ref, uid=workload["metadata"]["uid"])
        stored = await self._stored_revisions(ref, workload)
        entries = (self._graph.entries[uid] for uid in self._graph.descendants(ref.uid))
        pods = [entry.object for entry in entries if isinstance(entry.object, Pod) and not entry.deleted]
        history = history_of(ref, workload, stored, pods, self._runtime.clock(), self._outcomes.get(ref.uid, {}))
        history = await self._with_past_failures(history)
        return replace(history, is_failing=self._is_failing.get(ref.uid, False))

    async def _stored_revisions(self, ref: Ref, workload: Document) -> list[Document]:
        kind = kinds.REPLICA_SET if ref.is_a(kinds.DEPLOYMENT) else kinds.CONTROLLER_REVISION
        labels = str(label_selector(mapping(workload.get("spec")).get("selector")))
        return await despite_throttling(
            self._runtime.cluster.documents, Query(kind, ref.namespace, Resource, labels=labels)
        )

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
        """One answer serves for a moment, since a deploy may roll out hundreds of workloads at once."""
        query = Query(kinds.EVENT, namespace, ClusterEvent, fields=fields)
        async with self._reading_events:
            now = asyncio.get_running_loop().time()
            self._recent_events = {key: kept for key, kept in self._recent_events.items() if kept[0] > now}
            if query not in self._recent_events:
                documents = []
                with suppress(Forbidden, NotFound, Rejected):  # Then the outcomes stay unknown.
                    documents = await despite_throttling(self._runtime.cluster.documents, query)
                events = (decode_object(msgspec.json.encode(each), ClusterEvent) for each in documents)
                self._recent_events[query] = now + _SECONDS_FRESH, [e for e in events if isinstance(e, ClusterEvent)]
            return self._recent_events[query][1]

    def _what_its_pods_show(self, root: TreeNode) -> bool | None:
        ready = [node.pod for node in root.walk() if node.pod and node.pod.ready]
        return what_pods_show(ready, self._runtime.clock()) if ready else True

    def _heard(self, event: Event) -> None:
        if not (isinstance(event, RolledOn) and event.subject.context == self._runtime.context.name):
            return
        if entry := self._graph.entries.get(event.subject.ref.uid):
            self._difference(entry, event.subject)

    def _difference(self, entry: Entry, subject: Subject) -> Difference | None:
        """None until it has been read."""
        workload = entry.resource
        has_only_ever_had_one = workload.metadata.generation == 1 or workload.metadata.revision == 1
        if not workload.template or has_only_ever_had_one or not is_observed(workload):
            return None
        # Recreate numbers a revision only once the old pods are gone, and before that there is none to read.
        identity = identity_of(workload.template), workload.metadata.revision
        known_for, difference = self._differences.get(entry.ref.uid, (None, None))
        if known_for == identity:
            return difference
        self._differences[entry.ref.uid] = identity, None
        keep_newest(self._differences, _MOST_REMEMBERED)
        self.unanswered += 1
        self._runtime.tasks.spawn(self._read(subject, identity), "reading revisions")
        return None

    async def _read(self, subject: Subject, identity: Hashable) -> None:
        ref = subject.ref
        try:
            async with self._few_at_a_time:
                history = await self.history(ref)
        except ClusterError:
            return  # The line is only a help, and `history` says why there is none.
        finally:
            self.unanswered -= 1
        current, earlier = history.current, history.way_back
        if not (current and earlier and self._differences.get(ref.uid) == (identity, None)):
            return
        now = self._runtime.clock()
        # A rollback uses an old revision again, whose age says nothing of when that was.
        is_used_again = len(current.numbers) > 1 or current.created < earlier.created
        made = now if is_used_again else current.created
        age = f", {brief(now - made)} ago" if now - made > _WORTH_AN_AGE else ""
        difference = Difference(f"since revision {earlier.number}{age}", current.words_since(earlier))
        self._differences[ref.uid] = identity, difference
        self._runtime.events.publish(Revised(made, subject, current.number, difference))
        self._arrived(ref.uid)
