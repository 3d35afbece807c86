"""Keeps one cluster's specs in step with what its informers see.

Informers change the graph and queue keys: an object's UID, or a spec's tracker. Each key is then reconciled from the
current state, not from the event, so neither the order nor the number of events matters.

The sync protocol keeps half a tree from ever being shown as a whole one:

1. A new or edited spec is *unstarted*, and its status is "waiting". Reconciling it plans its informers and holds them.
2. It is planned again whenever one of those settles (lists or fails), a target comes or goes, or kinds are learnt.
3. A pod's unknown owner gets a placeholder, which is *pending* until an informer or a request has answered for it.
4. Each turn ends in `_finish_turn`. Only with the queue empty and no owner pending does it make automatic specs, since
   until then a pod may yet turn out to be covered. Only with the queue empty does it close informers that nobody needs.
5. An unstarted spec *starts* at such a moment, if its required informers have settled and its pods are listed. If the
   pods cannot be listed, it keeps waiting, with that reason. Once started, it stays so through any outage.
6. The cluster is `synced` when nothing is on its way: no informer holds it up, no key is queued, no owner is pending,
   and each spec has started or has a reason why it cannot. Crashes' last lines come when they can.
7. It is `settled` when, besides, every spec has been reviewed and no judge lacks an answer that is on its way.
"""

import asyncio
from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress

from kdtui.cluster.errors import NotFound
from kdtui.discovery.backoff import happens_within
from kdtui.discovery.logs.streams import LogStreams
from kdtui.discovery.runtime import ClusterRuntime, InternalError, describe_crash
from kdtui.discovery.trees.auto_specs import AutoSpecMaker
from kdtui.discovery.trees.deployers import Deployers
from kdtui.discovery.trees.error_counts import ErrorCounts
from kdtui.discovery.trees.evidence import Evidence, NormalEvents
from kdtui.discovery.trees.graph import Graph, Path, main_line
from kdtui.discovery.trees.listings import Listings, public
from kdtui.discovery.trees.lookups import Lookups
from kdtui.discovery.trees.owners import Owners
from kdtui.discovery.trees.plan import Plan, Planner
from kdtui.discovery.trees.queue import KeyQueue
from kdtui.discovery.trees.releases import Releases
from kdtui.discovery.trees.review import Review
from kdtui.discovery.trees.revisions import Revisions
from kdtui.discovery.trees.spec_index import SpecIndex
from kdtui.discovery.trees.tracker import Tracker, pods_problem
from kdtui.discovery.watches.catalog import Catalog
from kdtui.discovery.watches.informers import Informer, Informers, Need, query_for, why_undecodable
from kdtui.discovery.watches.reads import Question, RecentLists
from kdtui.discovery.watches.related_objects import obstacle_of
from kdtui.model.events import ITSELF, Connection, Subject
from kdtui.model.health.lookup import Obstacle, Unknown
from kdtui.model.health.neighbours import NEIGHBOUR_KINDS
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import ClusterEvent, Object, Ref, Resource, Undecodable
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.log_errors import Following
from kdtui.model.masking.known import known_credentials
from kdtui.model.operations.applied import Applied
from kdtui.model.rollouts.settings import Edit
from kdtui.model.spec import ALL_NAMESPACES, Spec
from kdtui.model.tree import SYNCING, Entry, Presence, Problem, SpecStatus

_SECONDS_WITHOUT_AN_ANSWER = 5  # Then `settled` gives up on those that are left.
_MOST_SECONDS_TO_SETTLE = 30
_KEYS_PER_TURN = 50  # Then the keyboard gets a turn.
_ROOTS_WITH_NO_REST = 50
_REST_FOR_EACH_ROOT = 0.0005  # Seconds, like the next.
_LONGEST_REST = 0.5
_LINGER_SECONDS = 300  # An automatic spec outlives a finished, deleted workload, so that its outcome is seen.

_Key = str | Tracker


