"""The rules for custom resources: what their status says, and what their children add."""

from datetime import timedelta

from kdtui.model.health.custom.reading import Reading, read_status
from kdtui.model.health.facts import OwnerFacts, is_live, worst_child
from kdtui.model.health.rules import A_RETRY, NO_CURE, awaiting, failing
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import State
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import Diagnosis, Health, Verdict

FIRST_STATUS_GRACE = timedelta(seconds=10)
NOT_JUDGED = "not judged"

# The groups with a dot that Kubernetes serves itself. Others under k8s.io, such as Gateway's, come from CRDs.
_BUILT_IN_GROUPS = frozenset(
    f"{name}.k8s.io"
    for name in [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
    ]
)


def is_custom(ref: Ref) -> bool:
    return "." in ref.group and ref.group not in _BUILT_IN_GROUPS


def judge_custom_resource(facts: OwnerFacts) -> Verdict | None:
    if not is_custom(facts.ref):
        return None
    reading = read_status(facts.ref, facts.resource)
    children = worst_child([child for child in facts.children if _speaks(child, reading)])
    if reading.health is Health.FAILING:
        patience = A_RETRY if reading.is_retrying else NO_CURE
        message = reading.message or "its status says that it has failed"
        return failing(Diagnosis("resource-failed", facts.ref, message, patience=patience, is_final=reading.is_final))
    if reading.is_blocked:
        message = f"it is {reading.note or 'paused'}, and a change is waiting"
        diagnosis = Diagnosis("paused", facts.ref, message, is_final=True, is_lasting=True)
        return Verdict(Health.PROGRESSING, diagnosis, reading.note)
    if children.health is Health.FAILING:
        return children
    if reading.health is Health.PROGRESSING:
        return awaiting(Diagnosis("reconciling", facts.ref, reading.message or "its controller is at work"))
    if not isinstance(facts.resource.get("status.conditions", []), list | dict):
        return _unreadable(facts, "its conditions are no list")
    if reading.health is Health.UNKNOWN:
        return _without_a_sign(facts, children)
    return Verdict(Health.HEALTHY, note=reading.note) if children.health is not Health.PROGRESSING else children


def _speaks(child: TreeNode, parent: Reading) -> bool:
    """Operators keep their failed runs and earlier attempts, of which a parent that is well has taken account."""
    is_a_run = child.ref.is_a(kinds.JOB, kinds.CRON_JOB) or is_custom(child.ref)
    return is_live(child) and not (is_a_run and parent.health is Health.HEALTHY)


def _without_a_sign(facts: OwnerFacts, children: Verdict) -> Verdict:
    if facts.status.state is State.UNKNOWN:
        return _unreadable(facts, facts.status.message)
    why = "its status has no sign of health" if facts.resource.status else "it has no status"
    return Verdict(children.health, children.diagnosis, note=f"{NOT_JUDGED}: {why}")


def _unreadable(facts: OwnerFacts, why: str) -> Verdict:
    message = f"its status cannot be read: {why}"
    return Verdict(Health.UNKNOWN, Diagnosis("unreadable-status", facts.ref, message, patience=NO_CURE))
