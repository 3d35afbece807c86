"""Answers the judges' questions from what is already known, and remembers who asked what.

When an answer changes, only those who asked are told, so a change costs as much as it concerns. Asking sends no
request. What was unknown is noted as wanted, and the reconciler has it fetched with `serve`.
"""

import asyncio
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import TypeVar

from msgspec.structs import replace

from kdtui.discovery.backoff import happens_within
from kdtui.discovery.runtime import ClusterRuntime
from kdtui.discovery.trees.edits import Edits
from kdtui.discovery.trees.evidence import Evidence
from kdtui.discovery.trees.graph import Graph, Path, main_line, unindex
from kdtui.discovery.trees.revisions import Revisions
from kdtui.discovery.trees.tree_builder import TreeBuilder
from kdtui.discovery.watches.catalog import Catalog
from kdtui.discovery.watches.informers import Informers
from kdtui.discovery.watches.reads import Answer, OnDemandReads, Question
from kdtui.discovery.watches.related_objects import RelatedObjects
from kdtui.model.health.edges import Key, label_keys, selector_keys
from kdtui.model.health.judge import judge, status_of
from kdtui.model.health.lookup import ABSENT, Absent, Obstacle, Unknown, Written
from kdtui.model.health.room import is_in_motion
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import ClusterEvent, Configuration, OwnerRef, Ref
from kdtui.model.kubernetes.pod import Pod, Run
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.log_errors import LogErrors
from kdtui.model.time import Timer
from kdtui.model.tree import Entry, Presence, TreeNode
from kdtui.model.verdict import UNKNOWN, Difference

_READ_ONE_BY_ONE = (kinds.NODE, kinds.SECRET, kinds.STORAGE_CLASS, kinds.INGRESS_CLASS)
_WATCHED_WORKLOADS = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.CRON_JOB, kinds.JOB)
_OTHER_WORKLOADS = "other workloads"
_IN_MOTION = "pods in motion"
_MOST_IN_MOTION = 200  # Each pod that lacks room looks through them.
_SECONDS_FOR_A_LIST = 5
_T = TypeVar("_T")


