"""Joins the config, the clusters, the engine and the history. Commands, the dashboard and tests all start here.

session = Session(options)      # Reads files, and raises InputError. Connects to nothing.
async with session.running():
    await session.engine.synced.wait()
"""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from msgspec.structs import replace

from kdtui.cluster.protocol import Console
from kdtui.cluster.recording.recording_cluster import RecordingContexts
from kdtui.config.saved.file import Scratch
from kdtui.config.saved.store import ConfigStore, open_store, open_store_for
from kdtui.config.workspace import Workspace
from kdtui.discovery.engine import Engine
from kdtui.discovery.interruption import Interrupted
from kdtui.discovery.logs.reader import Sink, Subscription
from kdtui.discovery.recall import Recaller
from kdtui.discovery.runtime import EventBus, Tasks
from kdtui.model.errors import InputError, KdtuiError
from kdtui.model.events import ITSELF, ConfigChanged, Connection, LoginPrompt
from kdtui.model.kubernetes.objects import Place
from kdtui.model.time import Clock
from kdtui.session.history.event_history import EventHistory
from kdtui.session.history.log_history import LogHistory
from kdtui.session.options import FromDemo, Mode, SessionOptions
from kdtui.session.recording.recorder import Recorder
from kdtui.session.sources import open_clusters
from kdtui.session.targets import choices_of
from kdtui.session.tour import Tour, set_scene

if TYPE_CHECKING:
    from kdtui.session.recording.active import ActiveRecording
    from kdtui.session.recording.opening import Recording
    from kdtui.session.recording.player import Player

LendTerminal = Callable[[], AbstractContextManager[Any]]

_READONLY_FLAGS = {Mode.SAVED: "--local", Mode.REPLAY: "--replay"}


