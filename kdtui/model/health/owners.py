"""Judges every object that is no pod: first by what is known of it at all, then by its family's rules."""

from datetime import datetime

from msgspec.structs import replace

from kdtui.model.health.custom_resources import judge_custom_resource
from kdtui.model.health.facts import OwnerFacts, is_live, worst_child
from kdtui.model.health.jobs import judge_cron_job, judge_job
from kdtui.model.health.next_steps import with_next_step
from kdtui.model.health.other_kinds import judge_other_kind
from kdtui.model.health.owner_notes import with_note_of_a_pod
from kdtui.model.health.rules import at_rest, awaiting, failing, first_verdict, held_by_finalizers
from kdtui.model.health.services import judge_service
from kdtui.model.health.storage import judge_claim
from kdtui.model.health.workloads import judge_workload
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import NOT_FOUND, State, Status, kstatus
from kdtui.model.kubernetes.objects import Resource
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.spec import is_no_part_of_a_deploy
from kdtui.model.tree import Entry, Presence, TreeNode
from kdtui.model.verdict import HEALTHY, PROGRESSING, UNKNOWN, Diagnosis, Health, Verdict


def status_of(entry: Entry, now: datetime) -> Status:
    if entry.presence in (Presence.DELETED, Presence.MISSING):
        return NOT_FOUND
    if isinstance(entry.object, Resource | Pod):
        return kstatus(entry.ref, entry.object, now)
    if entry.object and entry.ref.is_a(kinds.SECRET):  # Its rules need no more than its metadata.
        return kstatus(entry.ref, Resource(entry.metadata), now)
    return Status(State.UNKNOWN, entry.note or ("Status is not watched" if entry.object else "Loading…"))


def judge_owner(facts: OwnerFacts) -> Verdict:
    verdict = first_verdict(_RULES, facts) or HEALTHY
    return with_note_of_a_pod(with_next_step(verdict), facts)


def changes_with_time(entry: Entry) -> bool:
    """Only these have rules that go by the clock."""
    return entry.metadata.deletion_timestamp is not None or entry.ref.is_a(kinds.JOB, kinds.CRON_JOB, kinds.CLAIM)


def _is_an_absent_hook(facts: OwnerFacts) -> Verdict | None:
    """`helm template` prints hooks that Helm makes only for another occasion, or has removed by now."""
    target = facts.declared
    if not (target and target.hooks and facts.status.state is State.NOT_FOUND and not facts.children):
        return None
    fate = "which a deploy does not make" if is_no_part_of_a_deploy(target) else "which is not there now"
    return at_rest(f"a {', '.join(target.hooks)} hook, {fate}")


def _has_no_status(facts: OwnerFacts) -> Verdict | None:
    """It is absent, unreadable, or known only by its metadata. Its children are all that can be shown."""
    is_absent = facts.status.state is State.NOT_FOUND
    if not is_absent and (facts.status.state is not State.UNKNOWN or isinstance(facts.entry.object, Resource)):
        return None
    present = [child for child in facts.children if not child.old]
    if facts.ref.is_a(kinds.JOB):
        present = _since_last_success(present)
    children = worst_child([child for child in present if is_live(child)] or present)
    if children.health is not Health.UNKNOWN:
        return children
    message = facts.entry.note or ("not found" if is_absent else "")
    diagnosis = Diagnosis("not-found" if is_absent else "unreadable", facts.ref, message)
    return Verdict(Health.UNKNOWN, diagnosis) if message else UNKNOWN


def _since_last_success(attempts: list[TreeNode]) -> list[TreeNode]:
    """A Job keeps the pods that failed, also once a later one has done their work."""
    successes = [each.entry.metadata.created for each in attempts if each.pod and each.pod.status.phase == "Succeeded"]
    if not successes:
        return attempts
    return [each for each in attempts if is_live(each) or each.entry.metadata.created >= max(successes)]


def _is_being_deleted(facts: OwnerFacts) -> Verdict | None:
    if facts.status.state is not State.TERMINATING:
        return None
    finalizers = facts.entry.metadata.finalizers
    since = facts.entry.metadata.deletion_timestamp or facts.now
    return held_by_finalizers(facts.ref, finalizers, since, facts.now) if finalizers else PROGRESSING


def _as_kstatus_says(facts: OwnerFacts) -> Verdict | None:
    """For the other built-in kinds. Most have no status, and are ready once they exist."""
    status = facts.status
    children = worst_child([child for child in facts.children if is_live(child)])
    diagnosis = Diagnosis("not-current", facts.ref, status.message)
    if status.state is State.FAILED:
        return failing(replace(diagnosis, is_final=True))
    if status.state is State.UNKNOWN:
        return Verdict(Health.UNKNOWN, diagnosis)
    if status.state is State.IN_PROGRESS and not children.diagnosis:
        return awaiting(diagnosis)
    return None if children.health is Health.UNKNOWN else children


_RULES = (
    _is_an_absent_hook,
    _has_no_status,
    _is_being_deleted,
    judge_workload,
    judge_job,
    judge_cron_job,
    judge_service,
    judge_claim,
    judge_other_kind,
    judge_custom_resource,
    _as_kstatus_says,
)
