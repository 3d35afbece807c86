"""The one result of judging an object: is it well, and if not, why?

A judge words the symptom that it has found. All that code decides by is typed, and `health/wording.py` makes the
sentences.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from enum import Enum, StrEnum, auto

from msgspec import Struct

from kdtui.model.kubernetes.objects import Ref
from kdtui.model.log_errors import LogErrors

_LONGEST_LINE = 2000


class Health(StrEnum):
    """From best to worst."""

    HEALTHY = "healthy"
    UNKNOWN = "unknown"
    PROGRESSING = "progressing"
    FAILING = "failing"


class Code(StrEnum):
    """What kind of fault a diagnosis is. Programs read these, so they are only ever added."""

    CRASH = "crash"
    OOM_KILLED = "oom-killed"
    PROBE_KILL = "probe-kill"
    IMAGE_PULL = "image-pull"
    MISSING_CONFIG = "missing-config"
    CANNOT_START = "cannot-start"

    UNSCHEDULABLE = "unschedulable"
    SCALING_UP = "scaling-up"
    NO_SCHEDULER = "no-scheduler"
    NOT_STARTED = "not-started"
    CREATING = "creating"
    PULLING = "pulling"
    CANNOT_MOUNT = "cannot-mount"
    VOLUME_IN_USE = "volume-in-use"
    NO_DEVICE = "no-device"
    NO_SANDBOX = "no-sandbox"
    INIT_WAITING = "init-waiting"
    STARTING = "starting"
    NOT_READY = "not-ready"
    READINESS_GATE = "readiness-gate"
    OUTLIVES_TASK = "outlives-task"
    NODE_LOST = "node-lost"
    EVICTED = "evicted"
    DISRUPTED = "disrupted"
    TERMINATING = "terminating"
    STUCK_TERMINATING = "stuck-terminating"
    POD_FAILED = "pod-failed"
    RETRYING = "retrying"
    WORSE = "worse"
    LOGS_ERRORS = "logs-errors"

    ROLLING_OUT = "rolling-out"
    CANNOT_CREATE = "cannot-create"
    STUCK_ON_OLD_POD = "stuck-on-old-pod"
    DEADLINE_EXCEEDED = "deadline-exceeded"
    PAUSED = "paused"
    RUNNING = "running"
    QUEUED = "queued"
    JOB_FAILED = "job-failed"

    NO_PODS = "no-pods"
    WRONG_PORT = "wrong-port"
    SHUT_OUT = "shut-out"
    NO_ADDRESS = "no-address"
    NO_BACKEND = "no-backend"
    UNBOUND_CLAIM = "unbound-claim"
    CANNOT_PROVISION = "cannot-provision"
    CLAIM_LOST = "claim-lost"
    CANNOT_SCALE = "cannot-scale"
    UNAVAILABLE = "unavailable"
    RESOURCE_FAILED = "resource-failed"
    RELEASE_FAILED = "release-failed"
    RECONCILING = "reconciling"
    UNREADABLE_STATUS = "unreadable-status"
    NOT_CURRENT = "not-current"

    FINALIZER = "finalizer"
    NOT_FOUND = "not-found"
    UNREADABLE = "unreadable"
    UNCHECKED = "unchecked"


class Step(Struct, frozen=True, gc=False):
    """What to do next."""

    advice: str
    command: tuple[str, ...]
    flags: tuple[str, ...] = ()  # Those that lead the command to the right cluster.
    rolls_back: Ref | None = None  # The workload, if this is its way back.
    is_attended: bool = False  # The command only opens the dashboard, where someone must act.


class Deployer(Struct, frozen=True, gc=False):
    """The tool that deploys a workload and keeps a record of its own: Helm, Argo CD or Flux."""

    name: str  # As in "Argo CD application shop".
    version: str = ""  # As in "commit 3f2a9c1". Empty if its record cannot be read.
    about_a_change: str = ""  # What it will do about a change that is made behind its back.
    reverts: bool = False  # It is known to do so by itself.
    way_back: Step | None = None  # What undoes its whole deploy, and holds.
    way_back_with_configuration: Step | None = None  # It may go further, to where pods last started and ran well.

    def __str__(self) -> str:
        return f"{self.name}, at {self.version}" if self.version else self.name


class Difference(Struct, frozen=True, gc=False):
    """What changed in a workload and its configuration, since the last revision that worked or else the likeliest."""

    since: int | None  # That revision's number. None if only the configuration has changed.
    words: str
    made: datetime | None = None  # None if the present revision is an old one, used again.
    age: timedelta | None = None  # Set only if the change is so old that it may have nothing to do with a failure.
    can_be_undone: bool = True  # An unattended rollback would go there, and more than a restart lies between.
    has_the_same_spec: bool = False  # Only a restart, a checksum or a label lies between.
    outdone_by: Ref | None = None  # The configuration that changed after it had rolled out, or that is all its change.
    needed_before: frozenset[tuple[str, str]] = frozenset()  # The kind and name of all that the earlier one named.
    last_good_start: datetime | None = (
        None  # A pod of the earlier one began then or later, and is not known to have failed.
    )
    deployer: Deployer | None = None


class Lack(Enum):
    """What an application's failure suggests that it could not get."""

    SERVER = auto()
    SCHEMA = auto()


