"""An object to apply, and what applying did, or would do, to it."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from kdtui.model.masking import masked_literal
from kdtui.model.objects import Document, Ref
from kdtui.model.template import Template
from kdtui.model.text import counted


class Manifest(Struct, frozen=True):
    document: Document
    origin: str  # Its file and line.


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
    origin: str = ""
    warnings: tuple[str, ...] = ()
    unchecked: str = ""  # Why a dry run could not check it.
    error: str = ""
    exit_code: int = 0
    is_error_shared: bool = False  # The cause is not the object's own, so it is told once for all that it fails.
    conflict: bool = False  # Another manager owns a field, so forcing would help.
    generation: int | None = None  # This and the template are as the apply left them.
    template: Template | None = None


def tally(results: Sequence[Applied]) -> str:
    counts = Counter(applied.outcome for applied in results)
    return ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in Outcome if counts[outcome])


def worth_telling(results: Sequence[Applied]) -> list[tuple[Applied, str]]:
    """For the events and a recording: one line for all that went through, and one for each cause of a failure."""
    changed = [applied for applied in results if applied.outcome in (Outcome.CREATED, Outcome.CONFIGURED)]
    others = f" with {len(results) - 1:,} more" if len(results) > 1 else ""
    told = [(changed[0], f"applied{others}: {tally(results)}")] if changed else []
    failures = {applied.error: applied for applied in reversed(results) if applied.outcome is Outcome.FAILED}
    for error, applied in reversed(failures.items()):
        first_line = error.partition("\n")[0]
        told.append((applied, f"not applied: {masked_literal('', first_line)}"))
    return told


def by_shared_error(results: Sequence[Applied]) -> dict[str, list[Applied]]:
    groups: dict[str, list[Applied]] = {}
    for applied in results:
        if applied.is_error_shared:
            groups.setdefault(applied.error, []).append(applied)
    return groups


def some_of(results: Sequence[Applied]) -> str:
    """With a verb, as in `Pod/a (app.yaml:1) and 2 more objects were`."""
    first, *others = results
    named = f"{first.ref} ({first.origin})"
    return f"{named} and {counted(len(others), 'more object')} were" if others else f"{named} was"
