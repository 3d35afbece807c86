"""Collects what explains a failure: Kubernetes' events, and the last lines of dead runs. It holds up nothing."""

import asyncio
from bisect import insort
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound, Rejected
from kdtui.cluster.protocol import Cluster, LogRequest, Query
from kdtui.discovery.backoff import Retry
from kdtui.discovery.logs.whole_log import read_log, read_run
from kdtui.discovery.runtime import ClusterRuntime
from kdtui.discovery.trees.graph import unindex
from kdtui.discovery.watches.informers import Informers, Need, query_for
from kdtui.model.bounds import keep_newest
from kdtui.model.health.edges import Key, topic_of
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import ClusterEvent
from kdtui.model.kubernetes.pod import Container, Pod, Run
from kdtui.model.logs.crashes import FIRST_READ, excerpt_of_log, lines_worth_reading
from kdtui.model.logs.reader import visible
from kdtui.model.masking.known import known_credentials
from kdtui.model.masking.objects import credentials_in_object
from kdtui.model.masking.text import masked_lines
from kdtui.model.time import sleep
from kdtui.model.tree import Entry

_MOST_PODS = 10
_LINES = 10
_LONGEST_LINE = 2000
_SECONDS_PER_READ = 5
_SHORTEST_PAUSE = 15
_LONGEST_PAUSE = 120
_LINES_KEPT = 20
_MOST_BYTES = 8 * 2**20  # Of the read that looks further back.
_SECONDS_TO_LOOK_BACK = 3
_SECONDS_PER_ATTEMPT = 5
_ATTEMPTS = 6
_MOST_EVENTS = 64  # Of one object, whose judge reads them all at each change.
_MOST_OWNERS = 20_000
_RUNS_KEPT = 8  # For each pod.
LINGER_SECONDS = 60  # A rollout's next pod is soon pending too.
_CHATTER = ",".join(f"reason!={reason}" for reason in ("Scheduled", "Created", "Started", "Killing", "BackOff"))


@dataclass
class _Reader:
    owner: str
    run: tuple[str, int]  # The container's name, and the run's number.
    task: asyncio.Task[None] | None = None
    lines: tuple[str, ...] = ()


class InitLogs:
    """Reads the last lines of init containers that run long, now and then, and only for a few pods."""

    def __init__(self, runtime: ClusterRuntime, began: Callable[[], None], ended: Callable[[str], None]) -> None:
        """`began` is told of each read, and `ended` is told its pod's UID afterwards."""
        self._runtime = runtime
        self._began = began
        self._ended = ended
        self._readers: dict[str, _Reader] = {}  # By the pod's UID.

    def last_lines(self, uid: str, container: str, run: Run) -> tuple[str, ...] | None:
        reader = self._readers.get(uid)
        return reader.lines if reader and reader.run == (container, run.number) else None

    def follow(self, pod: Pod, container: Container) -> bool:
        """False if there is no room for it now. The pods of one owner wait for the same thing, so one is enough."""
        uid = pod.metadata.uid
        run = (container.name, container.status.restart_count)
        if uid in self._readers and self._readers[uid].run == run:
            return True
        self.stop(uid)
        owner = next((owner.uid for owner in pod.metadata.owner_references), uid)
        if len(self._readers) >= _MOST_PODS or any(each.owner == owner for each in self._readers.values()):
            return False
        reader = self._readers[uid] = _Reader(owner, run)
        self._read_now(pod, reader, _SHORTEST_PAUSE)
        return True

    def stop(self, uid: str) -> None:
        reader = self._readers.pop(uid, None)
        if reader and reader.task:
            reader.task.cancel()

    def _read_now(self, pod: Pod, reader: _Reader, pause: float) -> None:
        self._began()
        reader.task = self._runtime.tasks.spawn(self._read(pod, reader, pause), "reading an init container's log")
        reader.task.add_done_callback(lambda _: self._ended(pod.metadata.uid))

    async def _read(self, pod: Pod, reader: _Reader, pause: float) -> None:
        """A read that fails leaves the lines of the one before."""
        metadata = pod.metadata
        request = LogRequest(
            namespace=metadata.namespace, pod=metadata.name, container=reader.run[0], tail=_LINES, is_evidence=True
        )
        with suppress(ClusterError, TimeoutError):
            async with asyncio.timeout(_SECONDS_PER_READ):
                reader.lines = _worded(await read_log(self._runtime.cluster, request))
        reader.task = self._runtime.tasks.spawn(self._read_later(pod, reader, pause), "pausing between reads of a log")

    async def _read_later(self, pod: Pod, reader: _Reader, pause: float) -> None:
        await sleep(self._runtime.timers, pause)
        self._read_now(pod, reader, min(2 * pause, _LONGEST_PAUSE))


