"""All that the engine needs from a cluster. Every method may raise `ClusterError`."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from datetime import datetime, timedelta
from typing import Protocol

from msgspec import Raw, Struct

from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import MANAGER, Configuration, Object, Ref
from kdtui.model.kubernetes.usage import PodMetrics

PAGE_SIZE = 500


class Query(Struct, frozen=True):
    kind: Kind
    namespace: str  # Empty: the whole cluster.
    shape: type[Object]  # What to decode.
    fields: str = ""  # A field selector, such as `type=Warning,reason!=BackOff`.
    labels: str = ""  # A label selector.
    is_one_off: bool = False  # No watch follows it, so a recording must not take it for how things stay.
    page_size: int = PAGE_SIZE

    @property
    def is_metadata_only(self) -> bool:
        return self.shape in (Object, Configuration)


class Page(Struct, frozen=True):
    items: Sequence[Object]
    version: str
    more: str = ""  # The token for the next page.
    raw: bytes = b""  # The list's JSON as it came, for a recording.


class Change(Struct, frozen=True):
    version: str
    object: Object | None = None  # None for a bookmark.
    deleted: bool = False
    raw: bytes | Raw = b""  # The object's JSON as it came, for a recording.


class LogRequest(Struct, frozen=True, kw_only=True):
    namespace: str
    pod: str
    container: str
    follow: bool = False
    previous: bool = False
    since: datetime | None = None  # Rounded down to a whole second.
    tail: int | None = None
    most_bytes: int | None = None  # The response ends there, even inside a line.
    is_evidence: bool = False  # It is no part of following the log, so a recording keeps its answer.


class Written(Struct, frozen=True):
    document: Document  # The object after the change.
    warnings: tuple[str, ...] = ()


class Tunnel(Protocol):
    """One TCP connection to a pod. It cannot be closed in only one direction."""

    async def send(self, data: bytes) -> None:
        """Waits while the pod is slow to read."""

    def done_sending(self) -> None:
        """The pod is not told, and may go on answering."""

    async def receive(self) -> bytes:
        """Empty at the end. Raises `Refused` if the connection inside the pod was never made."""


class Right(Struct, frozen=True):
    """In a role's terms."""

    verb: str
    kind: Kind
    namespace: str
    name: str = ""
    subresource: str = ""


class ShellRequest(Struct, frozen=True, kw_only=True):
    namespace: str
    pod: str
    container: str
    command: tuple[str, ...] = ()  # Empty: attach to the container's own process.


class Shell(Protocol):
    """A terminal in a container."""

    async def send(self, data: bytes) -> None: ...

    async def resize(self, columns: int, rows: int) -> None: ...

    async def receive(self) -> bytes | int:
        """Output, and in the end the exit code. Raises `Rejected` if the command could not be started."""


class Cluster(Protocol):
    @property
    def clock_skew(self) -> timedelta:
        """What to add to this machine's time to get the server's, as far as its answers have shown."""

    @property
    def address(self) -> str:
        """Where requests go now. It changes if the kubeconfig gives the context another server. Never shown."""

    async def kinds(self) -> Sequence[Kind]:
        """Every kind that can be listed, in kubectl's order of preference."""

    async def page(self, query: Query, token: str = "") -> Page: ...

    def watch(self, query: Query, version: str) -> AsyncGenerator[Change]:
        """A bookmark once the watch is open, then the changes after `version`. It may end at any time."""

    async def read(self, query: Query, name: str) -> Document: ...

    async def documents(self, query: Query) -> list[Document]:
        """Whole objects, for a query that selects only a few."""

    async def metrics(self, namespace: str, pod: str) -> PodMetrics | None:
        """None until the pod has been measured. Raises `NotFound` if the cluster serves no metrics."""

    async def allows(self, right: Right) -> bool: ...

    def logs(self, request: LogRequest) -> AsyncGenerator[bytes]:
        """An empty chunk once the log is open, then stamped lines in chunks that may end anywhere."""

    def tunnel(self, namespace: str, pod: str, port: int) -> AbstractAsyncContextManager[Tunnel]: ...

    async def stand_by(self, namespace: str, pod: str, port: int, ready: Callable[[], None]) -> None:
        """Prepares for tunnels to this port, without connecting to it, and calls `ready` whenever that has worked.

        It goes on until it is cancelled or fails. Tunnels work without it, but open more slowly.
        """

    # The rest can change a cluster, so `guard.py` stands before each.

    async def apply(self, kind: Kind, document: Document, *, dry_run: bool, force: bool) -> Written:
        """A server-side apply."""

    async def patch(
        self, kind: Kind, ref: Ref, change: Document, *, dry_run: bool, manager: str = MANAGER, subresource: str = ""
    ) -> Written:
        """A JSON merge patch. With a `resourceVersion` that is not the object's, it raises `Conflict`."""

    async def create(self, kind: Kind, document: Document, *, manager: str) -> Written: ...

    async def delete(self, kind: Kind, ref: Ref) -> None:
        """Raises `Conflict` if the object of that name has another UID."""

    def shell(self, request: ShellRequest) -> AbstractAsyncContextManager[Shell]: ...

    async def close(self) -> None: ...


class Console(Struct, frozen=True):
    """How a login plugin reaches the user. Whoever owns the terminal provides it."""

    say: Callable[[str, str], None] = lambda context, text: None  # While a login waits; empty once it has ended.
    lend: Callable[[], AbstractContextManager[object]] | None = None  # None: there is no terminal.
    last_key: Callable[[], datetime] | None = None  # When the user last pressed one. None: no keys are read.


class Context(Struct, frozen=True):
    name: str
    namespace: str = "default"
    kubectl_flags: tuple[str, ...] = ()  # Those without which kubectl would reach another cluster.
    not_saved: frozenset[tuple[Kind, str]] = frozenset()  # The kinds that a dump lacks in only some namespaces.
    has_log_times: bool = True  # A dump's stamps are made up.


class Contexts(Protocol):
    """The clusters within reach."""

    def names(self) -> Sequence[str]: ...

    def find(self, name: str | None) -> Context:
        """None is the current context. Raises `InputError` for an unknown one."""

    def kubectl_command(self, context: str) -> list[str]:
        """The first words of a command that runs kubectl as the same user, on the same cluster."""

    async def open(self, context: Context) -> Cluster:
        """Makes no request, so it succeeds while the cluster is down."""
