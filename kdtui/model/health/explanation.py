"""Gathers the faults of some trees into stories, one for each root. `w`, `kdtui why` and a failed wait tell them."""

from collections.abc import Hashable, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.health.lookup import Unknown
from kdtui.model.health.next_steps import joined_rollbacks
from kdtui.model.health.parts import with_logs
from kdtui.model.kubernetes.kinds import SERVICE
from kdtui.model.kubernetes.objects import ClusterEvent, Ref
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import Code, Diagnosis, Health, Step


class Story(Struct, frozen=True):
    """One root cause, with all that it breaks."""

    context: str
    affected: Sequence[TreeNode]  # Each has a diagnosis. The first is nearest to the root, and is told in full.
    warnings: Sequence[ClusterEvent] = ()
    container: str = ""  # Whose last lines these are.
    last_lines: Sequence[str] = ()
    now: datetime | None = None

    @property
    def told(self) -> TreeNode:
        return self.affected[0]

    @property
    def diagnosis(self) -> Diagnosis:
        assert self.told.verdict.diagnosis
        return self.told.verdict.diagnosis

    @property
    def steps(self) -> list[Step]:
        """The way back of each workload that has one, and then any other step of the object that is told."""
        diagnoses = (node.verdict.diagnosis for node in self.affected)
        rollbacks = joined_rollbacks(diagnosis.step for diagnosis in diagnoses if diagnosis and diagnosis.step)
        own, change = self.diagnosis.step, self.diagnosis.change
        if own and not own.rolls_back:
            return [*rollbacks, own]
        # A rollback of the template is quick, but leaves the bad version in the deployer's own record.
        if own and change and change.deployer and (lasting := change.deployer.way_back):
            return [*rollbacks, replace(lasting, advice=f"Or {lasting.advice[0].lower()}{lasting.advice[1:]}")]
        return rollbacks

    @property
    def is_of_logs(self) -> bool:
        return self.diagnosis.code in (Code.WORSE, Code.LOGS_ERRORS)

    @property
    def is_failure(self) -> bool:
        return any(node.verdict.health is Health.FAILING for node in self.affected)


class Explanation(Struct, frozen=True):
    """All that there is to tell of some trees."""

    stories: Sequence[Story]
    noted: Sequence[TreeNode]  # The objects that are in no story, and are at rest, are not judged or have a hint.
    unknowns: Sequence[Unknown]
    judged: int  # How many objects were looked at.
    erring: Sequence[TreeNode] = ()  # The workloads that log errors, and are in no story for that.
    now: datetime | None = None

    @property
    def exit_code(self) -> int:
        """1 for a failure, and 3 if there may be one that could not be seen. A role's limits are no such doubt."""
        if any(story.is_failure for story in self.stories):
            return 1
        is_unchecked = any(story.diagnosis.code is Code.UNCHECKED for story in self.stories)
        is_incomplete = any(each.may_hide_a_fault and each.obstacle.may_pass for each in self.unknowns)
        return 3 if is_unchecked or is_incomplete else 0


def stories_of(context: str, roots: Sequence[TreeNode]) -> list[Story]:
    """The gravest first: failures, and of those the ones that have brought pods down, and then the widest."""
    unwell = {top.ref: top for root in roots for top in root.tops if top.verdict.diagnosis}
    # That a rollout goes on is no story beside the one that its revision is worse.
    unwell = {ref: top for ref, top in unwell.items() if top.verdict.lasts or not top.verdict.is_worse}
    for root in roots:
        for neighbour in root.related:
            if neighbour.is_broken and neighbour.verdict.diagnosis:
                unwell.setdefault(neighbour.ref, neighbour)
    by_root: dict[Hashable, list[TreeNode]] = {}
    in_logs = (node for node in _with_errors(roots) if node.verdict.is_worse or _has_a_root(node))
    for node in (*unwell.values(), *map(_as_its_logs_show_it, in_logs)):
        by_root.setdefault((root_of(node), node.verdict.code is Code.WORSE), []).append(node)
    stories = [Story(context, sorted(affected, key=_distance)) for affected in by_root.values()]
    return sorted(stories, key=_gravity, reverse=True)


def erring_in(roots: Sequence[TreeNode]) -> list[TreeNode]:
    """The latest to have logged an error is first."""

    def last_error(node: TreeNode) -> datetime:
        assert node.verdict.errors
        return max(error.last_seen for error in node.verdict.errors.harmful)

    erring = (node for node in _with_errors(roots) if not (node.verdict.is_worse or _has_a_root(node)))
    return sorted(erring, key=last_error, reverse=True)


def _with_errors(roots: Sequence[TreeNode]) -> list[TreeNode]:
    return [node for node in with_logs(roots) if node.verdict.in_logs and not node.is_broken]


def _has_a_root(node: TreeNode) -> bool:
    return node.verdict.in_logs is not None and node.verdict.in_logs.because is not None


def _as_its_logs_show_it(node: TreeNode) -> TreeNode:
    return replace(node, verdict=replace(node.verdict, diagnosis=node.verdict.in_logs))


def noted_in(roots: Sequence[TreeNode]) -> list[TreeNode]:
    noted: dict[Ref, TreeNode] = {}
    for root in roots:
        untold = (top for top in root.tops if top.is_an_echo or not (top.verdict.diagnosis or top.verdict.is_worse))
        tops = (top for top in untold if top.verdict.has_a_note)
        neighbours = (each for each in root.related if each.has_something_to_say and not each.is_broken)
        for node in (*tops, *neighbours):
            noted.setdefault(node.ref, node)
    return list(noted.values())


def with_change_of(root: TreeNode, node: TreeNode) -> TreeNode:
    """What changed in a workload, and the way back, are also the story of a pod of it that fails in the same way."""
    own, of_root = node.verdict.diagnosis, root.verdict.diagnosis
    if not (own and of_root and of_root.change and own.code is of_root.code):
        return node
    diagnosis = replace(own, change=of_root.change, step=of_root.step)
    return replace(node, verdict=replace(node.verdict, diagnosis=diagnosis))


def root_of(node: TreeNode) -> Hashable:
    """Workloads that fail just after one object has changed have one story too, though that is only a hint."""
    assert node.verdict.diagnosis
    root = node.verdict.diagnosis.root
    suspects = (hint.suspect for hint in node.verdict.hints if hint.suspect)
    ref = None if node.verdict.code is Code.WORSE else next(suspects, None)  # Its callers name the workload itself.
    if not ref and root.shared_by:
        return root.shared_by
    return (ref or root.subject).identity


def _distance(node: TreeNode) -> tuple[bool, bool, bool, int]:
    """Failures go first. A workload goes before its neighbours, since its own chain tells of those too."""
    assert node.verdict.diagnosis
    only_repeats = node.ref.is_a(SERVICE) and not node.own_diagnosis
    only_logs = node.verdict.code is Code.LOGS_ERRORS
    return not node.is_broken, only_logs, node.relation is not None or only_repeats, len(node.verdict.diagnosis.chain)


def _gravity(story: Story) -> tuple[bool, bool, bool, int]:
    culprit = story.told.culprit
    return story.is_failure, story.diagnosis.code is Code.WORSE, bool(culprit and culprit.pod), len(story.affected)
