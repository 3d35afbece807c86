"""Revisions in the words that the dashboard and the commands share."""

from collections.abc import Sequence
from datetime import datetime

from kdtui.model.kubernetes import kinds
from kdtui.model.rollouts.differences import short_image
from kdtui.model.rollouts.history import History, Revision
from kdtui.model.rollouts.releases import ReleaseRevision, made_during
from kdtui.model.rollouts.revisions import REVISED, Progress, number_of, present_template
from kdtui.model.time import brief
from kdtui.model.tree import TreeNode


def revision_cells(history: History, revision: Revision, now: datetime) -> list[str]:
    """Its number, state, age, images, change-cause and changes."""
    first_number = revision.numbers[0]
    # A template that is used again keeps its first age.
    whose_age = f" (as {first_number})" if first_number != revision.number else ""
    return [
        str(revision.number),
        _state_of(revision, history),
        brief(now - revision.created) + whose_age,
        ", ".join(map(short_image, revision.images)),
        revision.change_cause,
        history.words_of(revision),
    ]


def _state_of(revision: Revision, history: History) -> str:
    if revision is history.current:
        return "current, failing" if history.is_failing else "current"
    if revision.has_worked:
        return "stable" if revision is history.stable else "worked"
    if revision.has_worked is False:
        return "failed"
    return "rolled back" if revision.was_rolled_back else ""


def release_cells(revision: ReleaseRevision, histories: Sequence[History], now: datetime) -> list[str]:
    """Its number, status and age, and what changed in the workloads while it was the latest."""
    changes = [
        f"{history.ref.name}: {history.words_when_made(made) or 'created'}"
        for history, made in made_during(revision, histories)
    ]
    for history in histories:
        if history.current and history.returned_at and revision.covers(history.returned_at):
            changes.append(f"{history.ref.name}: {history.words_of(history.current)}")
    return [str(revision.number), revision.status, brief(now - revision.created), "; ".join(changes)]


def revision_label(node: TreeNode) -> str:
    """As in `revision 8 · pay:1.4.1` for a workload, and `revision 8 · canary` for a ReplicaSet."""
    if node.ref.is_a(kinds.HELM_RELEASE) and (record := node.entry.resource).status:
        return f"revision {record.get('status.revision')} · {record.get('status.status')}"
    number = number_of(node.entry)
    template = present_template(node.entry, node.children) if node.ref.is_a(*REVISED) else None
    image = short_image(template.main_image) if template else ""
    return " · ".join(filter(None, [f"revision {number}" if number else "", image, node.role]))


def progress_words(progress: Progress, *, names_the_revision: bool = True) -> str:
    state = "rolled out" if progress.is_over else f"rolling out, {progress.updated} of {progress.wanted} updated"
    return f"revision {progress.number} {state}" if progress.number and names_the_revision else state