class Reconciler:
    def __init__(
        self, runtime: ClusterRuntime, logs: LogStreams | None, turn_ended: Callable[[Collection[Spec]], None]
    ) -> None:
        """`turn_ended` is given the specs whose status has changed."""
        self.runtime = runtime
        self.catalog = Catalog(runtime, self._kinds_changed)
        self.evidence = Evidence(runtime, self._evidence_arrived, lambda topic: self._lookups.changed([topic]))
        self._shows_neighbours = False
        self._turn_ended = turn_ended
        self._queue: KeyQueue[_Key] = KeyQueue(runtime.timers)
        self._graph = Graph()
        self._index = SpecIndex()
        self._informers = Informers(runtime, self)
        releases = Releases(runtime, self._informers, self._plan_all_again)
        self._planner = Planner(runtime.context, self._graph, self.catalog, self._informers, releases)
        self._normal_events = NormalEvents(self._informers, released=self._queue.add)
        lists = RecentLists(runtime)
        self.deployers = Deployers(self.catalog, lists, runtime.context.kubectl_flags)
        self.revisions = Revisions(runtime, self._graph, lists, self.deployers, self.subject_of, self._evidence_arrived)
        self._lookups = Lookups(
            runtime,
            self._informers,
            self.catalog,
            self._graph,
            self.evidence,
            self.revisions,
            listed_node=self._index.node_of,
            outdated=self._outdated,
            claim_changed=lambda claim: self._normal_events.reconcile(claim, Need.OPTIONAL),
        )
        self._owners = Owners(runtime, self._informers, self.catalog, self._graph, self._lookups.reads, self._store)
        self._listings = Listings(runtime, self._index, self._lookups, logs, self._queue.add_later)
        self.error_counts = ErrorCounts(self._lookups, logs, self.subject_of, self._evidence_arrived)
        self._review = Review(self._lookups, self.error_counts, self._queue.add, self._orphans_found)
        self._next_turn: list[asyncio.Future[None]] = []  # One for each caller of `settled`.
        self._is_awaited = asyncio.Event()  # There is such a caller.
        self._roots_planned = 0  # Of the largest spec that has been planned since the last rest.
        self._auto_specs: AutoSpecMaker | None = None
        self._given: Sequence[Spec] = ()
        self._in_all_clusters: Sequence[Spec] = ()
        self._trackers: dict[tuple[str, int], Tracker] = {}  # By name and private id.
        self._unstarted: set[Tracker] = set()
        self._altered: set[str] = set()  # Queued because the graph changed, not just to be looked at again.
        self._crashed: dict[_Key, set[Tracker]] = {}  # The specs that each failed key has made unreliable.

    def set_specs(
        self, given: Sequence[Spec], auto_namespaces: tuple[str, ...], in_all_clusters: Sequence[Spec]
    ) -> None:
        """Automatic specs are made for `auto_namespaces`, with names that differ from those `in_all_clusters`."""
        self._given = given
        self._in_all_clusters = in_all_clusters
        self._set_auto_namespaces(auto_namespaces)
        taken = {spec.name for spec in in_all_clusters}
        still_valid = [spec for spec in self.auto_specs if spec.name not in taken and spec.namespace in auto_namespaces]
        self._track([*given, *still_valid])
        if self._auto_specs:
            self._auto_specs.changed = True

    def tracker(self, name: str, private_id: int = 0) -> Tracker | None:
        return self._trackers.get((name, private_id))

    def has_ended(self, pod: Ref) -> bool:
        """It has finished or is deleted, whether or not a spec still lists it."""
        entry = self._graph.entries.get(pod.uid)
        return entry is None or entry.deleted or (isinstance(entry.object, Pod) and entry.object.finished)

    def subject_of(self, ref: Ref) -> Subject:
        """With the specs that show it, if it is still in a tree."""
        entry = self._graph.entries.get(ref.uid)
        lineage = self._graph.lineage(ref.uid)
        trackers = public(self._index.concerned_with(entry, lineage)) if entry else []
        above = frozenset(path[0].uid for path in lineage[1:])
        return Subject(self.runtime.context.name, ref, tuple(sorted(each.spec.name for each in trackers)), above)

    @property
    def auto_specs(self) -> list[Spec]:
        return [tracker.spec for tracker in self._trackers.values() if tracker.spec.automatic]

    @property
    def auto_specs_problem(self) -> Problem | None:
        return pods_problem(self._auto_specs.pods) if self._auto_specs else None

    @property
    def connection(self) -> Connection | None:
        return self._informers.liveness.connection

    @property
    def synced(self) -> bool:
        if self._queue or self._owners.pending:
            return False
        if any(informer.holds_up_sync for informer in self._informers):
            return False
        return not any(tracker.problem is SYNCING for tracker in public(self._unstarted))

    def unknowns(self, status: SpecStatus) -> set[Unknown]:
        tracker = self.tracker(status.name)
        unknowns = self._lookups.unknowns([tracker, self._review, *(listed.node.ref.uid for listed in status.pods)])
        # Some faults, such as a volume that cannot be mounted, show only in a warning.
        for query in tracker.plan.optional if tracker and tracker.started_at else ():
            warnings = self._informers.get(query.kind, query.namespace, query.fields)
            if warnings and (warnings.error or not warnings.listed):
                unknowns.add(Unknown("warnings", obstacle_of(warnings.error) if warnings.error else Obstacle.LATE))
        return unknowns

    def show_neighbours(self) -> None:
        """From now on. Their watches open once the first pods are known, so that they hold up nothing."""
        if not self._shows_neighbours:
            self._shows_neighbours = True
            for tracker in public(self._trackers.values()):
                tracker.shows_neighbours = True
                self._index.touch([tracker])
            self._queue.add()

    async def settled(self, answers_can_come: Callable[[], bool], *, reviewed: bool) -> None:
        """Returns once no answer is on its way, or none has come for a while. `unknowns` then has the rest."""
        loop = asyncio.get_running_loop()
        awaited = None
        with suppress(TimeoutError):
            async with asyncio.timeout(_MOST_SECONDS_TO_SETTLE), asyncio.timeout(None) as silence:
                self.wake()
                while True:
                    self._next_turn.append(turn := loop.create_future())
                    self._is_awaited.set()
                    await turn
                    late_answers = self._lookups.late_answers()
                    before, awaited = awaited, (self.evidence.reads_under_way, late_answers)
                    if (reviewed or late_answers) and not self._review.is_up_to_date:  # A review starts their reads.
                        self._review.hurry()
                    elif self._is_idle(awaits_answers=answers_can_come()):
                        return
                    if awaited != before or self._queue:
                        silence.reschedule(loop.time() + _SECONDS_WITHOUT_AN_ANSWER)

    def follow_configuration(self) -> None:
        if not self._review.follows_configuration:
            self._review.follows_configuration = True
            self._review.add(self._trackers.values())
            self._queue.add()

    def follow_errors(self, following: Following) -> None:
        if not self.error_counts.following:
            self.error_counts.following = following
            self._review.add(self._trackers.values())
            self._queue.add()

    def take_note_of(self, results: Sequence[Applied]) -> None:
        """After an apply, what the judges have read once may no longer hold."""
        for applied in results:
            if applied.edit:
                self._lookups.edits.record(applied.ref, applied.edit)
        self._lookups.reads.read_again()

    def edits_of(self, kind: Kind, ref: Ref) -> tuple[Edit, ...]:
        return self._lookups.edits.of(Question(kind, ref.namespace, ref.name))

    def hears_warnings(self, namespace: str) -> bool:
        queries = (query_for(kinds.EVENT, scope) for scope in (namespace, ""))
        informers = (self._informers.get(query.kind, query.namespace, query.fields) for query in queries)
        return any(informer and informer.listed and not informer.error for informer in informers)

    def watched_pods(self, namespace: str) -> list[Object] | None:
        """None unless a watch has all of them. An empty `namespace` is every one."""
        for informer in filter(None, (self._informers.get(kinds.POD, scope) for scope in (namespace, ""))):
            if informer.listed and not informer.error:
                return [pod for pod in informer.store.values() if namespace in ("", pod.metadata.namespace)]
        return None

    def awaits_an_answer(self, pod: Ref) -> bool:
        return any(unknown.obstacle is Obstacle.LATE for unknown in self._lookups.unknowns([pod.uid]))

    def wake(self) -> None:
        self._queue.add()

    def _is_idle(self, *, awaits_answers: bool) -> bool:
        if self._queue or self._queue.is_woken or self.evidence.reads_under_way:
            return False
        return not awaits_answers or (self.synced and not self._lookups.late_answers())

    async def run(self) -> None:
        try:
            while True:
                await self._queue.wait()
                for _ in range(_KEYS_PER_TURN):
                    if not self._queue:
                        break
                    self._reconcile(self._queue.take())
                self._finish_turn()
                if self._roots_planned > _ROOTS_WITH_NO_REST and not self._queue:
                    await self._rest()
        finally:
            self._review.close()
            self._lookups.close()
            self._normal_events.close()

    async def _rest(self) -> None:
        """A spec is planned whole when one of its roots changes. Changes gather meanwhile, so an apply stays linear."""
        seconds = min(self._roots_planned * _REST_FOR_EACH_ROOT, _LONGEST_REST)
        self._roots_planned = 0
        await happens_within(self._is_awaited, seconds)

    def seen(self, kind: Kind, subject: Object, *, deleted: bool) -> None:
        if isinstance(subject, ClusterEvent):
            self.evidence.record(subject, deleted=deleted)
            return
        if isinstance(subject, Pod):
            self._listings.sighted(subject)
        note = why_undecodable(kind, subject) if isinstance(subject, Undecodable) else ""
        self._store(Entry(subject.ref(kind), Presence.DELETED if deleted else Presence.WATCHED, subject, note))

    def unwatched(self, kind: Kind, subject: Object) -> None:
        if isinstance(subject, ClusterEvent):
            self.evidence.record(subject, deleted=True)
        else:
            self._store(Entry(subject.ref(kind), Presence.PENDING))

    def informer_changed(self, informer: Informer) -> None:
        if isinstance(informer.error, NotFound):
            self.catalog.refresh()
        self._lookups.related.informers_changed()
        self._queue.add(holder for holder in informer.holders if isinstance(holder, Tracker))

    def _evidence_arrived(self, uid: str) -> None:
        self._lookups.changed([uid])  # It may be a neighbour, which is not in the graph.
        self._queue_altered([uid])

    def _kinds_changed(self) -> None:
        self._plan_all_again()
        self._lookups.related.refresh()

    def _outdated(self, askers: Collection[Hashable]) -> None:
        if self._review in askers:
            self._review.orphans_may_have_changed()
        self._index.touch(asker for asker in askers if isinstance(asker, Tracker))
        self._queue.add(asker for asker in askers if isinstance(asker, str))

    def _orphans_found(self, orphans: list[Ref]) -> None:
        if self._auto_specs:
            given = (self._trackers[spec.name, 0] for spec in self._given if not spec.private_id)
            named = {root.ref.uid for tracker in given for root in tracker.plan.roots}
            self._auto_specs.set_orphans([orphan for orphan in orphans if orphan.uid not in named])
        self._queue.add()

    def _cover_lookups(self) -> None:
        pods = (informer for informer in self._informers if informer.is_of_pods and informer.holders)
        namespaces = {each.query.namespace for each in pods if each.need is Need.REQUIRED and not each.is_refused}
        related = self._lookups.related
        related.cover(namespaces)
        if not (self._shows_neighbours and self.synced):
            return
        related.want_everywhere(NEIGHBOUR_KINDS)
        automatic = self._auto_specs.namespaces if self._auto_specs else ()
        allowed = (each for each in automatic if each == ALL_NAMESPACES or related.covers(each))
        self._review.look_for_orphans_in(tuple(allowed))

    def _store(self, entry: Entry) -> None:
        if isinstance(entry.object, Resource) and entry.object.template:
            known_credentials.learn(entry.object.template.credentials)
        before = self._graph.entries.get(entry.ref.uid)
        if before and isinstance(before.object, Pod) and before.metadata.labels != entry.metadata.labels:
            self._lookups.pod_changed(before.ref.namespace, before.metadata.labels)
        self._queue_altered(self._graph.put(entry))

    def _queue_altered(self, uids: list[str]) -> None:
        self._altered.update(uids)
        self._queue.add(uids)

    def _plan_all_again(self) -> None:
        self._queue.add(self._trackers.values())

    def _set_auto_namespaces(self, namespaces: tuple[str, ...]) -> None:
        if namespaces == (self._auto_specs.namespaces if self._auto_specs else ()):
            return
        if self._auto_specs:
            self._auto_specs.close()
        context = self.runtime.context.name
        self._auto_specs = AutoSpecMaker(context, namespaces, self._informers) if namespaces else None
        self._queue.add(self._graph.entries)

    def _track(self, specs: Sequence[Spec]) -> None:
        """Queues the trackers that are new, edited or dropped."""
        dropped, self._trackers = self._trackers, {}
        for spec in specs:
            key = (spec.name, spec.private_id)
            known = dropped.pop(key, None)
            tracker = self._trackers[key] = known or Tracker(spec, self._lookups)
            tracker.shows_neighbours = self._shows_neighbours and not tracker.is_private
            if not known or known.spec != spec:
                tracker.spec = spec
                tracker.started_at = None
                self._index.touch([tracker])
                self._queue.add([tracker, *tracker.pods])
        self._index.touch(dropped.values())
        self._queue.add(dropped.values())

    def _reconcile(self, key: _Key) -> None:
        """A key that crashes takes down only the specs that it concerns, until it is next reconciled."""
        for tracker in self._crashed.pop(key, ()):
            del tracker.crashes[key]
            self._index.touch([tracker])
        try:
            if isinstance(key, Tracker):
                self._reconcile_spec(key)
            else:
                self._reconcile_object(key)
        except Exception as crash:
            self._contain(key, crash)

    def _contain(self, key: _Key, crash: Exception) -> None:
        error = InternalError(describe_crash("updating a tree", crash))
        self.runtime.note(ITSELF, str(error), effect="internal error")
        if isinstance(key, Tracker):
            self._crashed[key] = {key}
        elif entry := self._graph.entries.get(key):
            self._crashed[key] = self._index.concerned_with(entry, self._graph.lineage(key))
        else:  # It has been deleted, so all that was left to do is this.
            for tracker in self._index.listing(key):
                self._index.unlist_pod(tracker, key)
        for tracker in self._crashed.get(key, ()):
            tracker.crashes[key] = error
            self._index.touch([tracker])

    def _reconcile_spec(self, tracker: Tracker) -> None:
        """A dropped spec gets an empty plan, which releases its informers and its pods."""
        is_dropped = self.tracker(tracker.spec.name, tracker.spec.private_id) is not tracker
        before = tracker.plan
        plan = Plan() if is_dropped else self._planner.plan(tracker.spec, tracker.namespace)
        self._index.assign(tracker, plan)
        self._roots_planned = max(self._roots_planned, len(plan.roots))
        needs = dict.fromkeys(plan.required, Need.PRIVATE if tracker.is_private else Need.REQUIRED)
        for query in plan.optional:
            needs.setdefault(query, Need.PRIVATE if tracker.is_private else Need.OPTIONAL)
        needs |= {plan.records: Need.LOOKUP} if plan.records else {}
        held = self._informers.hold(tracker, needs)
        tracker.informers = [held[query] for query in plan.required]
        if is_dropped:
            self._unstarted.discard(tracker)
            tracker.started_at = None
            self._review.discard(tracker)
            self._lookups.forget(tracker)
        else:
            self._unstarted.add(tracker)
        if plan.roots != before.roots:
            self._index.touch([tracker])
        if plan.matcher != before.matcher:
            self._match_again(tracker, before)

    def _match_again(self, tracker: Tracker, before: Plan) -> None:
        """Queues every object that the spec may have gained or lost."""
        plan = tracker.plan
        if not tracker.started_at:
            tracker.retained.clear()
        for uid in {root.ref.uid for root in (*before.roots, *plan.roots) if root.ref.uid}:
            self._queue.add([uid, *self._graph.descendants(uid)])
        self._queue.add(tracker.pods)
        for namespace, pods in self._graph.pods.items():
            if plan.matcher.selects and plan.matcher.looks_in(namespace):
                self._queue.add(pods)

    def _reconcile_object(self, uid: str) -> None:
        is_altered = uid in self._altered
        self._altered.discard(uid)
        entry = self._graph.entries.get(uid)
        if entry is None:
            if self._auto_specs:
                self._auto_specs.forget(uid)
            return
        lineage = self._graph.lineage(uid)
        if is_altered:
            self._lookups.object_changed(entry)
            self._queue.add(self._index.targeting(lineage[:1]))  # It is one of their roots, so their plans change.
            self._queue.add(self._index.of_release(entry.metadata.annotations))
        trackers: set[Tracker] = set()
        try:
            if entry.ref.is_a(kinds.POD):
                trackers = self._listings.reconcile_pod(entry, lineage)
            else:
                trackers = self._listings.reconcile_owner(entry, lineage)
                self._index.touch(trackers if is_altered else ())
        finally:  # Whatever the rules make of an object, the sync must not wait for it for ever.
            self._queue_altered(self._graph.prune(uid))
            self._listings.release(uid, trackers, is_pruned=uid not in self._graph.entries)
            self._owners.reconcile(uid)
            need = Need.OPTIONAL if public(trackers) else Need.PRIVATE
            self._normal_events.reconcile(entry, need if trackers else None)
            self._observe_for_auto_specs(entry, lineage, public(trackers))

    def _observe_for_auto_specs(self, entry: Entry, lineage: list[Path], trackers: list[Tracker]) -> None:
        if not self._auto_specs:
            return
        uid = entry.ref.uid
        top = main_line(lineage)[0]
        if any(tracker.spec.automatic and uid in tracker.retained for tracker in trackers):
            self._queue.add_later(uid, _LINGER_SECONDS)
        elif entry.presence is not Presence.WATCHED or self._graph.entries[top.uid].presence is Presence.PENDING:
            self._auto_specs.forget(uid)
        else:
            self._auto_specs.observe(entry.ref, top, covered=any(not tracker.spec.automatic for tracker in trackers))

    def _finish_turn(self) -> None:
        if not self._queue and not self._owners.pending:
            self._renew_auto_specs()
        if self._queue or any(informer.is_mid_list for informer in self._informers):
            self.runtime.caught_up.clear()
        else:
            self.runtime.caught_up.set()
        if not self._queue:
            self._start_trackers()
            self._cover_lookups()
            self._informers.sweep(self._owners.needs)
        changed = self._index.take_changed()
        self._review.add(changed)
        waiting = [turn for turn in self._next_turn if not turn.done()]
        self._next_turn = []
        if not waiting:
            self._is_awaited.clear()
        if not self._queue:
            self._review.run()
        self._turn_ended([tracker.spec for tracker in changed])
        for turn in waiting:
            turn.set_result(None)

    def _renew_auto_specs(self) -> None:
        maker = self._auto_specs
        if not (maker and maker.changed):
            return
        if maker.knows_enough(others_may_cover=any(not spec.private_id for spec in self._given)):
            taken = {spec.name for spec in self._in_all_clusters}
            disabled = {spec.name for spec in self._in_all_clusters if spec.disabled}
            self._track([*self._given, *maker.specs(taken, disabled)])

    def _start_trackers(self) -> None:
        for tracker in list(self._unstarted):
            problem = tracker.reason_to_wait(owners_pending=bool(self._owners.pending))
            if problem != tracker.problem:
                tracker.problem = problem
                self._index.touch([tracker])
            if not problem:
                tracker.started_at = tracker.started_at or self.runtime.clock()
                self._unstarted.discard(tracker)
