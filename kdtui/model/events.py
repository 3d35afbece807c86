"""What the engine tells its subscribers."""

from datetime import datetime

from msgspec import Struct

from kdtui.model.forward import ForwardStatus
from kdtui.model.kstatus import Status
from kdtui.model.objects import ClusterEvent, Ref
from kdtui.model.pod import Run
from kdtui.model.spec import ALL_NAMESPACES
from kdtui.model.transitions import Restart, Termination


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
    roots: frozenset[str] = frozenset()  # UIDs of what the spec watches. Their history may predate its name.
    places: frozenset[tuple[str, str]] | None = None  # Contexts and namespaces. History from others is left out.

    def covers(self, subject: Subject, container: str = "") -> bool:
        namespace = subject.ref.namespace
        if self.places is not None and not any(
            context == subject.context and (not namespace or it in (namespace, ALL_NAMESPACES))
            for context, it in self.places
        ):
            return False
        if self.container and container not in ("", self.container):
            return False
        uids = frozenset([self.uid]) if self.uid else self.roots
        under = subject.ref.uid in uids or not uids.isdisjoint(subject.above)
        return under or (not self.uid and (self.spec is None or self.spec in subject.specs))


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
    """A feature is off, such as for want of a permission."""

    time: datetime
    context: str
    feature: str  # "logs", or the plural of a kind.
    message: str


class ObjectEvent(Struct, frozen=True):
    time: datetime
    subject: Subject


class PodAdded(ObjectEvent, frozen=True):
    pass


class PodRemoved(ObjectEvent, frozen=True):
    pass


class Restarted(ObjectEvent, frozen=True):
    restart: Restart
    last_lines: tuple[str, ...]


class Terminated(ObjectEvent, frozen=True):
    termination: Termination


class Crashed(ObjectEvent, frozen=True):
    """Follows a `Terminated` with a failure, once the evidence is in. A restart may never come."""

    container: str
    run: Run
    last_lines: tuple[str, ...]


class StatusChanged(ObjectEvent, frozen=True):
    status: Status
    pod_status: str = ""  # kubectl's STATUS.


class RolledOn(ObjectEvent, frozen=True):
    step: str


class Warned(ObjectEvent, frozen=True):
    """Sent again each time that Kubernetes counts a repeat."""

    warning: ClusterEvent


Event = Changed | Settled | Synced | Connection | Forwarded | Note | ObjectEvent