def _worded(stamped: list[bytes]) -> tuple[str, ...]:
    messages = masked_lines([line.partition(b" ")[2].decode(errors="replace") for line in stamped])
    return tuple(text for message in messages if (text := visible(message[:_LONGEST_LINE]).strip()))


class Evidence:
    def __init__(
        self, runtime: ClusterRuntime, arrived: Callable[[str], None], topic_changed: Callable[[Key], None]
    ) -> None:
        """`arrived` is told the UID of each object about which there is news."""
        self._runtime = runtime
        self._arrived = arrived
        self._events: dict[str, list[ClusterEvent]] = {}  # By their object's UID, the oldest first.
        self._topic_changed = topic_changed
        self.latest_by_topic: dict[Key, ClusterEvent] = {}
        self._reads: dict[str, dict[tuple[str, int], asyncio.Task[tuple[str, ...]]]] = {}
        self._newest_pods: dict[str, datetime] = {}  # When each owner last made one, by its UID.
        self._few_at_a_time = asyncio.Semaphore(8)
        self.reads_under_way = 0
        self.init_logs = InitLogs(runtime, self._read_began, self._read_ended)

    def record(self, event: ClusterEvent, *, deleted: bool) -> None:
        uid = event.involved_object.uid
        known = [other for other in self._events.pop(uid, ()) if other.metadata.uid != event.metadata.uid]
        if not deleted:
            insort(known, event, key=_recency)
        if known:
            self._events[uid] = known[-_MOST_EVENTS:]
        self._arrived(uid)
        if topic := topic_of(event):
            self._file_under(topic, event, deleted=deleted)

    def _file_under(self, topic: Key, event: ClusterEvent, *, deleted: bool) -> None:
        """The latest is also the last to expire."""
        latest = self.latest_by_topic.get(topic)
        if deleted and latest and latest.metadata.uid == event.metadata.uid:
            del self.latest_by_topic[topic]
        elif not deleted and (latest is None or _recency(event) >= _recency(latest)):
            self.latest_by_topic[topic] = event
        else:
            return
        self._topic_changed(topic)

    def sighted(self, pod: Pod) -> None:
        made = pod.metadata.created
        for owner in pod.metadata.owner_references:
            self._newest_pods[owner.uid] = max(made, self._newest_pods.get(owner.uid, made))
        keep_newest(self._newest_pods, _MOST_OWNERS)

    def events(self, uid: str) -> list[ClusterEvent]:
        """Newest first. A refusal to make a pod lapses once one has been made, even if that pod has gone again.

        Times have whole seconds, and the first retries come within one. A refusal that lasts is reported again.
        """
        if uid not in self._events:
            return []
        made = self._newest_pods.get(uid)
        return [each for each in self._all(uid) if not (made and each.reason == "FailedCreate" and each.time <= made)]

    def warnings(self, uid: str) -> list[ClusterEvent]:
        return [event for event in self._all(uid) if event.is_warning]

    def _all(self, uid: str) -> list[ClusterEvent]:
        return self._events.get(uid, [])[::-1]

    def last_lines(self, uid: str, container: str, run: Run) -> tuple[str, ...] | None:
        """None until they have been read. It starts no read."""
        if not run.exit:
            return self.init_logs.last_lines(uid, container, run)
        read = self._reads.get(uid, {}).get((container, run.number))
        return read.result() if read and read.done() and not read.cancelled() else None

    def read(self, pod: Pod, container: str, run: Run) -> asyncio.Task[tuple[str, ...]]:
        """Reads the end of a dead run's log, once. It is empty if the kubelet no longer has it."""
        reads = self._reads.setdefault(pod.metadata.uid, {})
        key = (container, run.number)
        if key not in reads:
            self._read_began()
            reads[key] = self._runtime.tasks.spawn(self._read(pod, container, run), "reading a crash's last lines")
            reads[key].add_done_callback(lambda _: self._read_ended(pod.metadata.uid))
            keep_newest(reads, _RUNS_KEPT + 2 * len(pod.statuses))
        return reads[key]

    def forget(self, uid: str) -> None:
        self._reads.pop(uid, None)
        self.init_logs.stop(uid)

    def _read_began(self) -> None:
        self.reads_under_way += 1

    def _read_ended(self, uid: str) -> None:
        self.reads_under_way -= 1
        self._arrived(uid)

    async def _read(self, pod: Pod, container: str, run: Run) -> tuple[str, ...]:
        retry = Retry()
        for _ in range(_ATTEMPTS):
            try:
                async with self._few_at_a_time:
                    await learn_credentials(self._runtime.cluster, pod)
                    lines = await _last_lines(self._runtime.cluster, pod, container, run)
                return excerpt_of_log(lines, _LINES_KEPT)
            except (ClusterError, TimeoutError) as error:
                await retry.wait(error)
            except Exception as error:  # Others await this task, and the crash is worth telling without its lines.
                self._runtime.events.note_crash("reading a crash's last lines", error)
                break
        return ()


