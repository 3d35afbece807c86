"""What a session tells its subscribers."""

from asyncio import Future
from datetime import datetime
from enum import StrEnum, auto
from typing import Literal

from msgspec import Struct

from kdtui.model.forward import ForwardStatus
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.kstatus import Status
from kdtui.model.kubernetes.objects import ClusterEvent, Place, Ref
from kdtui.model.kubernetes.pod import Restart, Run, Termination
from kdtui.model.log_errors import LogErrors
from kdtui.model.rollouts.differences import joined
from kdtui.model.rollouts.revisions import Progress
from kdtui.model.rollouts.settings import Edit
from kdtui.model.spec import ALL_NAMESPACES
from kdtui.model.verdict import Difference, Hint

# The features that a note can be about, beside kinds.
LOGS = "logs"
ITSELF = "kdtui"


class Subject(Struct, frozen=True):
    """The object that an event or a log is about. It outlives the object."""

    context: str
    ref: Ref
    specs: tuple[str, ...]  # Those that list it.
    above: frozenset[str] = frozenset()  # UIDs of its owners, and of Services that select it.


class Scope(Struct, frozen=True):
    """What the user is looking at: everything, a spec, an object in it, or one container."""

    spec: str | None = None
    uid: str = ""
    container: str = ""
    roots: frozenset[str] = frozenset()  # UIDs of the spec's targets. Their history may predate its name.
    places: frozenset[Place] | None = None  # History from other places is left out.

    def covers(self, subject: Subject, container: str = "") -> bool:
        if self.places is not None and not any(_is_at(subject, place) for place in self.places):
            return False
        if self.container and container not in ("", self.container):
            return False
        if self.uid:
            return subject.ref.uid == self.uid or self.uid in subject.above
        is_under_a_root = subject.ref.uid in self.roots or not self.roots.isdisjoint(subject.above)
        return is_under_a_root or self.spec is None or self.spec in subject.specs


def _is_at(subject: Subject, place: Place) -> bool:
    """A cluster-scoped object is in every namespace's view."""
    namespace = subject.ref.namespace
    return subject.context == place.context and (not namespace or place.namespace in (namespace, ALL_NAMESPACES))


class Changed(Struct, frozen=True):
    """The status of these specs differs from the last one published, or they came or went."""

    specs: frozenset[str]


class Settled(Struct, frozen=True):
    """Nothing more is on its way for the specs as last set, even if nothing was found or reached."""


class Synced(Struct, frozen=True):
    """Every spec has a first, complete status. Sent once."""

    time: datetime


class Connection(Struct, frozen=True):
    """A cluster's data is live, or has been stale since `time`."""

    time: datetime
    context: str
    problem: str | None = None
    was_live: bool = False


class Forwarded(Struct, frozen=True):
    """A forward changed, or stopped."""

    status: ForwardStatus


class Note(Struct, frozen=True):
    """Something is missing from what kdtui shows, such as for want of a permission."""

    time: datetime
    context: str  # Empty: it concerns them all.
    feature: str  # LOGS, ITSELF, or the plural of a kind.
    message: str
    effect: str = "turned off"


class ConfigChanged(Struct, frozen=True):
    """The saved specs, the settings or the manifests may differ from before."""


class LoginPrompt(Struct, frozen=True):
    """What a credential plugin says while it waits for the user. Empty once it has ended."""

    text: str


class RecorderChanged(Struct, frozen=True):
    """A recording has begun, has ended, or has grown older."""


class Rewritten(Struct, frozen=True):
    """A watch has shown that a Service, a policy or the like is new, has another spec, or is gone."""

    time: datetime
    context: str
    kind: Kind
    ref: Ref
    words: Literal["created", "written", "deleted"]


class WaitFailed(Struct, frozen=True):
    """It has timed out, or given up on a spec."""

    spec: str
    words: str


class Rewound(Struct, frozen=True):
    """A replay starts over, so what has been seen so far has not happened yet."""


class Moved(Struct, frozen=True):
    """A replay has come to another moment, or plays in another way."""


class Tip(Struct, frozen=True):
    """The demo's tour has another."""


class ObjectEvent(Struct, frozen=True):
    time: datetime
    subject: Subject


class PodAdded(ObjectEvent, frozen=True):
    pass


class PodRemoved(ObjectEvent, frozen=True):
    pass


