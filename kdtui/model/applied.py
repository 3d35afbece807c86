"""What applying did, or would do, to one object."""

from dataclasses import dataclass
from enum import StrEnum

from kdtui.model.objects import Document, Ref


class Outcome(StrEnum):
    CREATED = "created"
    CONFIGURED = "configured"
    UNCHANGED = "unchanged"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Applied:
    ref: Ref
    outcome: Outcome
    before: Document | None = None  # Both are fit to show: a Secret's values are masked.
    after: Document | None = None
    error: str = ""
    exit_code: int = 0
    conflict: bool = False  # Another manager owns a field, so forcing would help.
