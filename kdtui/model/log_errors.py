"""What a workload's logs show: its errors by pattern, and how they compare with before.

Recordings store these values, so no field is renamed or removed.
"""

from datetime import datetime, timedelta
from enum import StrEnum

from msgspec import Struct

from kdtui.model.kubernetes.objects import Ref, Wire

FIVE_HUNDREDS = "5xx"  # The message of the one pattern that all such answers are.
LATELY = timedelta(hours=1)  # For so long after a rollout, new errors are put down to it.


class Following(Struct, frozen=True):
    """What a session asks of every rollout."""

    period: timedelta = LATELY  # A regression is followed beyond that, for as long as it lasts.
    with_callers: bool = True


class Trend(StrEnum):
    NEW = "new"
    RISEN = "risen"
    USUAL = "usual"  # Also for a pattern that is still too rare to tell.
    UNKNOWN = "unknown"


class Basis(StrEnum):
    """What the counts are compared with, or why with nothing."""

    REVISION = "revision"  # The logs of the revision before.
    CALLEES = "callees"  # Its own logs, from before the rollout of a workload that it calls.
    NO_BASELINE = "no-baseline"
    NO_TRAFFIC_BEFORE = "no-traffic-before"
    NO_TRAFFIC = "no-traffic"
    TOO_EARLY = "too-early"
    UNREAD = "unread"


class Shares(Wire, frozen=True):
    """Of all answers, from 0 to 1. None where the log has no others."""

    now: float | None
    before: float | None


class LogError(Wire, frozen=True):
    """One pattern of warnings or errors. All 5xx answers are one."""

    message: str
    count: int
    before: int
    first_seen: datetime
    last_seen: datetime
    trend: Trend
    is_harmful: bool  # It tells of something that failed, as a notice of a deprecation does not.
    is_over: bool  # It has long stopped.
    pod: str  # The one that logged the example.
    container: str
    example: tuple[str, ...]
    shares: Shares | None = None  # Set for the 5xx answers.

    @property
    def is_a_regression(self) -> bool:
        return self.is_harmful and self.trend in (Trend.NEW, Trend.RISEN) and not self.is_over


class LogErrors(Wire, frozen=True):
    revision: str  # The hash of the revision whose logs these are. Empty for a kind that has none.
    basis: Basis
    errors: tuple[LogError, ...] = ()  # Regressions first, and then the commonest.
    lines: int = 0
    pods: int = 0
    lines_before: int = 0
    requests: int = 0  # Those whose answers it has logged.
    since: int = 0  # The number of the revision before. 0 if its pods did not say it.
    callees: tuple[Ref, ...] = ()  # The workloads that it calls, and that have just rolled out.
    callers: tuple[Ref, ...] = ()  # Those whose errors were compared around its own rollout.
    unread_callers: int = 0  # How many more have a ready pod and may call it, but are past the limit.
    pod: Ref | None = None  # One of those that were read.
    is_dated: bool = True  # The lines of a dump have no times.
    obstacle: str = ""  # The name of the `Obstacle` for which no log could be read.

    @property
    def regressions(self) -> list[LogError]:
        return [error for error in self.errors if error.is_a_regression]

    @property
    def harmful(self) -> list[LogError]:
        return [error for error in self.errors if error.is_harmful]
