"""The one face of discovery that panes and commands use."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import AsyncExitStack

from kdtui.cluster.protocol import Cluster, Context, Contexts
from kdtui.discovery.cluster_runtime import ClusterRuntime
from kdtui.discovery.forwards.bind import bind
from kdtui.discovery.forwards.forwards import Forwards
from kdtui.discovery.inspector import Inspector
from kdtui.discovery.logs.pod_log import Sink, Subscription
from kdtui.discovery.logs.streams import LogStreams
from kdtui.discovery.operations.applier import Applier
from kdtui.discovery.trees.reconciler import Reconciler
from kdtui.model.applied import Applied
from kdtui.model.errors import InputError
from kdtui.model.events import Changed, Connection, Event, Note, Scope, Settled, Synced
from kdtui.model.forward import Forward, ForwardStatus
from kdtui.model.logs import LogOptions
from kdtui.model.objects import ClusterEvent, Document, Ref
from kdtui.model.spec import ALL_NAMESPACES, AutoSpecs, Spec
from kdtui.model.time import Clock
from kdtui.model.tree import SYNCING, Problem, SpecState, SpecStatus

Listener = Callable[[Event], None]


class Engine:
    """Set it up, then `run` it as a task. Specs and focus may be set at any time."""

    def __init__(self, contexts: Contexts, clock: Clock) -> None:
        self.contexts, self.clock = contexts, clock
        self.auto_specs: AutoSpecs | None = None
        self.places: dict[str, list[str]] = {}  # The namespaces that were asked for, by context.
        self.notes: list[Note] = []
        self.connections: dict[str, Connection] = {}
        self.synced = asyncio.Event()  # Set once the specs, as last set, all have their whole status.
        self._announced = False
        self._specs: dict[str, Spec] = {}
        self._placed: dict[str, Context | InputError] = {}
        self._auto_context: Context | None = None
        self._listeners: list[Listener] = []
        self._reconcilers: dict[str, Reconciler] = {}
        self._logs: LogStreams | None = None
        self._forwards = Forwards(self.status, self._cluster, self._emit)
        self._tasks, self._closing = asyncio.TaskGroup(), AsyncExitStack()
        self._started, self._connecting = asyncio.Event(), asyncio.Lock()
        self._specs_set, self._distributed = asyncio.Event(), False

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Listeners must not block. Gives the function that ends the subscription."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def stream_logs(self, sink: Sink, options: LogOptions) -> None:
        """Call it before `run`. Without it, no log is followed."""
        self._logs = LogStreams(Subscription(sink, options, self.clock()))

    def set_specs(self, specs: Sequence[Spec], auto_specs: AutoSpecs | None = None) -> None:
        """Names are unique. Only the specs that differ from before are touched."""
        if auto_specs != self.auto_specs:
            self._auto_context = self.contexts.find(auto_specs.context) if auto_specs else None
        changed = {spec.name for spec in {*specs} ^ {*self._specs.values()}}
        self._specs, self.auto_specs, self._distributed = {spec.name: spec for spec in specs}, auto_specs, False
        self._placed = {spec.name: self._place(spec) for spec in specs}
        self.places = self._places()
        self._specs_set.set()
        self.synced.clear()
        self._publish(changed)

    def set_focus(self, scope: Scope) -> None:
        """When there are more pods than log streams, those in `scope` come first."""
        if self._logs:
            self._logs.set_focus(scope)

    def names(self) -> list[str]:
        """Of the specs in the order given, then of the automatic ones."""
        trackers = (tracker for each in self._reconcilers.values() for tracker in each.trackers.values())
        return list(dict.fromkeys([*self._specs, *(each.spec.name for each in trackers if each.spec.automatic)]))

    def status(self, name: str) -> SpecStatus | None:
        """While it has not changed, it is the same object."""
        if spec := self._specs.get(name):
            return self._status(spec)
        return next((it.trackers[name].status() for it in self._reconcilers.values() if name in it.trackers), None)

    def statuses(self) -> list[SpecStatus]:
        return list(filter(None, map(self.status, self.names())))

    @property
    def auto_specs_place(self) -> tuple[str, str]:
        """The context and namespace of the automatic specs, or else the current ones."""
        context = self._auto_context or self.contexts.find(None)
        return context.name, (self.auto_specs and self.auto_specs.namespace) or context.namespace

    @property
    def auto_specs_problem(self) -> Problem | None:
        """Why there can be no automatic specs."""
        reconciler = self._reconcilers.get(self._auto_context.name) if self._auto_context else None
        return reconciler.auto_specs_problem if reconciler else None

    async def doubt_about(self, context: str, namespace: str) -> str:
        """That the namespace does not exist, if so."""
        return await (await self.inspect(context)).doubt_about(namespace)

    @property
    def logs_are_live(self) -> bool:
        """In some cluster that is asked for. They depend on its pod watches alone."""
        asked = (it for name, it in self.connections.items() if name in self.places)
        return any(not it.problem or self._reconcilers[it.context].runtime.live.is_set() for it in asked)

    @property
    def is_serving(self) -> bool:
        """Some spec runs, whatever holds up the others."""
        return any(status.state is SpecState.RUNNING for status in filter(None, map(self.status, self.names())))

    def warnings(self, context: str, ref: Ref) -> list[ClusterEvent]:
        """Newest first."""
        return self._reconcilers[context].evidence.warnings(ref.uid) if context in self._reconcilers else []

    async def inspect(self, context: str | None) -> Inspector:
        reconciler = await self._reconciler(self.contexts.find(context))
        return Inspector(reconciler.runtime.cluster, reconciler.catalog)

    async def apply(
        self, spec: Spec, documents: Sequence[Document], *, dry_run: bool, force: bool = False
    ) -> AsyncIterator[Applied]:
        context = self.contexts.find(spec.context)
        namespace = spec.namespace if spec.namespace and spec.namespace != ALL_NAMESPACES else context.namespace
        applier = Applier(await self._cluster(context.name), namespace, dry_run, force)
        async for applied in applier.apply(documents):
            yield applied

    def serve_forwards(self, addresses: Sequence[str] = ()) -> None:
        """Call it before `run`. Without it, no port is bound. No address means loopback."""
        if addresses:  # A bad one would never heal, so it is refused now.
            for trial in bind(addresses, 0):
                trial.close()
        self._forwards.addresses = addresses

    def switch_forward(self, spec: str, forward: Forward, *, on: bool) -> None:
        """Start or stop one, for this run only."""
        self._forwards.switch(spec, forward, on=on)
        self._specs_set.set()

    @property
    def forwards(self) -> list[ForwardStatus]:
        return self._forwards.statuses

    @property
    def log_coverage(self) -> tuple[int, int]:
        """How many pods in focus have their logs followed, and how many there are."""
        return self._logs.coverage if self._logs else (0, 0)

    async def logs_drained(self) -> None:
        if self._logs:
            await self._logs.idle.wait()

    async def run(self) -> None:
        """Runs until cancelled, then ends every task and connection."""
        async with self._closing, self._tasks:
            self._started.set()
            while True:
                await self._specs_set.wait()
                self._specs_set.clear()
                for context in filter(None, [self._auto_context, *map(self._context_of, self._specs.values())]):
                    await self._reconciler(context)
                if not self._specs_set.is_set():
                    self._distribute()

    async def _reconciler(self, context: Context) -> Reconciler:
        await self._started.wait()
        async with self._connecting:
            if context.name not in self._reconcilers:
                cluster = await self.contexts.open(context)
                self._closing.push_async_callback(cluster.close)
                runtime = ClusterRuntime(context, cluster, self.clock, self._tasks.create_task, self._emit)
                self._reconcilers[context.name] = Reconciler(runtime, self._logs, self._publish)
                runtime.spawn(self._reconcilers[context.name].run())
        return self._reconcilers[context.name]

    async def _cluster(self, context: str) -> Cluster:
        return (self._reconcilers.get(context) or await self._reconciler(self.contexts.find(context))).runtime.cluster

    def _distribute(self) -> None:
        specs = list(self._specs.values())
        for name, reconciler in self._reconcilers.items():
            own = [spec for spec in specs if (found := self._context_of(spec)) and found.name == name]
            has_auto_specs = self._auto_context and self._auto_context.name == name
            reconciler.set_specs(own, self.auto_specs_place[1] if has_auto_specs else None, specs)
        self._forwards.declare(specs)
        self._forwards.align(self._tasks.create_task)
        self._distributed = True
        self._publish(())

    def _places(self) -> dict[str, list[str]]:
        pairs = [
            (context.name, namespace or spec.namespace or context.namespace)
            for spec in self._specs.values()
            if (context := self._context_of(spec))
            for namespace in (None, *(target.namespace for target in (*spec.targets, *spec.objects)))
        ]
        places: dict[str, list[str]] = {}
        for name, namespace in dict.fromkeys([self.auto_specs_place, *pairs] if self.auto_specs else pairs):
            places.setdefault(name, []).append(namespace)
        return places

    def _place(self, spec: Spec) -> Context | InputError:
        try:
            return self.contexts.find(spec.context)
        except InputError as error:
            return error

    def _context_of(self, spec: Spec) -> Context | None:
        place = self._placed[spec.name]
        return place if isinstance(place, Context) and not spec.disabled else None

    def _status(self, spec: Spec) -> SpecStatus:
        place = self._placed[spec.name]
        if isinstance(place, InputError):
            context, problem = Context(spec.context or ""), Problem("UnknownContext", str(place), place.exit_code)
        else:
            context, problem = place, SYNCING
            reconciler = self._reconcilers.get(context.name)
            if reconciler and not spec.disabled and (tracker := reconciler.trackers.get(spec.name)):
                return tracker.status()
        return SpecStatus(
            spec=spec,
            context=context.name,
            namespace=spec.namespace or context.namespace,
            state=SpecState.DISABLED if spec.disabled else SpecState.WAITING,
            problem=None if spec.disabled else problem,
        )

    def _publish(self, changed: Collection[str]) -> None:
        if changed:
            self._forwards.specs_changed(changed)
            self._emit(Changed(frozenset(changed)))
        is_news = not (self.synced.is_set() and self._announced)
        if is_news and self._distributed and all(each.synced for each in self._reconcilers.values()):
            if not self.synced.is_set():
                self.synced.set()
                self._emit(Settled())
            if not self._announced and (self.is_serving or not any(it.problem for it in self.connections.values())):
                self._announced = True
                self._emit(Synced(self.clock()))

    def _emit(self, event: Event) -> None:
        if isinstance(event, Connection):
            self.connections[event.context] = event
        if isinstance(event, Note):
            self.notes.append(event)
        for listener in list(self._listeners):
            listener(event)
