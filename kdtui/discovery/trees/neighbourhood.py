"""Answers the rules' questions about a tree's surroundings, and remembers who asked what.

When an answer changes, only those who asked are told. So a neighbour's change costs as much as it concerns.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from kdtui.discovery.neighbours.index import RelationIndex, all_of
from kdtui.discovery.neighbours.questions import OnDemandReads
from kdtui.discovery.neighbours.watches import NeighbourWatches
from kdtui.discovery.runtime import ClusterRuntime
from kdtui.discovery.trees.evidence import Evidence
from kdtui.discovery.trees.graph import Graph, unindex
from kdtui.model.health.edges import Key, label_keys, selector_keys
from kdtui.model.health.lookup import Answer
from kdtui.model.health.pod_facts import PodFacts
from kdtui.model.health.pods import judge_pod
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import ClusterEvent, Ref
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.time import Timer
from kdtui.model.tree import Entry, Presence
from kdtui.model.verdict import UNKNOWN, Verdict

_ANYTHING = Key("", "", "")  # Everyone asks this, and is told when a watch has listed or failed.


def _pods_key(selecting: Key) -> Key:
    return Key(kinds.POD.name, selecting.namespace, selecting.name)


def _events_key(uid: str) -> Key:
    return Key(kinds.EVENT.name, "", uid)


def _workloads_key(namespace: str) -> Key:
    return all_of("workloads", namespace)


class RelatedObjects:
    def __init__(
        self,
        runtime: ClusterRuntime,
        graph: Graph,
        evidence: Evidence,
        outdated: Callable[[Collection[Hashable]], None],
        claim_changed: Callable[[Entry], None],
    ) -> None:
        """`outdated` is given those whose answers no longer hold."""
        self.runtime = runtime
        self.graph = graph
        self.evidence = evidence
        self.index = RelationIndex()
        self.watches = NeighbourWatches(runtime, self._seen, self._settled)
        self.questions = OnDemandReads(runtime, self._is_asked, lambda key: self._changed([key]))
        self.workloads: dict[str, dict[str, Entry]] = {}  # The top-level ones, by namespace and UID.
        self.is_open = False
        self._outdated = outdated
        self._claim_changed = claim_changed
        self._askers: dict[Key, set[Hashable]] = {}
        self._asked: dict[Hashable, set[Key]] = {}
        self._timers: dict[Hashable, Timer] = {}

    @property
    def is_known(self) -> bool:
        """Nothing is on its way, for the questions that have been asked so far."""
        return self.is_open and self.watches.is_settled and not self.questions.unanswered

    def cover(self, namespaces: Collection[str]) -> None:
        self.watches.cover(namespaces)
        if not self.is_open:
            self.is_open = True
            self._changed([_ANYTHING])

    @contextmanager
    def asked_by(self, asker: Hashable) -> Iterator["View"]:
        """What it asks now takes the place of what it asked before."""
        self.forget(asker)
        view = View(self)
        yield view
        self._asked[asker] = view.keys
        for key in view.keys:
            self._askers.setdefault(key, set()).add(asker)
        if view.expires:
            seconds = (view.expires - view.now).total_seconds()
            self._timers[asker] = self.runtime.timers.call_later(seconds, lambda: self._outdated([asker]))

    def forget(self, asker: Hashable) -> None:
        for key in self._asked.pop(asker, ()):
            unindex(self._askers, key, asker)
        if timer := self._timers.pop(asker, None):
            timer.cancel()

    def object_changed(self, entry: Entry) -> None:
        """Of the graph."""
        ref = entry.ref
        if ref.is_a(kinds.POD):
            if self.is_open:
                self._changed(map(_pods_key, label_keys(ref.namespace, entry.metadata.labels)))
        elif ref.is_a(*kinds.WORKLOADS):
            self._workload_changed(entry)

    def events_changed(self, uid: str) -> None:
        self._changed([_events_key(uid)])

    def _workload_changed(self, entry: Entry) -> None:
        ref = entry.ref
        known = self.workloads.setdefault(ref.namespace, {})
        before = known.pop(ref.uid, None)
        is_a_revision = ref.is_a(kinds.REPLICA_SET, kinds.JOB) and bool(entry.metadata.owner_references)
        if entry.presence is Presence.WATCHED and not is_a_revision:
            known[ref.uid] = entry
        after = known.get(ref.uid)
        if (before and before.resource.template) != (after and after.resource.template) or bool(before) != bool(after):
            self._changed([_workloads_key(ref.namespace)])
        if not known:
            del self.workloads[ref.namespace]

    def _seen(self, entry: Entry) -> None:
        if entry.ref.is_a(kinds.CLAIM):
            self._claim_changed(entry)
        self._changed(self.index.put(entry))

    def _settled(self) -> None:
        if self.watches.is_settled:
            self.watches.tell_of_denials()
            self._changed([_ANYTHING])

    def _is_asked(self, key: Key) -> bool:
        return key in self._askers

    def _changed(self, keys: Iterable[Key]) -> None:
        if askers := {asker for key in keys for asker in self._askers.get(key, ())}:
            self._outdated(askers)


class View:
    """`Lookup`, for one asker at one moment."""

    def __init__(self, neighbourhood: RelatedObjects) -> None:
        self._of = neighbourhood
        self.now = neighbourhood.runtime.clock()
        self.keys = {_ANYTHING}
        self.consulted: set[Ref] = set()
        self.expires: datetime | None = None

    def get(self, key: Key) -> Entry | None:
        self.keys.add(key)
        entry = self._of.index.get(key)
        self.rely_on([entry] if entry else [])
        return entry

    def lacks(self, key: Key) -> bool:
        return self.get(key) is None and self._of.watches.knows_all(key.kind, key.namespace)

    def all(self, kind: str, namespace: str) -> Sequence[Entry]:
        self.keys.add(all_of(kind, namespace))
        return self.rely_on(self._of.index.all(kind, namespace))

    def pointing_at(self, key: Key) -> Sequence[Entry]:
        self.keys.add(key)
        return self.rely_on(self._of.index.pointing_at(key))

    def pods(self, namespace: str, selector: Selector) -> Sequence[Entry]:
        self.keys.update(map(_pods_key, selector_keys(namespace, selector)))
        graph = self._of.graph
        pods = (graph.entries[uid] for uid in graph.pods.get(namespace, ()))
        selected = [pod for pod in pods if not pod.deleted and selector.matches(pod.metadata.labels)]
        return self.rely_on(sorted(selected, key=lambda pod: pod.ref.name))

    def workloads(self, namespace: str) -> Sequence[Entry]:
        self.keys.add(_workloads_key(namespace))
        return list(self._of.workloads.get(namespace, {}).values())

    def rely_on(self, entries: Sequence[Entry]) -> Sequence[Entry]:
        self.consulted.update(entry.ref for entry in entries)
        return entries

    def judge_pod(self, pod: Entry) -> Verdict:
        if not isinstance(pod.object, Pod):
            return UNKNOWN
        last_lines = self._of.evidence.last_lines(pod.ref.uid)
        verdict = judge_pod(PodFacts(pod.ref, pod.object, self.now, self.events(pod.ref), last_lines))
        if verdict.expires:
            self.look_again(verdict.expires)
        return verdict

    def events(self, ref: Ref) -> Sequence[ClusterEvent]:
        self.keys.add(_events_key(ref.uid))
        return self._of.evidence.events(ref.uid)

    def ask(self, kind: Kind, namespace: str, name: str) -> Answer | None:
        key = Key(kind.name, namespace, name)
        self.keys.add(key)
        return self._of.questions.ask(kind, key)

    def look_again(self, time: datetime) -> None:
        self.expires = min(time, self.expires or time)