class Session:
    def __init__(
        self, options: SessionOptions, lend_terminal: LendTerminal | None = None, last_key: Clock | None = None
    ) -> None:
        """With `lend_terminal`, a credential plugin can ask the user to log in. `last_key` tells if one is there."""
        self.login_prompts: dict[str, str] = {}  # By context, while its login waits.
        store = _open_store(options)
        self._clusters = open_clusters(options, Console(self._show_login_prompt, lend_terminal, last_key))
        clock = self._clusters.clock or options.clock
        self.events = EventBus(clock)
        self.mode = self._clusters.mode
        self.has_logs = self._clusters.has_logs
        self.saved_at = clock() if self.mode is Mode.SAVED and self._clusters.clock else None
        self.workspace = self._open_workspace(options, store)
        self.event_history = EventHistory(self.events)
        self.log_history = LogHistory(self.events, self._server_time, options.logs.tail if options.logs else None)
        self._wanted_logs = options.logs if self.has_logs else None
        self._keeps_lines = options.log_sink is None
        sink = options.log_sink or self.log_history.receive
        contexts = RecordingContexts(self._clusters.contexts)
        self.recorder = Recorder(contexts, self.events, lambda path: self._begin_recording(path, clock))
        self._record_to = options.record
        recording = self._clusters.recording
        self.engine = Engine(
            contexts,
            clock,
            self.events,
            logs=self._subscription(self.recorder.tee(sink), clock()),
            forward_addresses=None if recording else options.forward_addresses,
            why_readonly=self.workspace.why_readonly,
            timers=recording.clock if recording else None,
        )
        self.recaller = Recaller(self.engine)
        self.player = _player(recording, self.engine, self.workspace, options, sink) if recording else None
        self._hand_specs_to_engine()
        demo = self._clusters.demo
        self.tour = Tour(demo.cluster, self.events) if demo and self._clusters.is_a_tour else None
        if self.tour:
            set_scene(self.workspace, self.engine, self.place())

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        """At its end, every task and connection has ended."""
        tasks = Tasks(self.events)
        failure: BaseException | None = None
        # A task group wraps what it catches, and callers catch a failure by its type.
        try:
            async with tasks.running():
                self._start_recording()
                engine = tasks.require((self.player or self.engine).run())
                tasks.spawn(self.recorder.run(), "recording")
                tasks.spawn(self.recaller.run(), "reading the last hour")
                tasks.spawn(self.workspace.follow_files(), "following the config and the manifests")
                if demo := self._clusters.demo:
                    tasks.spawn(demo.play(), "playing the demo")
                if self.tour:
                    tasks.spawn(self.tour.run(), "guiding the tour")
                try:
                    yield self
                    with suppress(Interrupted):
                        async with self.engine.interruption.cuts_short():
                            await self.recorder.complete()
                except Exception as error:
                    failure = error
                finally:
                    self.recorder.stop()
                    engine.cancel()
        except* KdtuiError as errors:
            failure = errors
            while isinstance(failure, BaseExceptionGroup):
                failure = failure.exceptions[0]
        if failure:
            raise failure

    @property
    def notices(self) -> list[str]:
        """What was skipped or ignored in the files."""
        return [*self._clusters.notices, *self.workspace.notices]

    @property
    def connections(self) -> list[Connection]:
        """The state of each cluster that was asked for. In a replay, as it was at that moment."""
        recorded = self.player.connections if self.player else {}
        return [recorded.get(connection.context, connection) for connection in self.engine.connections]

    async def steady(self) -> None:
        """Waits while a replay winds to its moment."""
        if self.player:
            await self.player.is_steady.wait()

    def context_names(self) -> list[str]:
        return list(self._clusters.contexts.names())

    def place(self, context: str | None = None, namespace: str | None = None) -> Place:
        """With the gaps filled as they are for a spec. Raises `InputError` for an unknown context."""
        found = self._clusters.contexts.find(context or self.workspace.context)
        return Place(found.name, namespace or self.workspace.namespace or found.namespace)

    def kubectl_command(self, context: str) -> list[str]:
        return self._clusters.contexts.kubectl_command(context)

    def _server_time(self, context: str) -> datetime:
        return self.engine.clock(context)

    def _subscription(self, sink: Sink, launched: datetime) -> Subscription | None:
        """In a replay no log is read, since the player hands out the lines."""
        wanted = self._wanted_logs
        if wanted is None or self.mode is Mode.REPLAY:
            return None
        wanted = replace(wanted, follow=False) if self.mode is Mode.SAVED else wanted
        return Subscription(sink, wanted, launched, self.log_history.buffer.last_lines if self._keeps_lines else None)

    def _begin_recording(self, path: Path, clock: Clock) -> "ActiveRecording":
        from kdtui.session.recording.active import ActiveRecording  # It would slow every launch.

        follows_logs = self._wanted_logs is not None and self._wanted_logs.follow
        buffer = self.log_history.buffer
        return ActiveRecording(
            path,
            clock,
            self.engine,
            self.recaller,
            self.workspace,
            self.event_history,
            buffer,
            follows_logs=follows_logs,
        )

    def _start_recording(self) -> None:
        try:
            if self._record_to:
                self.recorder.start(Path(self._record_to))
        except KdtuiError as error:
            self.events.note("", ITSELF, f"{error} Nothing is recorded.", effect="not recording")

    def _open_workspace(self, options: SessionOptions, store: ConfigStore) -> Workspace:
        saved = () if self._clusters.recording else store.specs
        choices = [*choices_of(options.targets, saved), *self._clusters.own_specs]
        choices = choices or list(self._clusters.default_specs)
        workspace = Workspace(
            store,
            choices,
            context=options.context,
            namespace=options.namespace,
            more_namespaces=options.more_namespaces,
            stdin=options.stdin,
            kustomizations=options.targets.kustomizations,
            readonly=_READONLY_FLAGS.get(self.mode, "--readonly" if options.readonly else ""),
            admits=self._clusters.admits,
            changed=self._workspace_changed,
        )
        flaws = [spec.flaw for spec in workspace.specs if spec.flaw]
        if choices and flaws:  # Among all the saved specs, a broken one only waits.
            raise InputError("\n".join(flaws))
        if options.checks_namespaces:
            workspace.check_namespaces()
        if workspace.auto_specs or any(spec.context in (None, options.context) for spec in workspace.specs):
            self._clusters.contexts.find(options.context)  # Refuses an unknown one.
        return workspace

    def _hand_specs_to_engine(self) -> None:
        self.engine.set_specs(self.workspace.specs, self.workspace.auto_specs, self.workspace.out_of_view)

    def _workspace_changed(self) -> None:
        self._hand_specs_to_engine()
        self.events.publish(ConfigChanged())

    def _show_login_prompt(self, context: str, text: str) -> None:
        if text:
            self.login_prompts[context] = text
        else:
            self.login_prompts.pop(context, None)
        self.events.publish(LoginPrompt(text))


def _player(
    recording: "Recording", engine: Engine, workspace: Workspace, options: SessionOptions, sink: Sink
) -> "Player":
    from kdtui.session.recording.log_player import LogPlayer  # They would slow every launch.
    from kdtui.session.recording.player import Player

    wanted = options.logs
    logs = LogPlayer(recording.index, engine, wanted, sink, shows_all=not options.targets) if wanted else None
    return Player(recording, engine, logs, lambda view: recording.show(view, options, workspace))


def _open_store(options: SessionOptions) -> ConfigStore:
    if options.is_dashboard:
        spares_the_config = isinstance(options.source, FromDemo) and not options.config
        disk = Scratch() if spares_the_config else None
        store = open_store(options.config, may_be_new=True, looks_up=True, disk=disk)
    else:
        store = open_store_for(options.config, options.targets.words)
    if store.problems:
        raise InputError("\n".join(store.problems))
    return store
