"""The lines of a recording, as the manual lists them. Users store these, so no field is renamed or removed."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Raw, Struct

from kdtui.cluster.protocol import Query
from kdtui.model.events import Sort
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.log_errors import LogErrors

FORMAT = "kdtui-recording"
VERSION = 1

# A writer stays within these limits, and a reader refuses what exceeds them.
MOST_BYTES = 512 * 2**20  # Unpacked.
MOST_RECORDS = 2_000_000
LIMIT = f"{MOST_BYTES // 2**20} MiB unpacked, or {MOST_RECORDS:,} records"
LONGEST_RECORD = 32 * 2**20
LARGEST_OBJECT = 4 * 2**20  # etcd takes 1.5 MiB by default.

LOG_SECONDS = 3  # The lines of one `log` record have come within so long.

_TEN_YEARS = 10 * 366 * 86400
Seconds = Annotated[float, Meta(ge=0, le=_TEN_YEARS)]
MarkKind = Literal["rollout", "crash", "failure", "action"]


class _Part(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True, gc=False):
    pass


class Header(_Part, frozen=True, kw_only=True):
    format: str
    version: int
    started: Annotated[datetime, Meta(tz=True)]
    has_the_past: bool = False  # The hour before its start is in its `event` records.
    marks_its_end: bool = False  # With an `End`, unless its writer was killed.


class _Record(_Part, frozen=True, kw_only=True, tag_field="type"):
    time: Seconds  # Since the start.


class OfACluster(_Record, frozen=True, kw_only=True):
    context: str


class Tick(_Record, frozen=True, tag="tick"):
    """Time has passed with nothing to tell."""


class End(_Record, frozen=True, kw_only=True, tag="end"):
    at_the_limit: bool = False  # kdtui went on, but the file had no more room.


class Thinned(_Record, frozen=True, kw_only=True, tag="thinned"):
    """Log lines were dropped to make room."""

    has_no_lines: bool = False  # All were, and none was recorded afterwards.


class Synced(_Record, frozen=True, tag="synced"):
    """From here on, the recording has a whole picture."""


class Skew(OfACluster, frozen=True, kw_only=True, tag="skew"):
    seconds: Annotated[float, Meta(ge=-_TEN_YEARS, le=_TEN_YEARS)]  # By which the server's clock is ahead.


class Connection(OfACluster, frozen=True, kw_only=True, tag="connection"):
    problem: str = ""  # Empty: live again.
    since: Annotated[datetime, Meta(tz=True)]


class KindInUse(OfACluster, frozen=True, kw_only=True, tag="kind"):
    """Comes before the first record about that kind."""

    group: str
    kind: str
    version: str
    plural: str
    short_names: tuple[str, ...] = ()
    namespaced: bool

    @property
    def as_kind(self) -> Kind:
        return Kind(self.group, self.kind, self.version, self.plural, self.short_names, self.namespaced)


class Sighting(OfACluster, frozen=True, kw_only=True, tag="object"):
    ref: Ref
    object: Raw
    metadata_only: bool = False
    deleted: bool = False
    asked_for: bool = False  # It was read by name, and not listed or watched.


class Absence(OfACluster, frozen=True, kw_only=True, tag="absent"):
    """It was asked for by name, and did not exist."""

    ref: Ref


class Listing(OfACluster, frozen=True, kw_only=True, tag="list"):
    """These are all the objects that match. Those that a spec uses have been sighted by this time."""

    api_version: str
    kind: str
    namespace: str = ""
    fields: str = ""
    labels: str = ""
    metadata_only: bool = False
    uids: tuple[str, ...]

    def covers(self, query: Query) -> bool:
        return (
            Ref(self.api_version, self.kind).is_a(query.kind)
            and self.namespace in ("", query.namespace)
            and self.fields in ("", query.fields)
            and self.labels in ("", query.labels)
            and (query.is_metadata_only or not self.metadata_only)
        )


class _Lines(OfACluster, frozen=True, kw_only=True):
    """Stamped log lines. They are in `text`, or in `base64` if they are not UTF-8."""

    container: str
    text: str = ""
    base64: bytes = b""


class FollowedPod(OfACluster, frozen=True, kw_only=True, tag="pod"):
    """Comes before its first log lines."""

    ref: Ref
    specs: tuple[str, ...]


class LogLines(_Lines, frozen=True, kw_only=True, tag="log"):
    uid: str
    mark: Literal["exit", "restart", "gap", "error"] | None = None  # It is a line of kdtui's own.


class LogRead(_Lines, frozen=True, kw_only=True, tag="log-read"):
    """The answer to one request for the end of a run's log."""

    namespace: str
    pod: str


