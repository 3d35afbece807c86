"""What applying did, or would do, to one object."""

from enum import StrEnum

from msgspec import Struct

from kdtui.model.objects import Document, Ref
from kdtui.model.template import Template


class Outcome(StrEnum):
    CREATED = "created"
    CONFIGURED = "configured"
    UNCHANGED = "unchanged"
    FAILED = "failed"


class Applied(Struct, frozen=True):
    ref: Ref
    outcome: Outcome
    before: Document | None = None  # Both are fit to show: a Secret's values are masked.
    after: Document | None = None
    error: str = ""
    exit_code: int = 0
    conflict: bool = False  # Another manager owns a field, so forcing would help.
    generation: int | None = None  # This and the template are as the apply left them.
    template: Template | None = None
