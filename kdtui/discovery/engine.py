"""The one face of discovery that panes and commands use."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from contextlib import AsyncExitStack

from kdtui.cluster.protocol import Context, Contexts
from kdtui.discovery.inspector import Inspector
from kdtui.discovery.link import Link, Spawn
from kdtui.discovery.log_streams import LogStreams, Sink
from kdtui.discovery.reconciler import Reconciler
from kdtui.model.errors import InputError
from kdtui.model.events import Changed, Connection, Event, Scope, Synced
from kdtui.model.logs import LogOptions
from kdtui.model.spec import Spec, Survey
from kdtui.model.time import Clock
from kdtui.model.tree import SYNCING, Problem, SpecState, SpecStatus

Listener = Callable[[Event], None]


class Engine:
    """Set it up, then `run` it as a task. Specs and focus may be set at any time."""

    def __init__(self, contexts: Contexts, clock: Clock) -> None:
        self.contexts, self.clock = contexts, clock
        self.survey: Survey | None = None
        self.connections: dict[str, Connection] = {}
        self.synced = asyncio.Event()
        self._specs: Sequence[Spec] = ()
        self._placed: dict[str, Context | InputError] = {}
        self._surveyed: Context | None = None
        self._listeners: list[Listener] = []
        self._reconcilers: dict[str, Reconciler] = {}
        self._logs = LogStreams(None, LogOptions(), clock())
        self._specs_set, self._applied = asyncio.Event(), False

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Listeners must not block. Gives the function that ends the subscription."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def stream_logs(self, sink: Sink, options: LogOptions) -> None:
        """Call it before `run`. Without it, no log is followed."""
        self._logs = LogStreams(sink, options, self.clock())

    def set_specs(self, specs: Sequence[Spec], survey: Survey | None = None) -> None:
        """Names are unique. Only the specs that differ from before are touched."""
        self._surveyed = self.contexts.find(survey.context) if survey else None
        changed = {spec.name for spec in {*specs} ^ {*self._specs}}
        self._specs, self.survey, self._applied = specs, survey, False
        self._placed = {spec.name: self._place(spec) for spec in specs}
        self._specs_set.set()
        self._publish(changed)

    def set_focus(self, scope: Scope) -> None:
        """When there are more pods than log streams, those in `scope` come first."""
        self._logs.set_focus(scope)

    def statuses(self) -> list[SpecStatus]:
        """In the order given, then the automatic ones. An unchanged status is the same object as before."""
        trackers = (tracker for each in self._reconcilers.values() for tracker in each.trackers.values())
        automatic = (each for each in trackers if each.spec.automatic and each.spec.name not in self._placed)
        return [*map(self._status, self._specs), *(tracker.status() for tracker in automatic)]

    def places(self) -> dict[str, list[str]]:
        """The namespaces that were asked for, by context."""
        pairs = [(it.name, spec.namespace or it.namespace) for spec in self._specs if (it := self._context_of(spec))]
        places: dict[str, list[str]] = {}
        for context, namespace in dict.fromkeys([self.survey_place, *pairs] if self.survey else pairs):
            places.setdefault(context, []).append(namespace)
        return places

    @property
    def survey_place(self) -> tuple[str, str]:
        """The context and namespace of the automatic specs, or else the current ones."""
        context = self._surveyed or self.contexts.find(None)
        return context.name, (self.survey and self.survey.namespace) or context.namespace

    @property
    def survey_problem(self) -> Problem | None:
        """Why there can be no automatic specs."""
        reconciler = self._reconcilers.get(self._surveyed.name) if self._surveyed else None
        return reconciler.survey_problem if reconciler else None

    @property
    def is_serving(self) -> bool:
        """Some spec runs, whatever holds up the others."""
        return any(status.state is SpecState.RUNNING for status in self.statuses())

    def inspect(self, context: str) -> Inspector:
        """Read-only queries, for a context that a status names."""
        reconciler = self._reconcilers[context]
        return Inspector(reconciler.link.cluster, reconciler.catalog, reconciler.evidence)

    @property
    def log_coverage(self) -> tuple[int, int]:
        """How many pods in focus have their logs followed, and how many there are."""
        return self._logs.coverage

    async def logs_drained(self) -> None:
        await self._logs.idle.wait()

    async def run(self) -> None:
        """Runs until cancelled, then ends every task and connection."""
        async with AsyncExitStack() as closing, asyncio.TaskGroup() as tasks:
            while True:
                await self._specs_set.wait()
                wanted = [found for spec in self._specs if (found := self._context_of(spec))]
                self._specs_set.clear()
                for context in filter(None, [self._surveyed, *wanted]):
                    if context.name not in self._reconcilers:
                        await self._connect(context, tasks.create_task, closing)
                if not self._specs_set.is_set():
                    self._distribute()

    async def _connect(self, context: Context, spawn: Spawn, closing: AsyncExitStack) -> None:
        cluster = await self.contexts.open(context)
        closing.push_async_callback(cluster.close)
        link = Link(context, cluster, self.clock, spawn, self._emit)
        self._reconcilers[context.name] = reconciler = Reconciler(link, self._logs, self._publish)
        spawn(reconciler.run())

    def _distribute(self) -> None:
        for name, reconciler in self._reconcilers.items():
            own = [spec for spec in self._specs if (found := self._context_of(spec)) and found.name == name]
            surveyed = self._surveyed and self._surveyed.name == name
            reconciler.set_specs(own, self.survey_place[1] if surveyed else None, self._specs)
        self._applied = True
        self._publish(())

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
            self._emit(Changed(frozenset(changed)))
        if self._applied and not self.synced.is_set() and all(each.synced for each in self._reconcilers.values()):
            self.synced.set()
            self._emit(Synced(self.clock()))

    def _emit(self, event: Event) -> None:
        if isinstance(event, Connection):
            self.connections[event.context] = event
        for listener in list(self._listeners):
            listener(event)
