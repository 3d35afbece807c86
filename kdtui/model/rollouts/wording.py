"""Revisions in the words that the dashboard and the commands share."""

from datetime import datetime

from kdtui.model.rollouts.differences import short_image
from kdtui.model.rollouts.history import History, Revision
from kdtui.model.rollouts.revisions import REVISED, Progress, number_of
from kdtui.model.time import brief
from kdtui.model.tree import Entry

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


def revision_label(entry: Entry) -> str:
    number = number_of(entry)
    return f"revision {number}" if number else ""


def revision_and_image(workload: Entry) -> str:
    """As in `revision 8 · pay:1.4.1`."""
    template = workload.resource.template
    if not (template and template.images and workload.ref.is_a(*REVISED)):
        return ""
    return " · ".join(filter(None, [revision_label(workload), short_image(template.main_image)]))


def progress_words(progress: Progress, *, names_the_revision: bool = True) -> str:
    state = "rolled out" if progress.is_over else f"rolling out, {progress.updated} of {progress.wanted} updated"
    return f"revision {progress.number} {state}" if progress.number and names_the_revision else state
