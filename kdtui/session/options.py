"""All that a session is built from."""

from enum import Enum

from msgspec import Struct

from kdtui.cluster.protocol import Contexts
from kdtui.discovery.logs.reader import Sink
from kdtui.model.logs.lines import LogOptions
from kdtui.model.spec import Spec
from kdtui.model.time import Clock, system_clock


class Mode(Enum):
    """What kind of cluster it is, as the header says it."""

    REAL = "live"
    DEMO = "demo, nothing is real"
    SAVED = "saved cluster"
    REPLAY = "replay"


class FromKubeconfig(Struct, frozen=True):
    path: str | None = None  # None: $KUBECONFIG, then ~/.kube/config.
    as_user: str = ""
    as_groups: tuple[str, ...] = ()


class FromDemo(Struct, frozen=True):
    tour: bool = False


class FromFiles(Struct, frozen=True):
    """A saved cluster."""

    paths: tuple[str, ...]


class FromRecording(Struct, frozen=True):
    path: str  # `-` is standard input.
    at: str = ""  # A time, or an offset from the start. Empty: the end.
    may_move: bool = False  # To other moments.


class FromContexts(Struct, frozen=True):
    """Clusters that the caller has made. The other sources come down to this one."""

    contexts: Contexts
    mode: Mode = Mode.REAL


ClusterSource = FromKubeconfig | FromDemo | FromFiles | FromRecording | FromContexts


class Targets(Struct, frozen=True, kw_only=True):
    """Each becomes a spec. With none, the saved specs run, and automatic ones beside them."""

    words: tuple[str, ...] = ()  # KIND/NAME, the name of a saved spec, or a bare word.
    selectors: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    manifests: tuple[str, ...] = ()
    kustomizations: tuple[str, ...] = ()
    releases: tuple[str, ...] = ()
    specs: tuple[Spec, ...] = ()
    commands: tuple[str, ...] = ()  # No targets, but what a misspelt word may have meant.

    def __bool__(self) -> bool:
        return bool(self.words) or self.has_flags

    @property
    def has_flags(self) -> bool:
        """Any target but a word."""
        return any((self.selectors, self.patterns, self.manifests, self.kustomizations, self.releases, self.specs))


class SessionOptions(Struct, frozen=True, kw_only=True):
    source: ClusterSource = FromKubeconfig()
    targets: Targets = Targets()
    stdin: bytes = b""  # What the path `-` stands for.
    context: str | None = None
    namespace: str | None = None
    more_namespaces: tuple[str, ...] = ()
    config: str | None = None  # The one file to use, in place of the user's and the project's.
    is_dashboard: bool = False  # It may start a new config, and always finds the repository's.
    checks_namespaces: bool = True  # Targets that name another namespace than `namespace` are refused.
    looks_once: bool = False  # It ends as soon as it has its answer.
    readonly: bool = False
    record: str | None = None  # The file to record to.
    logs: LogOptions | None = None  # None: no log is followed.
    log_sink: Sink | None = None  # None: the lines go to the session's history.
    forward_addresses: tuple[str, ...] | None = None  # None: no port is bound. Empty: loopback.
    clock: Clock = system_clock