class Lookups:
    def __init__(
        self,
        runtime: ClusterRuntime,
        informers: Informers,
        catalog: Catalog,
        graph: Graph,
        evidence: Evidence,
        revisions: Revisions,
        listed_node: Callable[[str], TreeNode | None],
        outdated: Callable[[Collection[Hashable]], None],
        claim_changed: Callable[[Entry], None],
    ) -> None:
        """`listed_node` gives a pod's verdict if a spec lists it. `outdated` is given those who must ask again."""
        self.runtime = runtime
        self.graph = graph
        self.evidence = evidence
        self.revisions = revisions
        self.listed_node = listed_node
        self.related = RelatedObjects(runtime, informers, catalog, self.changed, self._related_seen)
        self.reads = OnDemandReads(runtime, self.is_asked, lambda question: self.changed([question]))
        self.edits = Edits(runtime, self.related, self.reads, self.changed)
        self.other_workloads: dict[str, dict[str, Entry]] = {}  # By namespace and UID.
        self.pods_in_motion: dict[str, set[str]] = {}  # Their UIDs, by namespace.
        self.log_errors: dict[str, LogErrors] = {}  # By a workload's UID.
        self._outdated = outdated
        self._claim_changed = claim_changed
        self._askers: dict[Hashable, set[Hashable]] = {}  # By the key of an answer.
        self._views: dict[Hashable, View] = {}  # By asker.
        self._timers: dict[Hashable, Timer] = {}

    @contextmanager
    def asked_by(self, asker: Hashable) -> Iterator["View"]:
        """What it asks now takes the place of what it asked before. A pod asks by its UID."""
        view = View(self, asker)
        yield view
        self.forget(asker)
        view.close()
        if view.keys or view.wants:
            self._views[asker] = view
        for key in view.keys:
            self._askers.setdefault(key, set()).add(asker)
        if view.expires:
            seconds = (view.expires - view.now).total_seconds()
            self._timers[asker] = self.runtime.timers.call_later(seconds, lambda: self._outdated([asker]))

    def serve(self, asker: Hashable) -> None:
        """Starts the watches and the reads that its last questions call for."""
        if view := self._views.get(asker):
            wants, view.wants = view.wants, []
            for start in wants:
                start()
            self.related.want(view.lists)

    async def answer(self, question: Callable[["View"], _T]) -> _T:
        """For a task, which can wait for the lists that are late. After a few seconds it does without them."""
        has_changed = asyncio.Event()
        try:
            while True:
                has_changed.clear()
                with self.asked_by(has_changed) as view:
                    answer = question(view)
                self.serve(has_changed)
                is_late = any(unknown.obstacle is Obstacle.LATE for unknown in view.unknowns)
                if not (is_late and await happens_within(has_changed, _SECONDS_FOR_A_LIST)):
                    return answer
        finally:
            self.forget(has_changed)

    def forget(self, asker: Hashable) -> None:
        if view := self._views.pop(asker, None):
            for key in view.keys:
                unindex(self._askers, key, asker)
        if timer := self._timers.pop(asker, None):
            timer.cancel()

    def close(self) -> None:
        """A timer would keep all of this alive beyond the session."""
        for asker in list(self._timers):
            self.forget(asker)

    def is_asked(self, key: Hashable) -> bool:
        return key in self._askers

    def unknowns(self, askers: Iterable[Hashable]) -> set[Unknown]:
        """The answers that these askers have had to do without."""
        return {unknown for view in filter(None, map(self._views.get, askers)) for unknown in view.unknowns}

    def late_answers(self) -> int:
        return sum(unknown.obstacle is Obstacle.LATE for view in self._views.values() for unknown in view.unknowns)

    def changed(self, keys: Iterable[Hashable]) -> None:
        if askers := {asker for key in keys for asker in self._askers.get(key, ())}:
            self._outdated(askers)
        for asker in askers:
            if isinstance(asker, asyncio.Event):
                asker.set()

    def pod_changed(self, namespace: str, labels: Mapping[str, str]) -> None:
        if self._askers:
            self.changed((kinds.POD, key) for key in label_keys(namespace, labels))

    def object_changed(self, entry: Entry) -> None:
        """For an object of the graph, also if only its events or its last lines have changed."""
        ref = entry.ref
        self.changed([ref.uid])
        if ref.is_a(kinds.POD):
            self.pod_changed(ref.namespace, entry.metadata.labels)
            self._note_motion(entry)
            return
        is_a_workload = entry.presence is Presence.WATCHED and entry.resource.template is not None
        is_a_revision = ref.is_a(kinds.REPLICA_SET) and bool(entry.metadata.owner_references)
        known = self.other_workloads.get(ref.namespace, {})
        if is_a_workload and not is_a_revision and not ref.is_a(*_WATCHED_WORKLOADS):
            self.other_workloads.setdefault(ref.namespace, known)[ref.uid] = entry
        elif not known.pop(ref.uid, None):
            return
        self.changed([(_OTHER_WORKLOADS, ref.namespace)])

    def _related_seen(self, kind: Kind, entry: Entry) -> None:
        if kind == kinds.CLAIM:
            self._claim_changed(entry)
        elif kind in kinds.CONFIGURATION:
            self.edits.written(Question(kind, entry.ref.namespace, entry.ref.name))

    def _note_motion(self, pod: Entry) -> None:
        """Only a pod that begins to move is news to all. Whoever rests on one that stops is following it."""
        namespace, uid = pod.ref.namespace, pod.ref.uid
        if not (isinstance(pod.object, Pod) and is_in_motion(pod.object)) or pod.deleted:
            unindex(self.pods_in_motion, namespace, uid)
        elif uid not in self.pods_in_motion.setdefault(namespace, set()):
            self.pods_in_motion[namespace].add(uid)
            self.changed([(_IN_MOTION, namespace)])


