"""Is it well, and if not, why? kstatus only says whether a controller is done."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from kdtui.model.kubernetes.objects import Ref


class Health(StrEnum):
    """From best to worst."""

    HEALTHY = "healthy"
    UNKNOWN = "unknown"
    PROGRESSING = "progressing"
    FAILING = "failing"


BECAUSE = " ← "  # In a cause, between its symptom and its root.


class Link(Struct, frozen=True, gc=False):
    """A step from a symptom towards its root, in another object."""

    ref: Ref
    message: str


class Difference(Struct, frozen=True, gc=False):
    """From the last revision that worked, or else the likeliest to have."""

    since: str  # As in "since revision 7".
    words: str

    def __str__(self) -> str:
        return f"{self.since}: {self.words}"


class Diagnosis(Struct, frozen=True, gc=False):
    """Why an object is failing, or what it waits for."""

    code: str  # For programs. Codes are only ever added.
    subject: Ref  # The object at fault, which may be far below the one that shows it.
    message: str
    evidence: tuple[str, ...] = ()
    next: str = ""  # What to do about it.
    patience: float | None = None  # Seconds for which a wait bears it. None: until its timeout.
    is_final: bool = False  # Nothing will change unless someone acts.
    is_lasting: bool = False  # It is no failure, but more than a step of every rollout.
    chain: tuple[Link, ...] = ()  # From the subject on. The last is the root.
    change: Difference | None = None


class Verdict(Struct, frozen=True, gc=False):
    health: Health
    diagnosis: Diagnosis | None = None
    note: str = ""  # That it is at rest on purpose, or is not judged.
    expires: datetime | None = None  # Time alone changes the verdict then; no event will say so.

    @property
    def cause(self) -> str:
        return self.diagnosis.message if self.diagnosis else ""

    @property
    def lasts(self) -> bool:
        """Only such a cause gets rows of its own. One that came and went with a rollout would make lists jump."""
        if not self.diagnosis:
            return False
        return self.diagnosis.is_lasting or self.health in (Health.FAILING, Health.UNKNOWN)

    @property
    def needs_a_look(self) -> bool:
        """It is failing, or has been stuck for longer than a rollout's step takes."""
        return self.health is Health.FAILING or (self.health is Health.PROGRESSING and self.lasts)


HEALTHY = Verdict(Health.HEALTHY)
PROGRESSING = Verdict(Health.PROGRESSING)
UNKNOWN = Verdict(Health.UNKNOWN)
_RANK = {health: rank for rank, health in enumerate(Health)}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Among equals, the first that names a cause."""
    return max(verdicts, key=lambda verdict: (_RANK[verdict.health], verdict.diagnosis is not None), default=UNKNOWN)
