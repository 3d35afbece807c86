"""Counts the errors in workloads' logs, by revision, for as long as there is something to compare them with.

A workload is *followed* from the moment that it begins to roll out, so that its old pods are read before they go, and
with it the workloads that call it. Any other is read only when someone asks. Each round ends in a `LogErrors`, which
judges look up. A recording keeps those, and its replay is given them in the place of the rounds.
"""

import asyncio
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, NotFound
from kdtui.cluster.protocol import Query
from kdtui.discovery.backoff import happens_within
from kdtui.discovery.logs.sampler import Sampler, Sampling
from kdtui.discovery.logs.streams import LogStreams
from kdtui.discovery.trees.evidence import learn_credentials
from kdtui.discovery.trees.lookups import Lookups, View
from kdtui.discovery.watches.related_objects import obstacle_of
from kdtui.model.bounds import keep_newest
from kdtui.model.events import Counted, Subject
from kdtui.model.health import callers
from kdtui.model.health.lookup import Obstacle
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import mapping
from kdtui.model.kubernetes.objects import Ref, Resource
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.log_errors import Basis, Following, LogErrors
from kdtui.model.logs.ledger import Ledger, Rollout
from kdtui.model.masking.known import known_credentials
from kdtui.model.rollouts.history import identity_of
from kdtui.model.rollouts.revisions import (
    RevisionPod,
    adapter_of,
    pods_by_revision,
    present_revision,
    progress_of,
    replica_counts,
)
from kdtui.model.time import LONG_AGO
from kdtui.model.tree import Entry, TreeNode

_MOST_REMEMBERED = 5000  # Workloads whose template and latest report are.
_MOST_COUNTED = 100  # Workloads whose tallies are kept.
_MOST_FOLLOWED = 30
_MOST_ASKED_FOR = 50
_MOST_PODS = 10  # Of one revision.
_MOST_CONTAINERS = 100  # For one question.
_BYTES_FOR_A_QUESTION = 32 * 2**20
_BYTES_OF_A_WHOLE_LOG = 10 * 2**20  # The kubelet begins a new file there.
_BYTES_OF_A_BASELINE = 2 * 2**20
_MOST_CALLERS = 30  # One ConfigMap of addresses may make every service of an application a caller.
_FEWEST_CALLERS = 10  # Up to so many, workloads that are not configured to call it are read too.
_CONTAINERS_OF_A_CALLER = 4
_MOST_CONFIG_MAPS = 30  # That are searched for the callers of one rollout.

_SECONDS_APART = 2
_SECONDS_APART_LATER = 10
_EARLY = timedelta(minutes=5)
_SECONDS_PER_CONTAINER = 0.05  # Rounds get further apart when there are many.
_BETWEEN_REPORTS = timedelta(seconds=10)  # If only counts have changed, and those of no regression.


class _Budget(Struct, frozen=True):
    containers: int  # Of one workload.
    bytes_of_history: int  # Of one container.


class _MayCall(Struct, frozen=True):
    entry: Entry
    is_configured_to: bool  # Else only its errors can tell.


class _Workload:
    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.tree: TreeNode | None = None  # None for a caller that no spec has shown.
        self.ledger = Ledger()
        self.samplers: dict[tuple[str, str], Sampler] = {}  # By a pod's UID and a container's name.
        self.one_read_at_a_time = asyncio.Lock()
        self.obstacle: Obstacle | None = None
        self.reported_at = LONG_AGO
        self.followed_since: datetime | None = None
        self.rolls_again = asyncio.Event()
        self.rollout: Rollout | None = None
        self.may_call_it: list[_MayCall] | None = None  # None until they have been looked for.
        self.callers: list[_Workload] = []
        self.unread_callers = 0

    @property
    def present_samplers(self) -> dict[tuple[str, str], Sampler]:
        return {key: sampler for key, sampler in self.samplers.items() if sampler.revision == self.ledger.revision}