class View:
    """The `Lookup` of one asker at one moment."""

    def __init__(self, lookups: Lookups, asker: Hashable) -> None:
        self._of = lookups
        self._asker = asker
        self._judged: dict[str, TreeNode] = {}
        self._trees: dict[tuple[str, ...], Sequence[TreeNode]] = {}
        self.now = lookups.runtime.clock()
        self.keys: set[Hashable] = set()
        self.lists: set[tuple[Kind, str]] = set()  # Those that it wants watched.
        self.wants: list[Callable[[], object]] = []  # Each starts a read.
        self.unknowns: set[Unknown] = set()
        self.consulted: set[Ref] = set()
        self.expires: datetime | None = None

    def close(self) -> None:
        """Only its questions are kept."""
        self._judged = {}
        self._trees = {}

    @property
    def kubectl_flags(self) -> tuple[str, ...]:
        return self._of.runtime.context.kubectl_flags

    def has_passed(self, time: datetime) -> bool:
        if self.now >= time:
            return True
        self.expires = min(time, self.expires or time)
        return False

    def events(self, ref: Ref) -> Sequence[ClusterEvent]:
        if ref.uid != self._asker:  # A pod is judged again after any change of its own.
            self.keys.add(ref.uid)
        return self._of.evidence.events(ref.uid)

    def latest_on(self, topic: Key) -> ClusterEvent | None:
        self.keys.add(topic)
        return self._of.evidence.latest_by_topic.get(topic)

    def last_lines(self, pod: Entry, container: str, run: Run) -> tuple[str, ...]:
        evidence = self._of.evidence
        lines = evidence.last_lines(pod.ref.uid, container, run)
        if lines is None and run.exit and isinstance(pod.object, Pod) and not pod.deleted:
            self.wants.append(partial(evidence.read, pod.object, container, run))
            self.unknowns.add(Unknown("last lines", Obstacle.LATE, may_hide_a_fault=False))
        return lines or ()

    def get(self, kind: Kind, namespace: str, name: str) -> Entry | Absent | Unknown:
        if kind in _READ_ONE_BY_ONE:
            return self._read(Question(kind, namespace, name)).found
        self.keys.add((kind, Key(kind.name, namespace, name)))
        if unknown := self._unknown_list(kind, namespace):
            return unknown
        entry = self._of.related.get(kind, namespace, name)
        return self._cited([entry])[0] if entry else ABSENT

    def written(self, kind: Kind, namespace: str, name: str) -> Written:
        question = Question(kind, namespace, name)
        if kind in kinds.CONFIGURATION and not self._of.related.unknown(kind, namespace):
            return self.watched(kind, namespace, name)
        return replace(self._read(question).written, edits=self._of.edits.of(question))

    def watched(self, kind: Kind, namespace: str, name: str) -> Written:
        question = Question(kind, namespace, name)
        self.keys.update([question, (kind, namespace), (kind, ""), (kind, Key(kind.name, namespace, name))])
        if unknown := self._of.related.unknown(kind, namespace):
            self.lists.add((kind, namespace))
            if unknown.obstacle is Obstacle.LATE:  # Few roles may list Secrets, so a denial is no news.
                self.unknowns.add(replace(unknown, may_hide_a_fault=False))
        entry = None if unknown else self._of.related.get(kind, namespace, name)
        if not (entry and isinstance(entry.object, Configuration)):
            return Written(edits=self._of.edits.of(question))
        self.rely_on(entry)
        return Written(entry.metadata.created, entry.object.metadata.changed, edits=self._of.edits.of(question))

    def all(self, kind: Kind, namespace: str) -> Sequence[Entry] | Unknown:
        self.keys.add((kind, Key(kind.name, namespace, "*")))
        return self._unknown_list(kind, namespace) or self._of.related.all(kind, namespace)

    def pointing_at(self, kind: Kind, keys: Sequence[Key]) -> Sequence[Entry] | Unknown:
        if unknown := self._unknown_list(kind, keys[0].namespace):
            return unknown
        self.keys.update((kind, key) for key in keys)
        found = {entry.ref.name: entry for key in keys for entry in self._of.related.pointing_at(kind, key)}
        return self._cited([found[name] for name in sorted(found)])

    def other_workloads(self, namespace: str) -> Sequence[Entry]:
        self.keys.add((_OTHER_WORKLOADS, namespace))
        return list(self._of.other_workloads.get(namespace, {}).values())

    def pods(self, namespace: str, selector: Selector) -> Sequence[Entry] | Unknown:
        """A spec runs only once the pods of its namespaces have been listed."""
        if (kinds.POD, namespace) in self._of.runtime.context.not_saved:
            unknown = Unknown(kinds.POD.plural, Obstacle.NOT_SAVED)
            self.unknowns.add(unknown)
            return unknown
        self.keys.update((kinds.POD, key) for key in selector_keys(namespace, selector))
        selected = self._of.graph.selected(namespace, selector)
        live = (pod for pod in selected if isinstance(pod.object, Pod) and pod.object.is_live and not pod.deleted)
        return self._cited(sorted(live, key=attrgetter("ref.name")))

    def pods_in_motion(self, namespace: str) -> Sequence[Entry]:
        self.keys.add((_IN_MOTION, namespace))
        pods = filter(
            None, map(self._of.graph.entries.get, islice(self._of.pods_in_motion.get(namespace, ()), _MOST_IN_MOTION))
        )
        present = (pod for pod in pods if isinstance(pod.object, Pod) and not pod.deleted)
        return sorted(present, key=lambda pod: (not pod.metadata.deletion_timestamp, pod.ref.name))

    def owners(self, entry: Entry) -> Sequence[Entry]:
        graph = self._of.graph
        lineage = graph.lineage(entry.ref.uid)
        owners = [graph.entries[ref.uid] for ref in reversed(main_line(lineage)[:-1])] if lineage else []
        return self._cited(owners)

    def trees_of(self, pods: Sequence[Entry]) -> Sequence[TreeNode]:
        uids = tuple(pod.ref.uid for pod in pods)
        if uids not in self._trees:
            nodes = [self._pod(pod) for pod in pods]
            self._trees[uids] = nodes  # For an owner that asks for the very pods that it owns.
            paths: dict[tuple[OwnerRef, ...], Path] = {}  # Siblings share theirs.
            for pod in pods:
                if pod.metadata.owner_references not in paths:
                    paths[pod.metadata.owner_references] = tuple(owner.ref for owner in reversed(self.owners(pod)))
            placed = [(paths[node.entry.metadata.owner_references], node) for node in nodes]
            tops = [self._of.graph.entries[path[0].uid] for path in paths.values() if path]
            self._trees[uids] = TreeBuilder(self._of.graph, self, placed).build(tops)
        return self._trees[uids]

    def judged(self, entry: Entry) -> TreeNode:
        uid = entry.ref.uid
        if uid not in self._judged:
            # A fault may lead back to the object that is being judged, of which nothing is known until then.
            self._judged[uid] = TreeNode(entry, status_of(entry, self.now), UNKNOWN)
            self._judged[uid] = judge(entry, self) if uid not in self._of.graph.children else self._with_its_pods(entry)
        return self._judged[uid]

    def change_of(self, workload: Entry) -> Difference | Unknown | None:
        self.keys.add(workload.ref.uid)
        change = self._of.revisions.change_of(workload)
        if not isinstance(change, Obstacle):
            return change
        self.wants.append(partial(self._of.revisions.read_change, workload))
        unknown = Unknown("revisions", change, may_hide_a_fault=False)
        self.unknowns.add(unknown)
        return unknown

    def log_errors(self, workload: Ref) -> LogErrors | None:
        if workload.uid != self._asker:
            self.keys.add(workload.uid)
        return self._of.log_errors.get(workload.uid)

    def known(self, ref: Ref) -> Entry | None:
        entry = self._of.graph.entries.get(ref.uid)
        return self._cited([entry])[0] if entry and entry.object else None

    def follow(self, pod: Entry) -> None:
        self.keys.add(pod.ref.uid)
        self.rely_on(pod)

    def rely_on(self, entry: Entry) -> None:
        self.consulted.add(entry.ref)

    def _cited(self, entries: list[Entry]) -> list[Entry]:
        self.consulted.update(entry.ref for entry in entries)
        return entries

    def _pod(self, pod: Entry) -> TreeNode:
        return self._of.listed_node(pod.ref.uid) or judge(pod, self)

    def _with_its_pods(self, owner: Entry) -> TreeNode:
        graph = self._of.graph
        self._judged[owner.ref.uid] = judge(owner, self)  # For a pod whose fault leads back to its owner.
        placed = []
        for uid in graph.descendants(owner.ref.uid):
            self.keys.add(uid)
            if isinstance(graph.entries[uid].object, Pod):
                path = next(path for path in graph.lineage(uid) if path[0].uid == owner.ref.uid)
                placed.append((path[:-1], self._pod(graph.entries[uid])))
        return TreeBuilder(graph, self, placed).below(owner)

    def _unknown_list(self, kind: Kind, namespace: str) -> Unknown | None:
        self.keys.update([(kind, namespace), (kind, "")])
        unknown = self._of.related.unknown(kind, namespace)
        if unknown:
            self.lists.add((kind, namespace))
            self.unknowns.add(unknown)
        return unknown

    def _read(self, question: Question) -> Answer:
        self.keys.add(question)
        answer = self._of.reads.answer(question)
        if isinstance(answer.found, Unknown):
            self.wants.append(partial(self._of.reads.keep_asking, question))
            self.unknowns.add(answer.found)
        return answer
