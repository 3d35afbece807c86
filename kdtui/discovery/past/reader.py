"""Reads what a cluster still keeps of a namespace's past.

That takes one list of each kind and a fixed number of logs, however many workloads there are.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from kdtui.cluster.decoding import DECODE_ERRORS, decode_object
from kdtui.cluster.errors import ClusterError, NotFound, Rejected
from kdtui.cluster.protocol import LogRequest
from kdtui.discovery.logs.sampler import source_of
from kdtui.discovery.past.inventory import Inventory, Listed
from kdtui.discovery.trees.evidence import learn_credentials
from kdtui.discovery.watches.related_objects import obstacle_of
from kdtui.model.events import Happening, Subject
from kdtui.model.health.lookup import Obstacle, Unknown
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import ClusterEvent, Ref, Resource, ref_to
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.logs.lines import time_of
from kdtui.model.logs.tally import Tally
from kdtui.model.masking.known import known_credentials
from kdtui.model.rollouts.revisions import REVISED
from kdtui.model.timeline import writes
from kdtui.model.timeline.crashes import PastCrash, crashes_since, first_failures_of_cron_jobs
from kdtui.model.timeline.entries import cron_job_of, siblings_of
from kdtui.model.timeline.errors import errors_in
from kdtui.model.timeline.happenings import of_a_warning
from kdtui.model.timeline.revisions import last_touched, revisions_since
from kdtui.model.timeline.wording import Gaps

if TYPE_CHECKING:
    from kdtui.discovery.trees.reconciler import Reconciler

_OBJECTS_PER_TURN = 20  # Then the keyboard gets a turn.
_MOST_CRASH_LOGS = 10
_SECONDS_FOR_CRASH_LOGS = 10
_MOST_LOGS = 24
_LINES_IN_ALL = 120_000
_MOST_LINES = 40_000  # Of one log.
_A_LONG_LOG = 1000  # Lines. The node may have rotated away what came before them.
_A_MOMENT = timedelta(seconds=10)
_ONE_APPLY = timedelta(seconds=2)
_ONE_INSTALL = timedelta(minutes=1)
_T = TypeVar("_T")

Claim = Callable[[Subject], Subject | None]
"""Gives a subject with the specs that show it, or None if it is not asked about."""


class PastReader:
    """What could not be read is in `gaps`."""

    def __init__(
        self, reconciler: "Reconciler", inventory: Inventory, since: datetime, claim: Claim, gaps: Gaps
    ) -> None:
        self._reconciler = reconciler
        self._runtime = reconciler.runtime
        self._inventory = inventory
        self._since = since
        self._claim = claim
        self._gaps = gaps

    async def changes(self) -> list[Happening]:
        owned: dict[str, list[Listed]] = defaultdict(list)
        for each in self._inventory.objects.values():
            for owner in each.object.metadata.owner_references:
                if each.ref.is_a(kinds.REPLICA_SET, kinds.CONTROLLER_REVISION):
                    owned[owner.uid].append(each)
        scalings = _by_object(self._inventory.scalings)
        found: list[Happening] = []
        changeable = (*REVISED, *kinds.CONFIGURATION, *writes.WRITTEN_KINDS)
        for index, each in enumerate([each for each in self._inventory.objects.values() if each.ref.is_a(*changeable)]):
            if index % _OBJECTS_PER_TURN == 0:
                await asyncio.sleep(0)
            with suppress(*DECODE_ERRORS):  # The trees tell of an object that cannot be decoded.
                if each.ref.is_a(*REVISED):
                    found += self._revisions_of(each, owned[each.ref.uid], scalings[each.ref.uid])
                else:
                    found += self._writes_to(each)
        self._gaps.has_no_record_of_writes |= self._lacks_managed_fields()
        return [replace(each, is_of_the_install=self._is_of_the_install(each)) for each in found]

    def warnings(self) -> list[Happening]:
        recent = (warning for warning in self._inventory.warnings if warning.time >= self._since)
        subjects = ((self._subject_of(_plain(warning.involved_object)), warning) for warning in recent)
        return [of_a_warning(subject, warning) for subject, warning in subjects if subject]

    async def crashes(self, *, with_lines: bool) -> list[Happening]:
        """Replicas most often crash alike, so each kind of crash has its log read before any has a second."""
        warnings = _by_object(self._inventory.warnings)
        failing_since = first_failures_of_cron_jobs(self._inventory.warnings)
        alike: dict[Hashable, list[PastCrash]] = defaultdict(list)
        for uid, pod in self._inventory.pods.items():
            has_ended_a_run = any(status.last_ended for status in pod.statuses)
            if has_ended_a_run and (subject := self._subject_of(pod.ref(kinds.POD))):
                first_failure = failing_since.get((subject.ref.namespace, cron_job_of(subject.ref)))
                for crash in crashes_since(self._since, subject, pod, warnings[uid], first_failure):
                    alike[siblings_of(subject), crash.container].append(crash)
        crashes = _in_turns(sorted(alike.values(), key=lambda same: min(each.earlier or each.time for each in same)))
        evidence = self._reconciler.evidence
        if with_lines and crashes:
            for crash in crashes[:_MOST_CRASH_LOGS]:
                self._learn_credentials_of(crash.pod)
            reads = [evidence.read(crash.pod, crash.container, crash.run) for crash in crashes[:_MOST_CRASH_LOGS]]
            await asyncio.wait(reads, timeout=_SECONDS_FOR_CRASH_LOGS)
            self._gaps.unread_crashes += max(0, len(alike) - _MOST_CRASH_LOGS)
        return [
            crash.happening(evidence.last_lines(crash.subject.ref.uid, crash.container, crash.run) or ())
            for crash in crashes
        ]

    async def errors(self, known: Sequence[Happening]) -> list[Happening]:
        """The workloads that are in the `known` happenings have their logs read first."""
        if not self._runtime.context.has_log_times:
            self._gaps.has_no_log_times = True
            return []
        running: dict[Ref, list[tuple[Ref, Pod, str]]] = defaultdict(list)
        for pod in sorted(self._inventory.pods.values(), key=lambda pod: pod.metadata.created):
            workload = [pod.ref(kinds.POD), *self._inventory.owners_of(pod.ref(kinds.POD))][-1]
            running[workload] += ((workload, pod, each.name) for each in pod.statuses if each.state.running)
        subjects = {ref: subject for ref, found in running.items() if found and (subject := self._subject_of(ref))}
        involved = {uid for each in known for uid in (each.subject.ref.uid, *each.subject.above)}
        ranked = sorted(subjects, key=lambda ref: (ref.uid not in involved, ref.name))
        chosen = _in_turns([running[ref] for ref in ranked])[:_MOST_LOGS]
        self._gaps.unread_workloads += max(0, len(ranked) - _MOST_LOGS)
        tallies = {ref: Tally(keeps_every_second=True) for ref, _, _ in chosen}
        tail = min(_MOST_LINES, _LINES_IN_ALL // max(1, len(chosen)))
        starts = await asyncio.gather(*(self._count(tallies[ref], pod, name, tail) for ref, pod, name in chosen))
        blind_until: dict[Ref, datetime] = {}
        for (ref, pod, name), start in zip(chosen, starts, strict=True):
            if start and start > self._since + _A_MOMENT:
                self._gaps.short_logs[ref] = max(start, self._gaps.short_logs.get(ref, start))
            if limits := [time for time in (start, _restarted_at(pod, name), blind_until.get(ref)) if time]:
                blind_until[ref] = max(limits)
        return [
            each for ref, tally in tallies.items() for each in errors_in(subjects[ref], tally, blind_until.get(ref))
        ]

    # Whose it is.

    def _subject_of(self, ref: Ref) -> Subject | None:
        owners = self._inventory.owners_of(ref)
        return self._claim(Subject(self._runtime.context.name, ref, (), frozenset(each.uid for each in owners)))

    @cached_property
    def _first_workloads(self) -> dict[str, datetime]:
        """When the oldest workload of each namespace was made."""
        workloads = (each.object.metadata for each in self._inventory.objects.values() if each.ref.is_a(*REVISED))
        return {each.namespace: each.created for each in sorted(workloads, key=lambda each: each.created, reverse=True)}

    # Changes.

    def _revisions_of(
        self, workload: Listed, stored: Sequence[Listed], events: Sequence[ClusterEvent]
    ) -> Iterator[Happening]:
        subject, document, now = self._subject_of(workload.ref), workload.document, self._runtime.clock()
        if subject and (last_touched(document) or now) >= self._since:
            yield from revisions_since(self._since, now, subject, document, [each.document for each in stored], events)

    def _writes_to(self, written: Listed) -> Iterator[Happening]:
        ref, document = written.ref, written.document
        if ref.is_a(kinds.SECRET) and (release := writes.release_of(document)):
            subject = self._subject_of(ref_to(kinds.HELM_RELEASE, ref.namespace, release))
            if subject and written.object.metadata.created >= self._since:
                yield writes.of_a_release(subject, document)
        elif subject := self._subject_of(ref):
            yield from writes.writes_since(self._since, subject, document)

    def _is_of_the_install(self, happening: Happening) -> bool:
        """It was made together with the namespace's first workload. A policy that comes later may well break that."""
        ref = happening.subject.ref
        margin = _ONE_APPLY if ref.is_a(*writes.POLICIES) else _ONE_INSTALL
        first = self._first_workloads.get(ref.namespace, happening.time)
        return happening.is_creation and happening.time <= first + margin

    def _lacks_managed_fields(self) -> bool:
        """`kubectl get -o yaml` leaves them out. On a cluster, only an object with no content has none."""
        written = [
            each
            for each in self._inventory.objects.values()
            if each.ref.is_a(*kinds.CONFIGURATION, *writes.WRITTEN_KINDS)
        ]
        return bool(written) and not any(b'"managedFields"' in bytes(each.data) for each in written)

    # Logs.

    def _learn_credentials_of(self, pod: Pod) -> None:
        """Its log may repeat one of its variables."""
        for owner in self._inventory.owners_of(pod.ref(kinds.POD)):
            workload = (
                decode_object(self._inventory.objects[owner.uid].data, Resource)
                if owner.uid in self._inventory.objects
                else None
            )
            if isinstance(workload, Resource) and workload.template:
                known_credentials.learn(workload.template.credentials)

    async def _count(self, tally: Tally, pod: Pod, container: str, tail: int) -> datetime | None:
        """Gives the time before which the container has logged lines that were not read, if it may have."""
        sampling, metadata = self._reconciler.error_counts.sampling, pod.metadata
        request = LogRequest(
            namespace=metadata.namespace, pod=metadata.name, container=container, since=self._since, tail=tail
        )
        self._learn_credentials_of(pod)
        await learn_credentials(self._runtime.cluster, pod)
        try:
            lines = await sampling.read(request)
        except NotFound:  # The pod has just gone.
            return None
        except Rejected:
            self._gaps.unread_workloads += 1
            return None
        except (ClusterError, TimeoutError) as error:
            obstacle = obstacle_of(error) if isinstance(error, ClusterError) else Obstacle.LATE
            self._gaps.unknowns.add(Unknown("logs", obstacle, may_hide_a_fault=False))
            return None
        source = source_of(pod, container)
        await sampling.count(tally, source, lines)
        read_from = time_of(lines[0]) if len(lines) >= _A_LONG_LOG else self._since
        tally.cover(source, max(source.started, read_from.timestamp()), self._runtime.clock().timestamp())
        is_from_its_start = source.started >= (read_from - _A_MOMENT).timestamp() and len(lines) < tail
        return None if is_from_its_start else read_from


def _restarted_at(pod: Pod, container: str) -> datetime | None:
    """The logs of its earlier runs are not read."""
    status = next(status for status in pod.statuses if status.name == container)
    return status.runs[-1].started_at if status.restart_count else None


def _plain(ref: Ref) -> Ref:
    return Ref(ref.api_version, ref.kind, ref.namespace, ref.name, ref.uid)


def _by_object(events: Sequence[ClusterEvent]) -> defaultdict[str, list[ClusterEvent]]:
    by_uid = defaultdict(list)
    for event in events:
        by_uid[event.involved_object.uid].append(event)
    return by_uid


def _in_turns(groups: Sequence[Sequence[_T]]) -> list[_T]:
    """The first of each group, then the second of each, and so on."""
    return [each for each in chain.from_iterable(zip_longest(*groups)) if each is not None]