class Diagnosis(Struct, frozen=True, gc=False):
    """Why an object is failing, or what it waits for."""

    code: Code
    subject: Ref  # The object at fault, which may be far below the one that shows it.
    symptom: str
    container: str = ""
    evidence: tuple[str, ...] = ()
    step: Step | None = None
    patience: float | None = None  # Seconds for which a wait bears it while it is a failure. None: until its timeout.
    is_final: bool = False  # Nothing will change unless someone acts.
    is_lasting: bool = False  # It is no failure, but more than a step of every rollout.
    because: "Diagnosis | None" = None  # The fault of another object that explains this one.
    may_be_outdated: bool = False  # It is a crash, and a Secret that the role may not read may have changed since.
    seems_to_lack: Lack | None = None  # Set only if no root is known.
    names_its_cause: bool = False  # The symptom already says what `because` does.
    shared_by: str = ""  # Faults with the same value are one fault, as are those of one revision's pods.
    change: Difference | None = None
    awaits: Ref | None = None  # The workload that has yet to give a Service its pods.

    @property
    def chain(self) -> tuple["Diagnosis", ...]:
        """From the next object on. The last is the root."""
        return (self.because, *self.because.chain) if self.because else ()

    @property
    def root(self) -> "Diagnosis":
        return self.because.root if self.because else self

    @property
    def quoted_lines(self) -> list[str]:
        """Where the words of the kubelet and of the application are."""
        return [line[:_LONGEST_LINE] for line in (self.symptom, *self.evidence)]


class Rest(Enum):
    """Why an object does nothing, on purpose."""

    SCALED_TO_ZERO = auto()
    NO_NODE = auto()
    PAUSED = auto()
    SUSPENDED = auto()
    ON_DELETE = auto()
    PARTITIONED = auto()
    IDLE_WORKLOAD = auto()
    UNUSED_CLAIM = auto()
    NO_ADDRESS = auto()
    HOOK_OF_ANOTHER_OCCASION = auto()
    HOOK_THAT_IS_GONE = auto()
    JOB_THAT_IS_GONE = auto()
    STANDBY = auto()


class Unjudged(Enum):
    """Why a custom resource's own status decides nothing."""

    NO_STATUS = auto()
    NO_SIGN = auto()


class Hint(Struct, frozen=True, gc=False):
    """What is only likely, or does no harm yet. It changes no exit code and no rollback."""

    text: str
    pod: Ref | None = None  # Set if the verdict is an owner's, and the hint is about this pod.
    suspect: Ref | None = None  # The object that may have caused the failure.
    changed: datetime | None = None  # When the suspect was.


class Verdict(Struct, frozen=True, gc=False):
    health: Health
    diagnosis: Diagnosis | None = None
    hints: tuple[Hint, ...] = ()
    rest: Rest | None = None
    rest_subject: str = ""  # The workload that is idle, a hook's occasions, or the label that no pod has taken.
    unjudged: Unjudged | None = None
    as_of: datetime | None = None  # Set if the object is gone, and the verdict is that of its last event.
    errors: LogErrors | None = None  # Set wherever a workload's logs have been read.
    in_logs: Diagnosis | None = None  # What those errors mean. It leaves the health as it is.

    @property
    def is_worse(self) -> bool:
        """It is not failing, but it logs errors that came with a rollout."""
        return self.health is not Health.FAILING and self.in_logs is not None and self.in_logs.code is Code.WORSE

    @property
    def is_well(self) -> bool:
        return self.health is Health.HEALTHY and not self.is_worse

    @property
    def code(self) -> Code | None:
        return self.diagnosis.code if self.diagnosis else None

    @property
    def subject(self) -> Ref | None:
        return self.diagnosis.subject if self.diagnosis else None

    @property
    def has_a_note(self) -> bool:
        return bool(self.hints or self.rest or self.unjudged)

    @property
    def lasts(self) -> bool:
        """Only such a cause gets rows of its own. One that came and went with a rollout would make lists jump."""
        if not self.diagnosis:
            return False
        return self.diagnosis.is_lasting or self.health in (Health.FAILING, Health.UNKNOWN)

    @property
    def needs_a_look(self) -> bool:
        """It is failing or worse, or has been stuck for longer than a rollout's step takes."""
        return self.health is Health.FAILING or self.is_worse or (self.health is Health.PROGRESSING and self.lasts)


HEALTHY = Verdict(Health.HEALTHY)
PROGRESSING = Verdict(Health.PROGRESSING)
UNKNOWN = Verdict(Health.UNKNOWN)
_RANK = {health: rank for rank, health in enumerate(Health)}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Among equals, the first that names a cause."""
    return max(verdicts, key=lambda verdict: (_RANK[verdict.health], verdict.diagnosis is not None), default=UNKNOWN)
