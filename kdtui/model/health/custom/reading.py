"""What a custom resource says of itself. Deletion, children and the passing of time are for the caller to weigh."""

from msgspec import Struct

from kdtui.model.health.custom import rules
from kdtui.model.health.custom.words import Meaning
from kdtui.model.kubernetes.objects import Ref, Resource
from kdtui.model.text import printable
from kdtui.model.verdict import Health

__all__ = ["Reading", "read_status"]

_LONGEST_MESSAGE = 300


class Reading(Struct, frozen=True):
    health: Health  # UNKNOWN when there is no sign either way.
    message: str = ""  # Why it is FAILING or PROGRESSING, on one line, in the controller's words if it has any.
    note: str = ""  # "paused" or "suspended", if it is at rest on purpose. It is then HEALTHY or FAILING.
    is_blocked: bool = False  # It is at rest, with work left that will not be done until someone resumes it.
    is_retrying: bool = False  # It is FAILING, but the controller says that it is still trying.
    is_final: bool = False  # It is FAILING, and the controller has given up.


def read_status(ref: Ref, resource: Resource) -> Reading:
    """Accepts a spec and a status of any shape, and reads only a bounded part of them."""
    evidence = rules.examine(ref, resource)
    finding = rules.judge(evidence)
    rest = rules.find_rest(evidence)
    if finding.meaning in (Meaning.BAD, Meaning.FINAL):
        is_final = finding.meaning is Meaning.FINAL
        message = _one_line(finding.message)
        if rest:
            return Reading(Health.FAILING, message, rest.note, is_blocked=rest.is_work_left, is_final=is_final)
        is_retrying = not is_final and bool(evidence.signs_of(Meaning.BUSY))
        return Reading(Health.FAILING, message, is_retrying=is_retrying, is_final=is_final)
    if rest:
        return Reading(Health.HEALTHY, note=rest.note, is_blocked=rest.is_work_left)
    if finding.meaning is Meaning.BUSY:
        return Reading(Health.PROGRESSING, _one_line(finding.message))
    return Reading(Health.HEALTHY if finding.meaning is Meaning.GOOD else Health.UNKNOWN)


def _one_line(message: str) -> str:
    line = printable(" ".join(message.split())) or "no reason given"
    return line if len(line) <= _LONGEST_MESSAGE else line[: _LONGEST_MESSAGE - 1] + "…"