class Mark(_Record, frozen=True, kw_only=True, tag="mark"):
    what: MarkKind
    words: str
    specs: tuple[str, ...] = ()  # Of a failure or a crash.


class _OfAnObject(OfACluster, frozen=True, kw_only=True):
    ref: Ref
    specs: tuple[str, ...]
    above: tuple[str, ...] = ()
    at: Annotated[datetime, Meta(tz=True)]


class Action(_OfAnObject, frozen=True, kw_only=True, tag="action"):
    words: str
    failed: bool = False


class EarlierCrash(_OfAnObject, frozen=True, kw_only=True, tag="crash"):
    """A crash that the dashboard saw before the recording began. It is still read, and now written as `Happened`."""

    container: str
    run: int
    exit_code: int
    reason: str = ""
    last_lines: tuple[str, ...] = ()


class Happened(_OfAnObject, frozen=True, kw_only=True, tag="event"):
    """A part of the timeline that a replay could not find out again. Its fields are those of a `Happening`."""

    sort: Sort
    key: str
    summary: str = ""
    detail: str = ""
    container: str = ""
    lines: tuple[str, ...] = ()
    count: int = 1
    last: Annotated[datetime, Meta(tz=True)] | None = None
    is_dated: bool = True
    is_vague: bool = False
    writer: str = ""
    is_creation: bool = False
    is_of_the_install: bool = False
    number: int = 0
    exit_code: int | None = None
    reason: str = ""
    has_restarted: bool = False


FIELDS_OF_A_HAPPENING = tuple(name for name in Happened.__struct_fields__ if name not in _OfAnObject.__struct_fields__)


class Noted(OfACluster, frozen=True, kw_only=True, tag="note"):
    """Something that kdtui had to do without."""

    at: Annotated[datetime, Meta(tz=True)]
    feature: str
    message: str
    effect: str


class Errors(OfACluster, frozen=True, kw_only=True, tag="errors"):
    """What a workload's logs showed. More is read for this than is recorded, so a replay does not count anew."""

    ref: Ref
    errors: LogErrors


class RecordedTarget(_Part, frozen=True, kw_only=True):
    api_version: str = ""
    kind: str = ""
    namespace: str | None = None
    name: str = ""
    uid: str = ""
    hooks: tuple[str, ...] = ()


class RecordedSpec(OfACluster, frozen=True, kw_only=True, tag="spec"):
    """It names no file and holds no pattern, so opening it reads nothing and runs nothing."""

    name: str
    namespace: str
    targets: tuple[RecordedTarget, ...] = ()
    manifest_objects: tuple[RecordedTarget, ...] = ()
    selectors: tuple[str, ...] = ()
    pods: tuple[str, ...] = ()  # The names that its patterns have matched.
    release: str = ""
    selectors_only: bool = False
    copy_of: str = ""


class View(OfACluster, frozen=True, kw_only=True, tag="view"):
    """Where kdtui was looking."""

    namespaces: Annotated[tuple[str, ...], Meta(min_length=1, max_length=1000)]
    specs: tuple[str, ...]  # Their names.
    automatic: bool  # Each other workload had a spec too.


Record = (
    Tick
    | End
    | Thinned
    | Synced
    | Skew
    | Connection
    | KindInUse
    | Sighting
    | Absence
    | Listing
    | FollowedPod
    | LogLines
    | LogRead
    | Mark
    | Action
    | EarlierCrash
    | Happened
    | Noted
    | Errors
    | RecordedSpec
    | View
)
