"""Revisions in the words that the dashboard and the commands share."""

from datetime import datetime

from kdtui.model.kubernetes import kinds
from kdtui.model.rollouts.differences import short_image
from kdtui.model.rollouts.history import REVISED, History, Revision
from kdtui.model.time import brief
from kdtui.model.tree import TreeNode

_STATES = {True: "worked", False: "failed", None: ""}


def revision_cells(history: History, revision: Revision, now: datetime) -> list[str]:
    """Its number, state, age, images, change-cause and changes."""
    state_if_current = "current, failing" if history.is_failing else "current"
    first_number = revision.numbers[0]
    # A template that is used again keeps its first age.
    whose_age = f" (as {first_number})" if first_number != revision.number else ""
    return [
        str(revision.number),
        state_if_current if revision is history.current else _STATES[revision.has_worked],
        brief(now - revision.created) + whose_age,
        ", ".join(map(short_image, revision.images)),
        revision.change_cause,
        history.words_of(revision),
    ]


def revision_and_image(workload: TreeNode) -> str:
    """As in `revision 8 · pay:1.4.1`. A StatefulSet's own status has only its revision's hash."""
    template = workload.entry.resource.template
    if not (template and template.images and workload.ref.is_a(*REVISED)):
        return ""
    metadata = workload.entry.metadata
    revision = metadata.annotations.revision or metadata.annotations.template_generation
    if workload.ref.is_a(kinds.STATEFUL_SET):
        revision = str(workload.entry.resource.get("status.updateRevision", "")).rpartition("-")[2][:5]
    return " · ".join(filter(None, [revision and f"revision {revision}", short_image(template.main_image)]))