class ErrorCounts:
    def __init__(
        self,
        lookups: Lookups,
        streams: LogStreams | None,
        subject_of: Callable[[Ref], Subject],
        arrived: Callable[[str], None],
    ) -> None:
        """`arrived` is told the UID of each workload that has a new report."""
        self._lookups = lookups
        self._runtime = lookups.runtime
        self.sampling = Sampling(lookups.runtime, streams)
        self._subject_of = subject_of
        self._arrived = arrived
        self._workloads: dict[str, _Workload] = {}  # By UID, like the next two. The least recently used is first.
        self._templates: dict[str, Hashable] = {}
        self._recorded: set[str] = set()
        self.following: Following | None = None

    def review(self, tree: TreeNode) -> None:
        """Is given each workload with revisions, whenever its tree has changed."""
        if workload := self._workloads.get(tree.ref.uid):
            workload.entry = tree.entry
            workload.tree = tree
        if not self.following:
            return
        resource = tree.entry.resource
        template = (resource.template and identity_of(resource.template), adapter_of(tree.ref).current_hash(resource))
        before = self._templates.get(tree.ref.uid)
        self._templates[tree.ref.uid] = template
        keep_newest(self._templates, _MOST_REMEMBERED)
        if template != before and (before or callers.has_rolled_out_lately(tree, self._runtime.clock())):
            self._begin_following(self._workload(tree.entry, tree), is_from_its_start=before is not None)

    async def count(self, trees: Sequence[TreeNode], *, with_callers: bool) -> None:
        """One round for each, within one budget. It goes on if its caller stops waiting."""
        unrecorded = [tree for tree in trees if tree.ref.uid not in self._recorded]
        await asyncio.wait([self._runtime.tasks.spawn(self._count(unrecorded, with_callers), "counting errors")])

    def latest(self) -> list[Counted]:
        reports, now = self._lookups.log_errors, self._runtime.clock()
        refs = (workload.entry.ref for uid, workload in self._workloads.items() if uid in reports)
        return [Counted(now, self._subject_of(ref), reports[ref.uid]) for ref in refs]

    def take_recorded(self, ref: Ref, report: LogErrors) -> None:
        self._recorded.add(ref.uid)
        self._publish(ref, report)

    async def _count(self, trees: Sequence[TreeNode], with_callers: bool) -> None:
        """A workload with no log to read takes neither a place nor a share of the budget from one that has."""
        ranked = sorted(trees, key=lambda tree: (_has_a_log_to_read(tree), _newest_pod(tree)), reverse=True)
        for tree in ranked[_MOST_ASKED_FOR:]:
            if tree.ref.uid not in self._lookups.log_errors:
                revision = present_revision(tree.entry, tree.children) or ""
                self._publish(tree.ref, LogErrors(revision, Basis.UNREAD, obstacle=Obstacle.TOO_MANY.name))
        asked = [self._workload(tree.entry, tree) for tree in ranked[:_MOST_ASKED_FOR]]
        shares = [len(logs) for workload in asked if (logs := _containers_to_read(self._pods_of(workload)))]
        containers = sum(shares)
        budget = _Budget(
            containers=_MOST_CONTAINERS if containers <= _MOST_CONTAINERS else _MOST_CONTAINERS // len(shares),
            bytes_of_history=min(_BYTES_OF_A_WHOLE_LOG, _BYTES_FOR_A_QUESTION // min(containers + 1, _MOST_CONTAINERS)),
        )
        now = self._runtime.clock()

        async def one_round(workload: _Workload) -> None:
            assert workload.tree
            await self._read(workload, budget)
            self._report(workload, at_once=True)
            if with_callers and (workload.followed_since or callers.has_rolled_out_lately(workload.tree, now)):
                await self._read_callers(workload, budget.bytes_of_history)
                for each in (*workload.callers, workload):
                    self._report(each, at_once=True)

        await asyncio.gather(*map(one_round, asked))

    def _workload(self, entry: Entry, tree: TreeNode | None = None) -> _Workload:
        workload = self._workloads.pop(entry.ref.uid, None) or _Workload(entry)
        workload.entry = entry if tree or not workload.tree else workload.entry
        workload.tree = tree or workload.tree
        idle = [uid for uid, each in self._workloads.items() if not each.followed_since]
        for uid in idle[: max(0, len(self._workloads) + 1 - _MOST_COUNTED)]:
            del self._workloads[uid]
        self._workloads[entry.ref.uid] = workload
        return workload

    # Following a rollout.

    def _begin_following(self, workload: _Workload, *, is_from_its_start: bool) -> None:
        now = self._runtime.clock()
        workload.rollout = Rollout((workload.entry.ref,), now.timestamp()) if is_from_its_start else None
        workload.may_call_it = None
        if workload.followed_since:
            workload.rolls_again.set()
        elif sum(bool(each.followed_since) for each in self._workloads.values()) < _MOST_FOLLOWED:
            self._runtime.tasks.spawn(self._follow(workload), "counting a rollout's errors")
        else:
            return
        workload.followed_since = now

    async def _follow(self, workload: _Workload) -> None:
        assert self.following
        while workload.followed_since and self._subject_of(workload.entry.ref).specs:
            workload.rolls_again.clear()
            await self._read(workload, _Budget(_MOST_CONTAINERS, _BYTES_OF_A_BASELINE))
            if self.following.with_callers:
                await self._read_callers(workload, _BYTES_OF_A_BASELINE)
            reports = [self._report(caller) for caller in workload.callers]
            # Whether a caller's errors are put down to it depends on its own latest counts.
            reports.append(self._report(workload, at_once=any(report.regressions for report in reports)))
            age = self._runtime.clock() - workload.followed_since
            is_in_time = age < self.following.period and self._may_show_more(workload)
            if not (is_in_time or workload.rolls_again.is_set() or any(report.regressions for report in reports)):
                break
            followed = [each for each in self._workloads.values() if each.followed_since]
            being_read = {*followed, *(caller for each in followed for caller in each.callers)}
            containers = sum(len(each.samplers) for each in being_read)
            pause = _SECONDS_APART if age < _EARLY else _SECONDS_APART_LATER
            await happens_within(workload.rolls_again, max(pause, _SECONDS_PER_CONTAINER * containers))
        self._stop_following(workload)

    def _may_show_more(self, workload: _Workload) -> bool:
        """A workload that may call it, and has not said so in the first minutes, is taken not to."""
        assert workload.followed_since
        progress = progress_of(workload.entry)
        assert workload.tree
        is_behind = workload.ledger.revision != present_revision(workload.entry, workload.tree.children)
        is_rolling_out = progress is None or not progress.is_over or is_behind
        may_yet_tell = bool(workload.may_call_it) and self._runtime.clock() - workload.followed_since < _EARLY
        return is_rolling_out or workload.ledger.has_a_baseline or bool(workload.callers) or may_yet_tell

    def _stop_following(self, workload: _Workload) -> None:
        workload.followed_since = None
        workload.ledger.forget_the_baseline()
        workload.samplers = workload.present_samplers
        former_callers, workload.callers = workload.callers, []
        for caller in former_callers:
            caller.ledger.callees.pop(workload.entry.ref, None)
        for each in (*former_callers, workload):
            self._report(each, at_once=True)

    # Reading.

    def _pods_of(self, workload: _Workload) -> list[RevisionPod]:
        if workload.tree and self._subject_of(workload.entry.ref).specs:
            return pods_by_revision(workload.tree)
        return callers.pods_with_its_labels(workload.entry, View(self._lookups, self))

    async def _read(self, workload: _Workload, budget: _Budget) -> None:
        async with workload.one_read_at_a_time:
            samplers = self._samplers_for(workload, budget.containers)
            if template := workload.entry.resource.template:  # A caller's may be in no spec.
                known_credentials.learn(template.credentials)
            elif samplers and not samplers[0].has_read:
                await learn_credentials(self._runtime.cluster, samplers[0].pod)
            reads = (sampler.read(budget.bytes_of_history) for sampler in samplers if not sampler.is_done)
            failures = [failure for failure in await asyncio.gather(*reads) if failure]
            present = workload.present_samplers.values()
            telling = (failure for failure in failures if not isinstance(failure, NotFound))
            workload.obstacle = None if any(each.has_read for each in present) else _obstacle(next(telling, None))

    def _samplers_for(self, workload: _Workload, most: int) -> list[Sampler]:
        """A container that has been read goes on being read."""
        pods, ledger = self._pods_of(workload), workload.ledger
        uids = {each.pod.metadata.uid for each in pods}
        samplers = workload.samplers = {key: each for key, each in workload.samplers.items() if key[0] in uids}
        revision = next((each.revision for each in pods if not each.is_old), ledger.revision)
        ledger.turn_to(revision, {each.revision for each in samplers.values()})
        for each in pods:
            ledger.renumber(each.revision, each.number)
        already_read = {uid for uid, _ in samplers}
        ranked = sorted(pods, key=lambda each: each.pod.metadata.uid not in already_read)
        for each, container in _containers_to_read(ranked)[:most]:
            key = (each.pod.metadata.uid, container)
            if key not in samplers:
                tally = ledger.tally_of(each.revision, each.number)
                latest = partial(self._latest, each.pod)
                samplers[key] = Sampler(self.sampling, each.pod, latest, container, each.revision, tally)
        return list(samplers.values())

    def _latest(self, pod: Pod) -> Pod | None:
        entry = self._lookups.graph.entries.get(pod.metadata.uid)
        return entry.object if entry and isinstance(entry.object, Pod) else None

    async def _read_callers(self, callee: _Workload, bytes_of_history: int) -> None:
        assert callee.tree
        if progress_of(callee.entry):  # Until then, the pods that seem new are those of the revision before.
            callee.rollout = callers.rollout_of(callee.tree, callee.rollout, self._runtime.clock())
        services = await self._lookups.answer(partial(callers.services_of, callee.entry))
        others = await self._lookups.answer(partial(callers.others_beside, callee.entry)) if services else []
        if callee.may_call_it is None:
            callee.may_call_it = await self._who_may_call(callee, services, others)
        ready = {each.ref.uid for each in others if _has_a_ready_pod(each)}
        likeliest = _likeliest_callers(callee, ready)
        callee.unread_callers = len((ready & _uids_of(callee.may_call_it)) - _uids_of(likeliest))
        candidates = [(each, self._workload(each.entry)) for each in likeliest]
        budget = _Budget(_CONTAINERS_OF_A_CALLER, bytes_of_history)
        await asyncio.gather(*(self._read(workload, budget) for _, workload in candidates))
        callee.callers = [
            workload
            for each, workload in candidates
            if each.is_configured_to or callers.name_one_of(workload.ledger.examples, services)
        ]
        for caller in callee.callers if callee.rollout else ():
            assert callee.rollout
            caller.ledger.callees[callee.entry.ref] = callee.rollout

    async def _who_may_call(self, callee: _Workload, services: list[Entry], others: list[Entry]) -> list[_MayCall]:
        """One whose variables or ConfigMaps name one of the Services is configured to."""
        unnamed = [entry for entry in others if not callers.has_in_its_variables(entry, services)]
        names = list(dict.fromkeys(name for entry in unnamed for name in _config_maps(entry)))[:_MOST_CONFIG_MAPS]
        contents = await asyncio.gather(*(self._values_of(callee.entry.ref.namespace, name) for name in names))
        naming = {name for name, values in zip(names, contents, strict=True) if callers.name_one_of(values, services)}
        return [_MayCall(each, each not in unnamed or not naming.isdisjoint(_config_maps(each))) for each in others]

    async def _values_of(self, namespace: str, config_map: str) -> list[str]:
        with suppress(ClusterError):
            document = await self._runtime.cluster.read(Query(kinds.CONFIG_MAP, namespace, Resource), config_map)
            return list(map(str, mapping(document.get("data")).values()))
        return []

    # Reporting.

    def _report(self, workload: _Workload, *, at_once: bool = False) -> LogErrors:
        ref, now = workload.entry.ref, self._runtime.clock()
        pods = {uid: sampler.pod for (uid, _), sampler in workload.present_samplers.items()}
        report = replace(
            workload.ledger.report(),
            pods=len(pods),
            pod=next((pod.ref(kinds.POD) for pod in pods.values() if pod.is_live), None),
            callers=tuple(caller.entry.ref for caller in workload.callers),
            unread_callers=workload.unread_callers,
            is_dated=self._runtime.context.has_log_times,
        )
        if workload.obstacle:
            report = LogErrors(report.revision, Basis.UNREAD, obstacle=workload.obstacle.name)
        told = self._lookups.log_errors.get(ref.uid)
        is_due = at_once or not told or now - workload.reported_at >= _BETWEEN_REPORTS
        if ref.uid not in self._recorded and report != told and (is_due or (told and _is_news(report, told))):
            workload.reported_at = now
            self._publish(ref, report)
        return report

    def _publish(self, ref: Ref, report: LogErrors) -> None:
        self._lookups.log_errors[ref.uid] = report
        keep_newest(self._lookups.log_errors, _MOST_REMEMBERED)
        self._arrived(ref.uid)
        self._runtime.events.publish(Counted(self._runtime.clock(), self._subject_of(ref), report))


def _is_news(report: LogErrors, told: LogErrors) -> bool:
    def gist(each: LogErrors) -> object:
        return each.revision, each.basis, each.callers, each.unread_callers, each.callees, bool(each.regressions)

    return bool(report.regressions) or gist(report) != gist(told)


def _obstacle(failure: ClusterError | TimeoutError | None) -> Obstacle | None:
    if isinstance(failure, ClusterError):
        return obstacle_of(failure)
    return Obstacle.FAILING if failure else None


def _has_a_log_to_read(tree: TreeNode) -> bool:
    return bool(_containers_to_read(pods_by_revision(tree)))


def _newest_pod(tree: TreeNode) -> datetime:
    return max((each.pod.metadata.created for each in pods_by_revision(tree)), default=LONG_AGO)


def _containers_to_read(pods: Sequence[RevisionPod]) -> list[tuple[RevisionPod, str]]:
    """The revisions take turns, so that a small budget has room for each."""
    by_revision: dict[str, list[RevisionPod]] = {}
    for each in pods:
        if each.pod.ready or each.pod.deleting:
            by_revision.setdefault(each.revision, []).append(each)
    places = ((place, each) for same in by_revision.values() for place, each in enumerate(same[:_MOST_PODS]))
    return [
        (each, container.name)
        for _, each in sorted(places, key=lambda pair: pair[0])
        for container in each.pod.containers
        if container.role in ("regular", "sidecar") and container.status.runs
    ]


def _likeliest_callers(callee: _Workload, ready: set[str]) -> list[_MayCall]:
    """`ready` has the UIDs of those with a ready pod. Any other has no log to read, so it goes last until it has."""
    being_read = {caller.entry.ref.uid for caller in callee.callers if caller.samplers}

    def rank(each: _MayCall) -> tuple[bool, bool, bool]:
        return each.entry.ref.uid in being_read, each.entry.ref.uid in ready, each.is_configured_to

    ranked = sorted(callee.may_call_it or (), key=rank, reverse=True)
    evident = being_read | (ready & _uids_of(each for each in ranked if each.is_configured_to))
    return ranked[: min(max(len(evident), _FEWEST_CALLERS), _MOST_CALLERS)]


def _uids_of(candidates: Iterable[_MayCall]) -> set[str]:
    return {each.entry.ref.uid for each in candidates}


def _has_a_ready_pod(workload: Entry) -> bool:
    ready, _ = replica_counts(workload) or (0, 0)
    return ready > 0


def _config_maps(workload: Entry) -> list[str]:
    template = workload.resource.template
    return [need.name for need in template.needs if need.kind == kinds.CONFIG_MAP] if template else []
