"""An object to apply, and what applying did, or would do, to it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.template import Need, Template
from kdtui.model.rollouts.settings import Edit
from kdtui.model.text import counted


class Manifest(Struct, frozen=True):
    document: Document
    origin: str  # Its file and line.
    file: str = ""
    folder: str = ""  # The one that was named, if the file was only found in it.


class Mode(Struct, frozen=True, kw_only=True):
    """How to apply."""

    dry_run: bool = False
    force: bool = False  # Take over the fields that another manager owns.
    only_in: str = ""  # A manifest of any other namespace is refused.
    reviewed: Mapping[Ref, int] = {}  # From `reviewed`. An object that has changed since then is refused.


class Outcome(StrEnum):
    CREATED = "created"
    CONFIGURED = "configured"
    UNCHANGED = "unchanged"
    FAILED = "failed"
    SKIPPED = "skipped"  # It is a hook for another occasion than a deploy.


class Undo(Struct, frozen=True):
    """An object before an apply and after it. Neither is masked, so neither is ever shown."""

    before: Document
    after: Document

    def __repr__(self) -> str:
        return "Undo(…)"


class Applied(Struct, frozen=True):
    ref: Ref
    outcome: Outcome
    before: Document | None = None  # Both are masked, and fit to show.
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
    changes_pods: bool = False
    needed_before: tuple[Need, ...] = ()  # What its template named until this apply.
    keys: frozenset[str] | None = None  # Those of a ConfigMap or a Secret.
    is_unconfirmed: bool = False  # It has failed, but the server may have made the change all the same.
    fingerprint: int | None = None  # Of the object before the apply.
    edit: Edit | None = None  # For a ConfigMap or a Secret that was there before.
    undo: Undo | None = None  # For an object that has changed, and that keeps no revisions.

    @property
    def went_through(self) -> bool:
        return self.outcome not in (Outcome.FAILED, Outcome.SKIPPED)

    @property
    def failure(self) -> str:
        return "sent, but not confirmed" if self.is_unconfirmed else "not applied"


def reviewed(dry_run: Sequence[Applied]) -> dict[Ref, int]:
    return {replace(each.ref, uid=""): each.fingerprint for each in dry_run if each.fingerprint is not None}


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
        told.append((applied, f"{applied.failure}: {first_line}"))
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
