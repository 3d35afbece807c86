"""Is it well, and if not, why? kstatus only says whether a controller is done."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum

from msgspec import Struct


class Health(StrEnum):
    """From best to worst."""

    HEALTHY = "healthy"
    UNKNOWN = "unknown"
    PROGRESSING = "progressing"
    FAILING = "failing"


class Verdict(Struct, frozen=True, gc=False):
    health: Health
    cause: str = ""
    expires: datetime | None = None  # Time alone changes the verdict then; no event will say so.
    dragging: bool = False  # It is progressing, but the cause has held it up for long.

    @property
    def lasts(self) -> bool:
        """Only such a cause gets rows of its own. One that came and went with a rollout would make lists jump."""
        return bool(self.cause) and (self.dragging or self.health in (Health.FAILING, Health.UNKNOWN))


HEALTHY = Verdict(Health.HEALTHY)
PROGRESSING = Verdict(Health.PROGRESSING)
UNKNOWN = Verdict(Health.UNKNOWN)
_RANK = {health: rank for rank, health in enumerate(Health)}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Among equals, the first that names a cause."""
    return max(verdicts, key=lambda verdict: (_RANK[verdict.health], bool(verdict.cause)), default=UNKNOWN)
