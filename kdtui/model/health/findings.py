"""What `kdtui wait` finds of one object, and the facts that it goes by."""

from collections.abc import Mapping, Set
from datetime import datetime
from enum import Enum, auto

from msgspec import Struct

from kdtui.model.kubernetes.objects import Ref
from kdtui.model.operations.applied import Applied
from kdtui.model.spec import Declared
from kdtui.model.tree import TreeNode

Name = tuple[str, str, str, str]
Skip = tuple[str, str, str]  # A group, a kind in lower case, and a name. A group of * is any.


def name_of(ref: Ref) -> Name:
    """What stays the same when an object is made again."""
    return ref.group, ref.kind, ref.namespace, ref.name


def skips_of(ref: Ref) -> list[Skip]:
    """Each that would leave it out."""
    return [(group, ref.kind.lower(), ref.name) for group in (ref.group, "*")]


class Outlook(Enum):
    """From best to worst."""

    MET = auto()
    OPEN = auto()
    STUCK = auto()  # It may heal, so it has to last before the wait gives up.
    LOST = auto()


class Finding(Struct, frozen=True):
    outlook: Outlook
    message: str
    blocker: TreeNode | None = None
    matter: tuple[str, ...] = ()  # Findings about one matter count as one that lasts, whatever their words.
    patience: float = 0  # For how many seconds a STUCK one is borne.
    last_lines: tuple[str, ...] = ()  # For a blocker that is gone.
    notices: tuple[str, ...] = ()  # What the user should know, even of a wait that ends well.


def worst_finding(findings: list[Finding]) -> Finding:
    return max(findings, key=lambda finding: finding.outlook.value)


class JobOutcome(Struct, frozen=True):
    uid: str
    failure: str  # Empty if it succeeded.
    last_lines: tuple[str, ...] = ()


class WaitFacts(Struct, frozen=True, kw_only=True):
    now: datetime
    began: datetime
    deployed: datetime  # When the spec's newest revision was made.
    crashes: int  # A container that has crashed so many times, and goes on doing so, is a lasting fault.
    patience: float | None  # If set, it takes the place of each fault's own.
    needs_images: bool  # The manifests' images must be those that run.
    declared: Declared
    is_named: bool  # The spec's roots were asked for, and are not just the owners of what it matched.
    pins: Mapping[Name, Applied]  # What this run has applied, and has not yet seen ready.
    seen: Set[str]  # The UIDs of those of them that a watch has shown.
    job_outcomes: Mapping[Name, JobOutcome]
    skipped: Set[Skip]

    def skips(self, ref: Ref) -> bool:
        return not self.skipped.isdisjoint(skips_of(ref))