class Terminated(ObjectEvent, frozen=True):
    """Sent at once, since nothing may hold up a wait."""

    termination: Termination
    reading: Future[tuple[str, ...]] | None = None  # For a crash: the read of its last lines.

    @property
    def last_lines(self) -> tuple[str, ...]:
        """Empty until they are in."""
        return self.reading.result() if self.reading and self.reading.done() and not self.reading.cancelled() else ()


class Crashed(ObjectEvent, frozen=True):
    """A run has failed, now or shortly before launch, and its last lines are in.

    It is sent again with the restart, which may never come. A container that restarts for another reason has only that.
    """

    container: str
    run: Run | None  # None when the kubelet no longer reports how the run ended.
    last_lines: tuple[str, ...]
    restart: Restart | None = None


class JobEnded(ObjectEvent, frozen=True):
    """Sent even if the Job was collected before its tree showed the outcome."""

    failure: str  # Empty if it succeeded.


class StatusChanged(ObjectEvent, frozen=True):
    status: Status
    pod_status: str = ""  # kubectl's STATUS.


class RolledOn(ObjectEvent, frozen=True):
    progress: Progress


class Revised(ObjectEvent, frozen=True):
    """What is new in a revision that is rolling out or failing."""

    revision: int
    difference: Difference  # From the last one that worked.
    news: str  # The same from the one just before.
    writer: str


class Scaled(ObjectEvent, frozen=True):
    """A workload has been scaled to zero, or up from zero."""

    to_zero: bool


class Reconfigured(ObjectEvent, frozen=True):
    """A ConfigMap or a Secret that a spec uses has been written. Its subject has its workloads above it."""

    edit: Edit | None  # None: it has been deleted.

    @property
    def words(self) -> str:
        if not self.edit:
            return "deleted"
        return joined(list(self.edit.keys.values())) if self.edit.keys else "written"


class Hinted(ObjectEvent, frozen=True):
    """What may explain a failure, such as a ConfigMap that changed just before it."""

    hints: tuple[Hint, ...]


class Counted(ObjectEvent, frozen=True):
    """A workload's logs have been read for their errors."""

    errors: LogErrors


class Worsened(ObjectEvent, frozen=True):
    """A revision is ready, but worse than the one before. It is sent again as the counts rise."""

    revision: str
    words: str
    example: tuple[str, ...]


class Acted(ObjectEvent, frozen=True):
    """The user has changed the cluster through kdtui, or has opened a shell."""

    words: str
    failed: bool = False  # The server refused an apply.


class Warned(ObjectEvent, frozen=True):
    """Sent again each time that Kubernetes counts a repeat."""

    warning: ClusterEvent


class Sort(StrEnum):
    """Of happenings. Each may be the cause of those below it. Recordings store these values."""

    ACTION = auto()
    CONFIG = auto()
    WRITE = auto()
    REVISION = auto()
    ROLLOUT = auto()
    WARNING = auto()
    CRASH = auto()
    ERROR = auto()
    WORSE = auto()
    HINT = auto()


class Happening(ObjectEvent, frozen=True):
    """What a timeline is made of. Its time is that of its first occurrence.

    It is published for what kdtui has found out afterwards. The other events are turned into one as they are kept.
    """

    sort: Sort
    key: str  # Two of one sort and key are reports of the same thing.
    summary: str = ""  # A few words, such as a revision's number, an exit code or a warning's reason.
    detail: str = ""
    container: str = ""
    lines: tuple[str, ...] = ()  # A crash's last ones, or an example of an error.
    count: int = 1
    last: datetime | None = None  # Of several occurrences.
    is_dated: bool = True  # Else its time is the latest that it can have been.
    is_vague: bool = False  # Its words are a guess from what the cluster has kept. One who saw it knows better.
    writer: str = ""  # The field manager.
    is_creation: bool = False
    is_of_the_install: bool = False  # It was created with its namespace's first workload.
    number: int = 0  # A revision's. For a crash, the container's restart count once it has restarted.
    exit_code: int | None = None
    reason: str = ""  # Of that exit.
    has_restarted: bool = False

    @property
    def latest(self) -> datetime:
        return self.last or self.time

    @property
    def is_a_change(self) -> bool:
        return self.sort in (Sort.CONFIG, Sort.WRITE, Sort.REVISION) and not self.is_of_the_install


Event = (
    Changed
    | Settled
    | Synced
    | Connection
    | Forwarded
    | Note
    | ConfigChanged
    | LoginPrompt
    | Tip
    | ObjectEvent
    | RecorderChanged
    | Rewritten
    | WaitFailed
    | Rewound
    | Moved
)
