"""What applying did, or would do, to one object."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from kdtui.model.objects import Ref


class Outcome(StrEnum):
    CREATED = "created"
    CONFIGURED = "configured"
    UNCHANGED = "unchanged"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Applied:
    ref: Ref
    outcome: Outcome
    before: dict[str, Any] | None = None  # Both are fit to show: a Secret's values are masked.
    after: dict[str, Any] | None = None
    error: str = ""
    exit_code: int = 0