def _recency(event: ClusterEvent) -> tuple[object, ...]:
    """Times have whole seconds. Within one, the name decides: it ends in the nanosecond of the event's creation."""
    return event.time, len(event.metadata.name), event.metadata.name


async def learn_credentials(cluster: Cluster, pod: Pod) -> None:
    """Its log may repeat one of its variables. Those of a workload's pods are known from the workload's template."""
    if not any(owner.is_a(*kinds.WORKLOADS) for owner in pod.metadata.owner_references):
        with suppress(ClusterError):
            document = await cluster.read(Query(kinds.POD, pod.metadata.namespace, Pod), pod.metadata.name)
            known_credentials.learn(credentials_in_object(document))


async def _last_lines(cluster: Cluster, pod: Pod, container: str, run: Run) -> list[bytes]:
    """Raises only what is worth another attempt."""
    lines = []
    with suppress(Forbidden, NotFound, Rejected):
        async with asyncio.timeout(_SECONDS_PER_ATTEMPT):
            lines = await read_run(cluster, pod, container, run, FIRST_READ)
    if tail := lines_worth_reading(lines) if lines else 0:
        with suppress(ClusterError, TimeoutError):  # The first read will do, if more is not to be had.
            async with asyncio.timeout(_SECONDS_TO_LOOK_BACK):
                return await read_run(cluster, pod, container, run, tail, most_bytes=_MOST_BYTES) or lines
    return lines


class NormalEvents:
    """Watches Normal events, but only where something is pending, and only those that can say what it waits for.

    They are most of a busy namespace's events. So the server filters them, and a namespace at rest asks for none.
    """

    def __init__(self, informers: Informers, released: Callable[[], None]) -> None:
        self._informers = informers
        self._released = released
        self._query_of: dict[str, Query] = {}  # By the UID of each pending object.
        self._pending: dict[Query, set[str]] = {}
        self._lingering: dict[Query, asyncio.TimerHandle] = {}

    def reconcile(self, entry: Entry, need: Need | None) -> None:
        """`need` is None if no spec shows the object."""
        uid = entry.ref.uid
        if need is not None and _is_pending(entry):
            query = self._query_of.setdefault(uid, self._query(entry))
            self._pending.setdefault(query, set()).add(uid)
            self._informers.hold(query, {query: need})
            if timer := self._lingering.pop(query, None):
                timer.cancel()
        elif uid in self._query_of:
            query = self._query_of.pop(uid)
            unindex(self._pending, query, uid)
            if query not in self._pending:
                self._lingering[query] = asyncio.get_running_loop().call_later(LINGER_SECONDS, self._release, query)

    def close(self) -> None:
        """A timer would keep the whole reconciler alive, and a replay makes a new one for each seek."""
        for timer in self._lingering.values():
            timer.cancel()

    def _query(self, entry: Entry) -> Query:
        is_cluster_wide = self._informers.get(kinds.POD, "") is not None
        return normal_events_about(entry.ref.kind, "" if is_cluster_wide else entry.ref.namespace)

    def _release(self, query: Query) -> None:
        del self._lingering[query]
        self._informers.hold(query, {})
        self._released()


def normal_events_about(kind: str, namespace: str) -> Query:
    return replace(query_for(kinds.EVENT, namespace), fields=f"type=Normal,involvedObject.kind={kind},{_CHATTER}")


def _is_pending(entry: Entry) -> bool:
    if entry.deleted:
        return False
    if isinstance(entry.object, Pod):
        return entry.object.status.phase == "Pending"
    if entry.ref.is_a(kinds.CRON_JOB):  # Only a Normal event says that a run was skipped for one that is active.
        return entry.resource.get("spec.concurrencyPolicy") == "Forbid" and bool(entry.resource.get("status.active"))
    return entry.ref.is_a(kinds.CLAIM) and entry.resource.get("status.phase") == "Pending"
