"""A cluster in memory: an API server and the kubelet's logs, with no controllers."""

import asyncio
import uuid
from collections import Counter, deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Container, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from datetime import timedelta
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec
from msgspec import Struct, field

from kdtui.cluster import errors
from kdtui.cluster.decoding import decode_object
from kdtui.cluster.errors import ClusterError
from kdtui.cluster.protocol import (
    Change,
    Cluster,
    Context,
    LogRequest,
    Page,
    Query,
    Right,
    Shell,
    ShellRequest,
    Tunnel,
    Written,
)
from kdtui.model.errors import InputError, did_you_mean
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import (
    AUTOSCALER,
    BUILT_IN,
    CONTROLLER_REVISION,
    DISRUPTION_BUDGET,
    EVENT,
    INGRESS,
    NETWORK_POLICY,
    POD,
    Kind,
    group_of,
)
from kdtui.model.kubernetes.objects import MANAGER, ClusterEvent, Object, Ref
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.kubernetes.usage import PodMetrics
from kdtui.model.logs.lines import stamp_of

_NO_FIELDS: Mapping[str, object] = {}
_selector = lru_cache(Selector.parse)
_HISTORY = 10_000
_ALSO_SERVED = (INGRESS, AUTOSCALER, DISRUPTION_BUDGET, NETWORK_POLICY, CONTROLLER_REVISION)


class StoredObject(Struct, frozen=True):
    """One version of an object in the in-memory cluster, and the queries that it answers."""

    version: int
    kind: Kind
    data: bytes  # As JSON, so that nobody can change a stored object.
    namespace: str
    fields: Mapping[str, object]  # Those that a field selector can name.
    deleted: bool = False

    def answers(self, query: Query) -> bool:
        in_scope = self.kind == query.kind and query.namespace in ("", self.namespace)
        if not (in_scope and all(map(self._satisfies, filter(None, query.fields.split(","))))):
            return False
        return not query.labels or _selector(query.labels).matches(decode_object(self.data, Object).metadata.labels)

    def _satisfies(self, term: str) -> bool:
        name, _, value = term.partition("=")
        if name == "metadata.name":
            return decode_object(self.data, Object).metadata.name == value
        if name.endswith("!"):
            return self.fields.get(name.removesuffix("!")) != value
        return self.fields.get(name) == value

    def change(self, query: Query) -> Change:
        return Change(str(self.version), decode_object(self.data, query.shape), self.deleted, self.data)


def _selectable_fields(kind: Kind, data: bytes) -> Mapping[str, object]:
    event = decode_object(data, ClusterEvent) if kind == EVENT else None
    if not isinstance(event, ClusterEvent):
        return _NO_FIELDS
    involved = {f"involvedObject.{key}": getattr(event.involved_object, key) for key in ("kind", "name", "uid")}
    return {"type": event.type, "reason": event.reason, **involved}


class RunLog(Struct):
    """The log file of one run of a container, as the kubelet keeps it."""

    lines: list[bytes] = field(default_factory=list)
    rotated: int = 0  # How many earlier lines are gone.
    ended: bool = False
    grown: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def written(self) -> int:
        """How many lines there have ever been."""
        return self.rotated + len(self.lines)

    def lines_after(self, count: int) -> list[bytes]:
        """The lines after the first `count` that were written, as far as they are still there."""
        return self.lines[max(0, count - self.rotated) :]

    def write(self, lines: Sequence[bytes], *, end: bool = False) -> None:
        self.lines += lines
        self.ended |= end
        self.grown.set()
        self.grown = asyncio.Event()

    def rotate(self, keep: int) -> None:
        gone = max(0, len(self.lines) - keep)
        del self.lines[:gone]
        self.rotated += gone


def _patched(value: Any, change: Any) -> Any:
    if not isinstance(change, dict):
        return change
    before = value if isinstance(value, dict) else {}
    after = before | {key: _patched(before.get(key), part) for key, part in change.items()}
    return {key: part for key, part in after.items() if part is not None}


def _with_generation(before: Document, after: Document) -> Document:
    generation = before["metadata"].get("generation")
    if generation is None or after.get("spec") == before.get("spec"):
        return after
    return after | {"metadata": after["metadata"] | {"generation": generation + 1}}


