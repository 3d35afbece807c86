"""Opens the clusters that a session's options name. Each source is imported only if used, to keep launches quick."""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from kdtui.cluster.protocol import Console, Contexts
from kdtui.model.spec import ALL_NAMESPACES, Spec
from kdtui.model.time import Clock
from kdtui.session.options import FromContexts, FromDemo, FromFiles, FromKubeconfig, FromRecording, Mode, SessionOptions
from kdtui.session.targets import top_level_specs

if TYPE_CHECKING:
    from kdtui.cluster.memory.demo import Demo
    from kdtui.session.recording.opening import Recording

_MADE_UP_CONTEXTS = ("demo", "local")


class Clusters(Struct, frozen=True):
    contexts: Contexts
    mode: Mode
    demo: "Demo | None" = None
    own_specs: tuple[Spec, ...] = ()  # Specs that came with a saved cluster.
    default_specs: tuple[Spec, ...] = ()  # For when there are no others.
    notices: tuple[str, ...] = ()
    clock: Clock | None = None  # In place of the options' own.
    has_logs: bool = True
    is_a_tour: bool = False
    recording: "Recording | None" = None

    def admits(self, saved: Spec) -> bool:
        """Specs saved for the demo stay in the demo, and the others stay out of it."""
        if self.mode is Mode.REPLAY:  # It has its own.
            return False
        if self.is_a_tour:  # A team's specs would spoil it, and bind the team's ports.
            return saved.context in self.contexts.names()
        if saved.context is None or saved.context in self.contexts.names():
            return True
        return self.mode is not Mode.DEMO and saved.context not in _MADE_UP_CONTEXTS


def open_clusters(options: SessionOptions, console: Console) -> Clusters:
    match options.source:
        case FromContexts(contexts, mode):
            return Clusters(contexts, mode)
        case FromDemo(tour):
            from kdtui.cluster.memory.cluster import MemoryCluster, MemoryContexts
            from kdtui.cluster.memory.demo import NAMESPACE, Demo

            demo = Demo(options.clock, MemoryCluster())
            demo.add_a_worse_cart()
            return Clusters(MemoryContexts({"demo": demo.cluster}, NAMESPACE), Mode.DEMO, demo, is_a_tour=tour)
        case FromFiles(paths):
            return _open_saved(options, paths)
        case FromRecording() as source:
            from kdtui.session.recording.opening import Recording

            recording = Recording(source)
            recording.check_has(options.targets.words)
            notices = tuple(recording.notices)
            return Clusters(recording, Mode.REPLAY, notices=notices, recording=recording, clock=recording.clock)
        case FromKubeconfig(path, as_user, as_groups):
            from kdtui.cluster.kube.contexts import KubeContexts

            contexts = KubeContexts(
                path,
                console,
                options.clock,
                current=options.context,
                as_user=as_user,
                as_groups=as_groups,
                looks_once=options.looks_once,
            )
            return Clusters(contexts, Mode.REAL)


def _open_saved(options: SessionOptions, paths: tuple[str, ...]) -> Clusters:
    from kdtui.cluster.memory.cluster import MemoryContexts
    from kdtui.cluster.memory.dump import check, gaps_in, latest_time, restore
    from kdtui.config.manifests.saved_cluster import SavedFiles

    files = SavedFiles([options.stdin if path == "-" else Path(path) for path in paths], check)
    manifests = files.manifests
    fallback = options.namespace if options.namespace and options.namespace != ALL_NAMESPACES else "default"
    cluster, tops = restore(manifests.documents, fallback, manifests.listed, files.logs)
    saved_at = latest_time(manifests.documents)
    namespaces = {top.namespace for top in tops} - {""}
    home = namespaces.pop() if len(namespaces) == 1 else fallback
    return Clusters(
        MemoryContexts({"local": cluster}, home, gaps_in(manifests.documents, manifests.listed), has_log_times=False),
        Mode.SAVED,
        own_specs=tuple(manifests.discoveries),
        default_specs=tuple(top_level_specs(tops, options.namespace, options.more_namespaces)),
        notices=tuple(manifests.notices),
        clock=(lambda: saved_at) if saved_at else None,
        has_logs=bool(files.logs),
    )
