"""What a wait knows at one look, and what it makes of an object."""

from collections.abc import Mapping, Sequence, Set
from datetime import datetime
from enum import IntEnum, auto

from msgspec import Struct

from kdtui.model.health.wording import place
from kdtui.model.kubernetes.objects import Identity, Ref
from kdtui.model.operations.applied import Applied
from kdtui.model.operations.comparison import Comparison
from kdtui.model.rollouts.settings import Edit
from kdtui.model.spec import Declared
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.model.verdict import Code

Skip = tuple[str, str, str]
"""A group, a kind in lower case, and a name. A group of * is any."""
Runs = Set[tuple[str, str, int]]
"""By their pod's UID, their container's name, and their number."""


class Outlook(IntEnum):
    """From best to worst."""

    MET = auto()
    DEAD_END = auto()  # It ends the wait once all else is ready, or else once it has lasted.
    OPEN = auto()
    STUCK = auto()  # It may heal, so it has to last before the wait gives up.
    LOST = auto()


class Finding(Struct, frozen=True):
    outlook: Outlook
    message: str
    blocker: TreeNode | None = None
    key: tuple[str, ...] = ()  # Findings with one key count as one that lasts, whatever their words.
    patience: float = 0  # For how many seconds a STUCK one or a DEAD_END is borne.
    last_lines: tuple[str, ...] = ()  # For a blocker that is gone.
    notices: tuple[str, ...] = ()  # What the user should know, even of a wait that ends well.
    is_untested: bool = False  # It is MET, but has a test to come.
    is_unapplied: bool = False  # The object or its configuration is not yet as the manifests say.
    is_unchecked: bool = False  # It could not be compared with its manifest.

    @property
    def exit_code(self) -> int:
        """Of a wait that it ends."""
        return 3 if self.is_unchecked or (self.blocker and self.blocker.verdict.code is Code.UNCHECKED) else 1


class JobOutcome(Struct, frozen=True):
    uid: str
    failure: str  # Empty if it succeeded.
    last_lines: tuple[str, ...] = ()


class Start(Struct, frozen=True):
    """A root that others may need: a workload behind a Service, or a Job."""

    ref: Ref
    up_at: datetime | None  # None while it is on its way.


class WaitFacts(Struct, frozen=True, kw_only=True):
    now: datetime
    began: datetime
    changed: datetime | None  # When this run's apply ended, if that changed anything.
    deployed: datetime  # When the spec's newest revision was made.
    deadline: datetime
    crashes: int | None  # If set, a container that has crashed so many times is in a loop, whatever it waits for.
    excused: Mapping[tuple[str, str], int]  # By pod UID and container: how many of its runs say nothing of this deploy.
    ended_after_ready: Runs  # Those that the wait has seen ready, and then end.
    awaits_probes: bool
    is_soaking: bool
    patience: float | None  # If set, it takes the place of each fault's own.
    must_be_applied: bool  # The objects must be as their manifests say.
    comparisons: Mapping[Identity, Comparison]
    edits: Mapping[Identity, Edit]  # Those of this run's apply.
    keys: Mapping[Identity, frozenset[str]]  # Of the ConfigMaps and Secrets that were applied or compared.
    declared: Declared
    is_named: bool  # The spec's roots were asked for, and are not just the owners of what it matched.
    has_targets: bool  # They were asked for one by one, and not by way of manifests or a release.
    yet_to_come: Ref | None  # A root that may yet bring what others lack: an absent one, or an operator's at work.
    starts: Sequence[Start]  # Empty unless a root seems to lack one.
    pins: Mapping[Identity, Applied]  # What this run has applied, and has not yet seen ready.
    seen: Set[str]  # The UIDs of those of them that a watch has shown.
    job_outcomes: Mapping[Identity, JobOutcome]
    skipped: Set[Skip]
    roots: Set[str]  # The UIDs of the spec's roots.

    def skips(self, ref: Ref) -> bool:
        return not self.skipped.isdisjoint(skips_of(ref))


def skips_of(ref: Ref) -> list[Skip]:
    """The two ways to write a `--skip` that leaves the object out: with its group, and with any."""
    return [(group, ref.kind.lower(), ref.name) for group in (ref.group, "*")]


def worst_finding(findings: list[Finding]) -> Finding:
    """Among equals, one that is known to have failed outranks one that could not be checked."""
    return max(findings, key=lambda finding: (finding.outlook, finding.exit_code == 1))


def given_roots(status: SpecStatus, facts: WaitFacts) -> list[TreeNode]:
    """A deleted object stays in the tree while its pods do, but one that has been made again takes its place."""
    existing = {root.ref.identity for root in status.roots if not root.entry.deleted}
    roots = (root for root in status.roots if not (root.entry.deleted and root.ref.identity in existing))
    return [root for root in roots if not facts.skips(root.ref)]


def given_pods(status: SpecStatus, facts: WaitFacts) -> list[TreeNode]:
    return [listed.node for listed in status.pods if not any(map(facts.skips, (listed.node.ref, *listed.path)))]


def nothing_matches(status: SpecStatus) -> Finding:
    return Finding(Outlook.OPEN, f"nothing matches: there is no such pod in {place(status.namespace)}")