class _Tunnel(Struct):
    serve: Callable[[bytes], bytes] | None
    answers: asyncio.Queue[bytes] = field(default_factory=asyncio.Queue)

    async def send(self, data: bytes) -> None:
        if self.serve:
            self.answers.put_nowait(self.serve(data))

    def done_sending(self) -> None:
        pass

    async def receive(self) -> bytes:
        if not self.serve:
            raise errors.Refused("Nothing listens on that port in the pod.")
        return await self.answers.get()


class MemoryCluster:
    def __init__(self) -> None:
        self.clock_skew = timedelta()
        self.address = "memory"
        self.served = list(dict.fromkeys([*BUILT_IN, *_ALSO_SERVED]))
        self.run_logs: dict[str, dict[str, list[RunLog]]] = {}  # By pod UID and container.
        self.servers: dict[str, dict[int, Callable[[bytes], bytes]]] = {}  # By pod UID and port.
        self.samples: dict[tuple[str, str], PodMetrics] | None = None  # By namespace and pod. None: none are served.
        self.requests: Counter[tuple[str, str]] = Counter()  # By verb and resource.
        self._objects: dict[Kind, dict[tuple[str, str], StoredObject]] = {}
        self._version = 0
        self._listings: dict[str, list[StoredObject]] = {}  # What is left of each paged list, last first.
        self._history: deque[StoredObject] = deque(maxlen=_HISTORY)
        self._watchers: dict[Kind, dict[asyncio.Queue[StoredObject | ClusterError], Query]] = {}
        self._outage: ClusterError | None = None

    def serve(self, kind: Kind) -> None:
        if kind not in self.served:
            self.served.append(kind)

    def kind_of(self, document: Document) -> Kind:
        wanted = (group_of(document["apiVersion"]), document["kind"])
        return next(kind for kind in self.served if (kind.group, kind.name) == wanted)

    def document(self, kind: Kind, namespace: str, name: str) -> Document:
        return msgspec.json.decode(self._stored(kind, namespace, name), type=Document)

    def all_of(self, kind: Kind) -> list[Document]:
        return [msgspec.json.decode(record.data) for record in self._objects.get(kind, {}).values()]

    def holds(self, document: Document) -> bool:
        metadata = document["metadata"]
        return (metadata.get("namespace", ""), metadata["name"]) in self._objects.get(self.kind_of(document), {})

    def put(self, document: Document, *, deleted: bool = False) -> None:
        """Create, replace or delete an object."""
        kind = self.kind_of(document)
        metadata = document["metadata"]
        if deleted:
            self._stop_containers(metadata["uid"])
        data = msgspec.json.encode(document)
        self.put_encoded(kind, metadata.get("namespace", ""), metadata["name"], data, deleted=deleted)

    def keep_only(self, query: Query, uids: Container[str]) -> None:
        """Deletes the other objects that match."""
        for (namespace, name), record in list(self._objects.get(query.kind, {}).items()):
            if record.answers(query) and decode_object(record.data, Object).metadata.uid not in uids:
                self.put_encoded(query.kind, namespace, name, record.data, deleted=True)

    def put_encoded(self, kind: Kind, namespace: str, name: str, data: bytes, *, deleted: bool) -> None:
        fields = _selectable_fields(kind, data)
        self._version += 1
        record = StoredObject(self._version, kind, data, namespace, fields, deleted)
        objects = self._objects.setdefault(kind, {})
        if deleted:
            objects.pop((namespace, name), None)
        else:
            objects[namespace, name] = record
        self._history.append(record)
        for queue, query in self._watchers.get(kind, {}).items():
            if record.answers(query):
                queue.put_nowait(record)

    @contextmanager
    def outage(self, why: str) -> Iterator[None]:
        """Streams break and requests fail, while life in the cluster goes on."""
        self._outage = errors.Unreachable(why)
        for queue in chain(*self._watchers.values()):
            queue.put_nowait(self._outage)
        try:
            yield
        finally:
            self._outage = None

    def forget_history(self) -> None:
        """As a server's compaction does."""
        self._history.clear()

    async def kinds(self) -> Sequence[Kind]:
        self.admit("get", "kinds")
        return list(self.served)

    async def page(self, query: Query, token: str = "") -> Page:
        self._admit("list", query)
        await asyncio.sleep(0)
        if not token:
            stored = sorted(self._objects.get(query.kind, {}).items())
            token = f"{self._version}/{uuid.uuid4()}"
            self._listings[token] = [record for _, record in reversed(stored) if record.answers(query)]
        rest = self._listings.pop(token)
        count = min(query.page_size, len(rest))
        encoded = [rest.pop().data for _ in range(count)]
        if rest:
            self._listings[token] = rest
        items = [decode_object(data, query.shape) for data in encoded]
        return Page(items, token.partition("/")[0], token if rest else "", b'{"items":[%s]}' % b",".join(encoded))

    async def watch(self, query: Query, version: str) -> AsyncGenerator[Change]:
        self._admit("watch", query)
        missed = self._version - int(version)
        if missed > len(self._history):
            raise errors.Expired("too old resource version")
        queue: asyncio.Queue[StoredObject | ClusterError] = asyncio.Queue()
        for record in self._history:
            if record.version > int(version) and record.answers(query):
                queue.put_nowait(record)
        self._watchers.setdefault(query.kind, {})[queue] = query
        try:
            yield Change(version)
            while True:
                news = await queue.get()
                if isinstance(news, ClusterError):
                    raise news
                yield news.change(query)
        finally:
            del self._watchers[query.kind][queue]

    async def read(self, query: Query, name: str) -> Document:
        self._admit("get", query)
        await asyncio.sleep(0)
        document = self.document(query.kind, query.namespace, name)
        return {"metadata": document["metadata"]} if query.is_metadata_only else document

    async def documents(self, query: Query) -> list[Document]:
        self._admit("list", query)
        await asyncio.sleep(0)
        records = self._objects.get(query.kind, {}).values()
        return [msgspec.json.decode(record.data) for record in records if record.answers(query)]

    async def metrics(self, namespace: str, pod: str) -> PodMetrics | None:
        self.admit("list", "pods.metrics.k8s.io", namespace)
        if self.samples is None:
            raise errors.NotFound("The server has no metrics.")
        return self.samples.get((namespace, pod))

    async def allows(self, right: Right) -> bool:
        self.admit("create", "selfsubjectaccessreviews")
        return True

    async def logs(self, request: LogRequest) -> AsyncGenerator[bytes]:
        self.admit("get", "pods/log", request.namespace)
        run = self._run_log(request)
        since = stamp_of(request.since.replace(microsecond=0)) if request.since else b""
        sent = 0 if request.tail is None else run.written - request.tail
        yield b""
        while True:
            # All is read before the yield, during which the log may grow or end.
            grown = run.grown
            ended = run.ended
            lines = run.lines_after(sent)
            sent = run.written
            if chunk := b"".join([line + b"\n" for line in lines if line >= since]):
                yield chunk[: request.most_bytes]
            if ended or not request.follow:
                return
            await grown.wait()
            if self._outage:
                raise self._outage

    @asynccontextmanager
    async def tunnel(self, namespace: str, pod: str, port: int) -> AsyncIterator[Tunnel]:
        self.admit("get", "pods/portforward", namespace)
        uid = decode_object(self._stored(POD, namespace, pod), Object).metadata.uid
        yield _Tunnel(self.servers.get(uid, {}).get(port))

    async def stand_by(self, namespace: str, pod: str, port: int, ready: Callable[[], None]) -> None:
        self.admit("create", "pods/portforward", namespace)
        self._stored(POD, namespace, pod)
        ready()
        await asyncio.Event().wait()

    async def apply(self, kind: Kind, document: Document, *, dry_run: bool, force: bool) -> Written:
        """With one field manager only, there are no conflicts."""
        metadata = document["metadata"]
        namespace = metadata.get("namespace", "")
        self._admit("patch", Query(kind, namespace, Object))
        stored = self._objects.get(kind, {}).get((namespace, metadata["name"]))
        before = msgspec.json.decode(stored.data) if stored else {"metadata": {"uid": str(uuid.uuid4())}}
        after = _with_generation(before, before | document | {"metadata": before["metadata"] | metadata})
        if not dry_run:
            self.put(after)
        return Written(after)

    async def patch(
        self, kind: Kind, ref: Ref, change: Document, *, dry_run: bool, manager: str = MANAGER, subresource: str = ""
    ) -> Written:
        """The subresource `scale` has its replicas at the same path as the object."""
        self._admit("patch", Query(kind, ref.namespace, Object))
        before = self.document(kind, ref.namespace, ref.name)
        after = _with_generation(before, _patched(before, change))
        if not dry_run:
            self.put(after)
        return Written(after)

    async def create(self, kind: Kind, document: Document, *, manager: str) -> Written:
        metadata = document["metadata"]
        self._admit("create", Query(kind, metadata.get("namespace", ""), Object))
        uid = str(uuid.uuid4())
        name = metadata.get("name") or metadata["generateName"] + uid[:5]
        created = document | {"metadata": metadata | {"name": name, "uid": uid}}
        self.put(created)
        return Written(created)

    async def delete(self, kind: Kind, ref: Ref) -> None:
        self._admit("delete", Query(kind, ref.namespace, Object))
        document = self.document(kind, ref.namespace, ref.name)
        if document["metadata"]["uid"] != ref.uid:
            raise errors.Conflict(f"{ref} has another UID.")
        self.put(document, deleted=True)

    def shell(self, request: ShellRequest) -> AbstractAsyncContextManager[Shell]:
        self.admit("create", "pods/exec", request.namespace)
        raise errors.Rejected("This cluster is made up, so its containers have no shell.")

    async def close(self) -> None:
        pass

    def admit(self, verb: str, resource: str, namespace: str = "") -> None:
        """Every request starts here."""
        self.requests[verb, resource] += 1
        if self._outage:
            raise self._outage

    def _admit(self, verb: str, query: Query) -> None:
        self.admit(verb, query.kind.plural, query.namespace)
        if query.kind not in self.served:
            raise errors.NotFound(f"The server has no {query.kind.plural}.")

    def _stored(self, kind: Kind, namespace: str, name: str) -> bytes:
        record = self._objects.get(kind, {}).get((namespace, name))
        if record is None:
            raise errors.NotFound(f'{kind.plural} "{name}" not found')
        return record.data

    def _stop_containers(self, pod_uid: str) -> None:
        self.servers.pop(pod_uid, None)
        for runs in self.run_logs.pop(pod_uid, {}).values():
            runs[-1].write([], end=True)

    def _run_log(self, request: LogRequest) -> RunLog:
        pod = decode_object(self._stored(POD, request.namespace, request.pod), Pod)
        runs = self.run_logs.get(pod.metadata.uid, {}).get(request.container, [])
        statuses = pod.statuses if isinstance(pod, Pod) else ()
        waiting = any(status.name == request.container and status.state.waiting for status in statuses)
        # During a back-off, the run that ended is both the latest and the previous one.
        runs_back = 2 if request.previous and not waiting else 1
        if len(runs) < runs_back:
            raise errors.Rejected(f'container "{request.container}" has no such log')
        return runs[-runs_back]


class MemoryContexts:
    """Contexts that lead to clusters in memory. The first is the current one."""

    def __init__(
        self,
        clusters: Mapping[str, Cluster],
        namespace: str = "default",
        not_saved: frozenset[tuple[Kind, str]] = frozenset(),
        *,
        has_log_times: bool = True,
    ) -> None:
        self._not_saved = not_saved
        self._has_log_times = has_log_times
        self._clusters = clusters
        self._namespace = namespace

    def names(self) -> Sequence[str]:
        return list(self._clusters)

    def find(self, name: str | None) -> Context:
        if name and name not in self._clusters:
            raise InputError(f'There is no context "{name}".{did_you_mean(name, self._clusters)}')
        name = name or next(iter(self._clusters))
        return Context(name, self._namespace, not_saved=self._not_saved, has_log_times=self._has_log_times)

    def kubectl_command(self, context: str) -> list[str]:
        return ["kubectl", "--context", context]

    async def open(self, context: Context) -> Cluster:
        return self._clusters[context.name]
