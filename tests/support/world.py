"""A session on an in-memory cluster that can misbehave, in virtual time."""

import asyncio
from collections import Counter
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property

from kdtui.cluster import errors
from kdtui.cluster.memory.cluster import MemoryCluster, MemoryContexts
from kdtui.cluster.memory.simulator import Simulator
from kdtui.model.events import Crashed
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.logs.lines import LogOptions, message_of
from kdtui.model.spec import Spec, Target
from kdtui.session.options import FromContexts, SessionOptions
from kdtui.session.session import Session

START = datetime(2026, 3, 14, 12, 4, tzinfo=UTC)
REVISION = "deployment.kubernetes.io/revision"


def virtual_clock():
    return START + timedelta(seconds=asyncio.get_running_loop().time())


class FlakyCluster(MemoryCluster):
    def __init__(self):
        super().__init__()
        self.failures = {}  # By (verb, resource), or by None for every request.
        self.times = []  # (when, verb, resource) of each request.
        self.listed = set()  # The queries.
        self.open = Counter()
        self.hanging = set()  # The (verb, resource) of lists that never answer.
        self.hidden = set()  # Kinds whose lists come back empty.
        self._streams = {}
        self._queues = {}
        self._watches_flow = asyncio.Event()
        self._watches_flow.set()

    def admit(self, verb, resource, namespace=""):
        super().admit(verb, resource, namespace)
        self.times.append((asyncio.get_running_loop().time(), verb, resource))
        if error := self.failures.get(None) or self.failures.get((verb, resource)):
            raise error

    def forbid(self, resource, verbs=("get", "list", "watch")):
        self.failures |= {(verb, resource): errors.forbidden(verb, resource, "shop", "test") for verb in verbs}

    async def allows(self, right):
        resource = "/".join(filter(None, [right.kind.plural, right.subresource]))
        is_forbidden = isinstance(self.failures.get((right.verb, resource)), errors.Forbidden)
        return await super().allows(right) and not is_forbidden

    def cut(self):
        self._interrupt("cut")

    def close_logs(self):
        self._interrupt("close", "logs")

    def end_watches(self, resource):
        """As the server does when their time is up."""
        self._interrupt("close", resource)

    def queue_watches(self, resource):
        """New ones wait to open, as under Priority and Fairness."""
        self._queues[resource] = asyncio.Event()

    def release_watches(self):
        while self._queues:
            self._queues.popitem()[1].set()

    def stall_logs(self):
        self._interrupt("stall", "logs")

    def go_offline(self):
        self.failures[None] = errors.Unreachable("The cluster is unreachable.")
        self.cut()

    def go_online(self):
        self.failures.pop(None, None)

    def lag_watches(self, lagging=True):
        self._watches_flow.clear() if lagging else self._watches_flow.set()

    async def page(self, query, token=""):
        self.listed.add(query)
        if ("list", query.kind.plural) in self.hanging:
            await asyncio.Event().wait()
        page = await super().page(query, token)
        return type(page)([], page.version) if query.kind in self.hidden else page

    def watch(self, query, version):
        return self._breakable(query.kind.plural, super().watch(query, version))

    def logs(self, request):
        return self._breakable("logs", super().logs(request))

    def _interrupt(self, how, only=None):
        for fate, name in self._streams.items():
            if only in (None, name) and not fate.done():
                fate.set_result(how)

    async def _breakable(self, name, stream):
        if name in self._queues:
            await self._queues[name].wait()
        fate = asyncio.get_running_loop().create_future()
        self._streams[fate] = name
        self.open[name] += 1
        step = None
        try:
            while True:
                step = asyncio.ensure_future(anext(stream, None))
                await asyncio.wait([step, fate], return_when=asyncio.FIRST_COMPLETED)
                if fate.done():
                    break
                if (item := step.result()) is None:
                    return
                if name != "logs":
                    await self._watches_flow.wait()
                yield item
            if fate.result() == "cut":
                raise errors.Unreachable("The connection was cut.")
            if fate.result() == "stall":
                await asyncio.Event().wait()
        finally:
            del self._streams[fate]
            self.open -= Counter([name])
            async with aclosing(stream):
                step.cancel()
                await asyncio.gather(step, return_exceptions=True)


