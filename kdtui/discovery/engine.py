"""Hands each spec to its cluster's reconciler, and gathers their statuses."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from kdtui.cluster.protocol import Context, Contexts
from kdtui.discovery.connections import Connections
from kdtui.discovery.forwards.registry import Forwards
from kdtui.discovery.inspector import Inspector
from kdtui.discovery.interruption import Interruption
from kdtui.discovery.logs.reader import Subscription
from kdtui.discovery.logs.streams import LogStreams
from kdtui.discovery.metrics import Metrics
from kdtui.discovery.operations.operator import Operator
from kdtui.discovery.operations.shells import Shells
from kdtui.discovery.private_spec import PrivateSpec, PrivateSpecs
from kdtui.discovery.runtime import EventBus
from kdtui.model.errors import InputError
from kdtui.model.events import Acted, Changed, Connection, Scope, Settled, Synced
from kdtui.model.kubernetes.objects import Place, Ref
from kdtui.model.log_errors import Following, LogErrors
from kdtui.model.operations.applied import Applied, Manifest, Mode, Outcome, worth_telling
from kdtui.model.spec import ALL_NAMESPACES, AutoSpecs, Spec
from kdtui.model.time import Clock, Timers
from kdtui.model.tree import SYNCING, Presence, Problem, SpecState, SpecStatus

# A target that is asked for in several namespaces counts in those that have it, and is missing only if none does.


class NamespaceCopies:
    def __init__(self) -> None:
        # By name. A copy goes on counting after its target is deleted, since that is news.
        self._have_found: set[str] = set()

    def that_count(self, statuses: Sequence[SpecStatus]) -> list[SpecStatus]:
        """All but the copies that have never found what another copy has."""
        copies = [status for status in statuses if status.spec.copy_of]
        finders = [status for status in copies if status.name in self._have_found or _has_found(status)]
        self._have_found = {status.name for status in finders}
        found = {status.spec.copy_of for status in finders}
        needless = {status.name for status in copies if status.spec.copy_of in found and _is_surely_absent(status)}
        needless -= self._have_found
        return [status for status in statuses if status.name not in needless]


def _has_found(status: SpecStatus) -> bool:
    """An object with no namespace is the same for every copy, so it counts as found in each."""
    return bool(status.pods) or any(root.entry.object for root in status.roots)


def _is_surely_absent(status: SpecStatus) -> bool:
    """Where kdtui may not look, the target may well be."""
    is_unknown = any(root.entry.presence in (Presence.UNREADABLE, Presence.PENDING) for root in status.roots)
    return status.state is SpecState.RUNNING and not is_unknown


class Engine:
    """Every method may be called at any time. Nothing connects until `run`."""

    def __init__(
        self,
        contexts: Contexts,
        clock: Clock,
        events: EventBus,
        *,
        logs: Subscription | None,
        forward_addresses: Sequence[str] | None,
        why_readonly: Callable[[str], str],
        timers: Timers | None = None,
    ) -> None:
        """With no `logs`, none is followed. With no `forward_addresses`, no port is bound; none listed is loopback."""
        self._local_clock = clock
        self._local_start = clock()
        self.events = events
        self._contexts = contexts
        self._logs = LogStreams(logs) if logs else None
        self._connections = Connections(contexts, clock, timers, events, self._logs, self._turn_ended, why_readonly)
        self._specs: dict[str, Spec] = {}
        self._auto_specs: AutoSpecs | None = None
        self.copies = NamespaceCopies()
        self._private = PrivateSpecs(self._status_of, self._specs_edited)
        self._found: dict[str | None, Context | InputError] = {}  # By a spec's context, until the next edit.
        self._to_distribute = asyncio.Event()
        self._shows_neighbours = False
        self._follows_configuration = False
        self._following: Following | None = None
        self._is_distributed = asyncio.Event()
        self._has_announced_sync = False
        self.auto_specs_place: Place | None = None
        self.places: list[Place] = []  # All that were asked for.
        self.synced = asyncio.Event()  # Set once the specs, as last set, all have their whole status.
        self.inspector = Inspector(self._connections)
        self.metrics = Metrics(self._connections)
        self.interruption = Interruption()
        self.operator = Operator(self._connections, events, self.interruption)
        self.shells = Shells(self.operator)
        self.forwards = Forwards(self._connections, events, self._private, forward_addresses)

    def set_specs(
        self, specs: Sequence[Spec], auto_specs: AutoSpecs | None = None, out_of_view: Sequence[Spec] = ()
    ) -> None:
        """Names are unique. Only the specs that differ are touched. Those `out_of_view` keep only their forwards."""
        self._found.clear()
        changed = {spec.name for spec in {*specs} ^ {*self._specs.values()}}
        self._specs = {spec.name: spec for spec in specs}
        if auto_specs != self._auto_specs:
            self._auto_specs = auto_specs
            self.auto_specs_place = self._place_of(auto_specs) if auto_specs else None
        self.places = self._all_places()
        placed = {spec.name: place for spec in specs if (place := self._place_of(spec))}
        self.forwards.follow_specs(specs, placed, out_of_view)
        self.synced.clear()
        self._specs_edited()
        if changed:
            self.events.publish(Changed(frozenset(changed)))

    def clock(self, context: str | None = None) -> datetime:
        """The time on a cluster's server. With no `context`, on that of the first one that was asked for."""
        return self._local_clock() + self._skew(context)

    def launched(self, context: str) -> datetime:
        return self._local_start + self._skew(context)

    def private_spec(self, changed: Callable[[], None]) -> PrivateSpec:
        return self._private.open(changed)

    def set_focus(self, scope: Scope) -> None:
        """When there are more pods than log streams, those in `scope` come first."""
        if self._logs:
            self._logs.set_focus(scope)

    def names(self) -> list[str]:
        """Of the specs in the order given, then of the automatic ones."""
        automatic = (spec.name for reconciler in self._connections for spec in reconciler.auto_specs)
        return list(dict.fromkeys([*self._specs, *automatic]))

    def status(self, name: str) -> SpecStatus | None:
        """While it has not changed, it is the same object."""
        if spec := self._specs.get(name):
            return self._status_of(spec)
        trackers = (reconciler.tracker(name) for reconciler in self._connections)
        return next((tracker.status() for tracker in trackers if tracker), None)

    def statuses(self) -> list[SpecStatus]:
        return self.copies.that_count(list(filter(None, map(self.status, self.names()))))

    def connection(self, context: str) -> Connection | None:
        """None until the cluster has given data or failed."""
        reconciler = self._connections.get(context)
        return reconciler.connection if reconciler else None

    @property
    def connections(self) -> list[Connection]:
        """Of the clusters that were asked for."""
        contexts = dict.fromkeys(place.context for place in self.places)
        return list(filter(None, map(self.connection, contexts)))

    @property
    def auto_specs_problem(self) -> Problem | None:
        """Why there can be no automatic specs."""
        reconciler = self._connections.get(self.auto_specs_place.context) if self.auto_specs_place else None
        return reconciler.auto_specs_problem if reconciler else None

    @property
    def is_serving(self) -> bool:
        """Some spec runs, whatever holds up the others."""
        return any(status.state is SpecState.RUNNING for status in filter(None, map(self.status, self.names())))

    @property
    def logs_are_live(self) -> bool:
        """In some cluster that was asked for. They depend on its pod watches alone."""
        for connection in self.connections:
            reconciler = self._connections.get(connection.context)
            if not connection.problem or (reconciler and reconciler.runtime.live.is_set()):
                return True
        return False

    @property
    def log_coverage(self) -> tuple[int, int]:
        """How many pods in focus have their logs followed, and how many there are."""
        return self._logs.coverage if self._logs else (0, 0)

    @property
    def crowded_nodes(self) -> list[str]:
        """Those on which more containers run than are followed."""
        return self._logs.crowded_nodes if self._logs else []

    async def logs_drained(self) -> None:
        if self._logs:
            await self._logs.idle.wait()

    def show_neighbours(self) -> None:
        """From now on, each root also has its neighbours. No object's verdict depends on that."""
        self._shows_neighbours = True
        for reconciler in self._connections:
            reconciler.show_neighbours()

    def follow_configuration(self) -> None:
        """From now on, a write to a ConfigMap or a Secret that is in use is an event, and its keys are remembered."""
        self._follows_configuration = True
        for reconciler in self._connections:
            reconciler.follow_configuration()

    def follow_errors(self, following: Following) -> None:
        """From now on, each rollout's errors are counted, and compared with those from before it."""
        self._following = following
        for reconciler in self._connections:
            reconciler.follow_errors(following)

    def take_recorded_errors(self, context: str, workload: Ref, errors: LogErrors) -> None:
        if reconciler := self._connections.get(context):
            reconciler.error_counts.take_recorded(workload, errors)

    async def settled(self, answers_can_come: Callable[[], bool] = lambda: True, *, reviewed: bool = True) -> None:
        """Waits until it has worked through every change, and has the answers that its judges lack.

        Whoever knows that an answer cannot come yet, as a replay does, says so and calls `wake`. Unless the specs must
        be `reviewed` by then, reviews keep their usual pace.
        """
        await self._is_distributed.wait()
        for reconciler in list(self._connections):
            await reconciler.settled(answers_can_come, reviewed=reviewed)

    def wake(self) -> None:
        for reconciler in self._connections:
            reconciler.wake()

    async def apply(self, spec: Spec, manifests: Sequence[Manifest], mode: Mode) -> AsyncIterator[Applied]:
        from kdtui.discovery.operations.applier import Applier  # It would slow every launch.

        reconciler = await self._connections.open(spec.context)
        runtime = reconciler.runtime
        namespace = spec.namespace if spec.namespace and spec.namespace != ALL_NAMESPACES else runtime.context.namespace
        results = []
        async for applied in Applier(runtime.cluster, namespace, mode, self.interruption).apply(manifests):
            results.append(applied)
            yield applied
        if not mode.dry_run:
            reconciler.take_note_of(results)
        for applied, words in () if mode.dry_run else worth_telling(results):
            failed = applied.outcome is Outcome.FAILED
            self.events.publish(Acted(runtime.clock(), reconciler.subject_of(applied.ref), words, failed))

    async def run(self) -> None:
        """Runs until cancelled, then ends every task and connection."""
        async with self._connections.running():
            while True:
                await self._to_distribute.wait()
                self._to_distribute.clear()
                for context in self._contexts_in_use():
                    with suppress(InputError):  # It has just left the kubeconfig.
                        await self._connections.open(context)
                if not self._to_distribute.is_set():  # Else a newer edit may need other clusters.
                    self._distribute()

    def start_over(self) -> None:
        """Forgets all that it has seen, so that it can be run again."""
        self._connections.forget()
        self._has_announced_sync = False
        self.synced.clear()
        self._specs_edited()

    def _skew(self, context: str | None) -> timedelta:
        reconciler = self._connections.get(context or (self.places[0].context if self.places else ""))
        return reconciler.runtime.cluster.clock_skew if reconciler else timedelta()

    def _specs_edited(self) -> None:
        self._is_distributed.clear()
        self._to_distribute.set()

    def _enabled_specs(self) -> list[tuple[Spec, Place]]:
        enabled = (spec for spec in (*self._specs.values(), *self._private.specs) if not spec.disabled)
        return [(spec, place) for spec in enabled if (place := self._place_of(spec))]

    def _contexts_in_use(self) -> list[str]:
        places = [self.auto_specs_place, *(place for _, place in self._enabled_specs())]
        return list(dict.fromkeys(place.context for place in places if place))

    def _distribute(self) -> None:
        enabled = self._enabled_specs()
        automatic = self._auto_specs_places()
        for reconciler in self._connections:
            context = reconciler.runtime.context.name
            own = [spec for spec, place in enabled if place.context == context]
            auto_namespaces = tuple(place.namespace for place in automatic if place.context == context)
            reconciler.set_specs(own, auto_namespaces, list(self._specs.values()))
            if self._shows_neighbours:
                reconciler.show_neighbours()
            if self._follows_configuration:
                reconciler.follow_configuration()
            if self._following:
                reconciler.follow_errors(self._following)
        self.forwards.start_tasks()
        self._is_distributed.set()
        self._check_sync()

    def _find(self, name: str | None) -> Context | InputError:
        """Each lookup checks the kubeconfig on disk, so the answers are kept until the specs are next set."""
        if name not in self._found:
            try:
                self._found[name] = self._contexts.find(name)
            except InputError as error:
                self._found[name] = error
        return self._found[name]

    def _place_of(self, spec: Spec | AutoSpecs) -> Place | None:
        """None if its context is unknown."""
        context = self._find(spec.context)
        return Place(context.name, spec.namespace or context.namespace) if isinstance(context, Context) else None

    def _auto_specs_places(self) -> list[Place]:
        first = self.auto_specs_place
        if not (first and self._auto_specs):
            return []
        return [first, *(Place(first.context, namespace) for namespace in self._auto_specs.more_namespaces)]

    def _all_places(self) -> list[Place]:
        places = self._auto_specs_places()
        for spec in self._specs.values():
            if not spec.disabled and (home := self._place_of(spec)):
                elsewhere = (target.namespace for target in (*spec.targets, *spec.objects) if target.namespace)
                places += [home, *(Place(home.context, namespace) for namespace in elsewhere)]
        return list(dict.fromkeys(places))

    def _status_of(self, spec: Spec) -> SpecStatus:
        context = self._find(spec.context)
        if isinstance(context, InputError):
            problem = Problem("UnknownContext", str(context), context.exit_code)
            return _untracked(spec, Context(spec.context or ""), problem)
        reconciler = self._connections.get(context.name)
        tracker = reconciler.tracker(spec.name, spec.private_id) if reconciler and not spec.disabled else None
        return tracker.status() if tracker else _untracked(spec, context, SYNCING)

    def _turn_ended(self, changed: Collection[Spec]) -> None:
        for spec in changed:
            if spec.private_id:
                self._private.status_changed(spec.private_id)
        if names := frozenset(spec.name for spec in changed if not spec.private_id):
            self.events.publish(Changed(names))
        self._check_sync()

    def _check_sync(self) -> None:
        """`Settled` follows each edit of the specs. `Synced` comes once, and not while all that there is has failed."""
        if self.synced.is_set() and self._has_announced_sync:
            return
        if not (self._is_distributed.is_set() and all(reconciler.synced for reconciler in self._connections)):
            return
        if not self.synced.is_set():
            self.synced.set()
            self.events.publish(Settled())
        has_failed = any(connection.problem for connection in self.connections)
        if not self._has_announced_sync and (self.is_serving or not has_failed):
            self._has_announced_sync = True
            self.events.publish(Synced(self.clock()))


def _untracked(spec: Spec, context: Context, problem: Problem) -> SpecStatus:
    return SpecStatus(
        spec=spec,
        context=context.name,
        namespace=spec.namespace or context.namespace,
        state=SpecState.DISABLED if spec.disabled else SpecState.WAITING,
        problem=None if spec.disabled else problem,
    )