class Shop(Simulator):
    """A simulator with the moves that many tests share."""

    def __init__(self, cluster, clock=virtual_clock, namespace="shop"):
        super().__init__(cluster, clock, namespace)

    def deployment(self, name="web", pods=1):
        deployment = self.create(kinds.DEPLOYMENT, name, spec={"replicas": pods})
        replica_set = self.revision(deployment, 1)
        return deployment, replica_set, *(self.running(f"{name}-1-{index}", replica_set) for index in range(pods))

    def revision(self, deployment, number):
        name, annotations = f"{deployment['metadata']['name']}-{number}", {REVISION: str(number)}
        return self.create(kinds.REPLICA_SET, name, deployment, metadata={"annotations": annotations})

    def running(self, name, owner=None, **fields):
        pod = self.pod(name, owner, **fields)
        for container in pod["spec"]["containers"]:
            self.start(pod, container["name"])
        return pod

    def tell(self, about, reason, message=""):
        """A Normal event."""
        involved = {"apiVersion": about["apiVersion"], "kind": about["kind"]} | about["metadata"]
        name = f"{involved['name']}.{next(self._serial)}"
        return self.create(kinds.EVENT, name, type="Normal", reason=reason, message=message, involvedObject=involved)

    def crash(self, pod, *last_lines, code=3, container=""):
        self.log(pod, *last_lines, container=container)
        self.exit(pod, code, container)
        self.wait(pod, "CrashLoopBackOff", container)


class World:
    """A session whose specs the test sets. It starts at the first `watch`, with the options chosen by then."""

    def __init__(self, contexts=("test",), cluster=None, **options):
        self.clusters = {name: cluster or FlakyCluster() for name in contexts}
        self.cluster = self.clusters[contexts[0]]
        self.shop = Shop(self.cluster)
        self.options = options
        self.events, self.batches = [], []
        self._task = None

    @cached_property
    def session(self):
        source = FromContexts(MemoryContexts(self.clusters, "shop"))
        session = Session(SessionOptions(source=source, clock=virtual_clock, **self.options))
        session.events.subscribe(self.events.append)
        return session

    @property
    def engine(self):
        return self.session.engine

    @property
    def forwards(self):
        return self.engine.forwards.statuses

    def stream_logs(self, sink=None, **options):
        async def collect(batch):
            self.batches.append(batch)

        assert "session" not in vars(self)
        self.options |= {"logs": LogOptions(**options), "log_sink": sink or collect}

    async def start(self):
        """With the specs that the options and the config give."""

        async def run():
            async with self.session.running():
                await asyncio.Event().wait()

        self._task = self._task or asyncio.create_task(run())
        await self.settle()

    async def watch(self, *specs, auto_specs=None):
        self.engine.set_specs(specs, auto_specs)
        await self.start()

    async def settle(self, seconds=0.1):
        """Virtual time passes only once every task has nothing left to do."""
        await asyncio.sleep(seconds)
        if self._task and self._task.done():
            self._task.result()

    async def stop(self):
        if self._task:
            self._task.cancel()
            with suppress(asyncio.CancelledError):
                await self._task

    def status(self, name=None):
        return next(status for status in self.engine.statuses() if name in (None, status.name))

    def specs(self):
        return [status.name for status in self.engine.statuses()]

    def pods(self, name=None):
        return [listed.node.ref.name for listed in self.status(name).pods]

    def outline(self, name=None):
        def lines(node, depth):
            yield f"{' ' * depth}{node.ref}"
            for child in node.children:
                yield from lines(child, depth + 1)

        return [line for root in self.status(name).roots for line in lines(root, 0)]

    def heard(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def crashes(self):
        return [event for event in self.heard(Crashed) if not event.restart]

    def restarts(self):
        return [event for event in self.heard(Crashed) if event.restart]

    def log(self, pod=None, container=None):
        """Messages, with each mark as `<kind>`."""
        return [
            f"<{batch.mark}>" if batch.mark else message_of(line)
            for batch in self.batches
            if pod in (None, batch.subject.ref.name) and container in (None, batch.container)
            for line in batch.lines
        ]


@asynccontextmanager
async def a_world(*contexts, **options):
    world = World(contexts or ("test",), **options)
    try:
        yield world
    finally:
        await world.stop()


def uid(document):
    return document["metadata"]["uid"]


def spec(*watched, name="spec", select=(), **fields):
    """Each target is a `KIND/NAME`, or a document to pin by UID."""
    targets = tuple(Target.parse(it) if isinstance(it, str) else Target(uid=uid(it)) for it in watched)
    selectors = tuple(map(Selector.parse, [select] if isinstance(select, str) else select))
    return Spec(name=name, targets=targets, selectors=selectors, **fields)
