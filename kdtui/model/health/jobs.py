"""Judges Jobs and CronJobs."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from kdtui.model.health.edges import JOB_HAS_FAILED, Key
from kdtui.model.health.facts import Facts, kubectl, well_but, worst_child
from kdtui.model.health.workloads import cannot_create_pods
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import conditions_of
from kdtui.model.kubernetes.objects import Condition, Resource, ref_to
from kdtui.model.kubernetes.schedule import possible_next_runs
from kdtui.model.time import LONG_AGO, NEVER, parse_time
from kdtui.model.tree import Presence, TreeNode
from kdtui.model.verdict import HEALTHY, PROGRESSING, Code, Diagnosis, Health, Hint, Rest, Step, Verdict

_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_A_LONG_RUN = timedelta(minutes=1)
_A_LATE_START = timedelta(minutes=5)
_WHY_NO_RUN = ("FailedCreate", "MissSchedule", "TooManyMissedTimes", "UnknownTimeZone", "UnparseableSchedule")


def ending_of(job: Resource) -> Condition | None:
    """Its `Complete` or `Failed` condition."""
    endings = (condition for condition in conditions_of(job) if condition.type in ("Complete", "Failed"))
    return next((ending for ending in endings if ending.status == "True"), None)


def since_last_success(attempts: Sequence[TreeNode]) -> list[TreeNode]:
    """A Job keeps the pods that failed, also once a later one has done their work."""
    successes = [each.entry.metadata.created for each in attempts if each.pod and each.pod.status.phase == "Succeeded"]
    last_success = max(successes, default=LONG_AGO)
    return [each for each in attempts if each.is_live or each.entry.metadata.created >= last_success]


def judge_job(facts: Facts) -> Verdict:
    job = facts.resource
    if ending := ending_of(job):
        return _of_an_ended_job(facts, ending)
    if job.get("spec.suspend"):
        if queue := facts.entry.metadata.labels.get(_QUEUE_LABEL):  # Kueue suspends a Job until its turn comes.
            return facts.awaiting(Code.QUEUED, f"waits for its turn in queue {queue}", is_lasting=True)
        return Verdict(Health.HEALTHY, rest=Rest.SUSPENDED)
    live = [child for child in facts.children if child.is_live]
    if not live and (refusal := cannot_create_pods(facts)):
        return refusal
    if (running := worst_child(live)).diagnosis:
        return running
    if failed := _fault_of_an_attempt(facts):  # That is not the Job's failure yet, but it is why the Job goes on.
        return Verdict(Health.PROGRESSING, replace(failed, patience=None))
    started = parse_time(job.get("status.startTime"))
    if not (started and job.count("status.active")):
        return PROGRESSING
    symptom = f"it is still running: {job.count('status.succeeded')}/{job.count('spec.completions', 1)} done"
    step = Step("Check on its progress", kubectl("logs", facts.ref, "--tail=20"))
    return facts.silent_until(started + _A_LONG_RUN, Code.RUNNING, symptom, step=step)


def judge_by_last_event(facts: Facts) -> Verdict | None:
    """For a Job that is not there. Its TTL or its deployer may have removed it, and its events outlive it."""
    ref = facts.ref
    if not ref.is_a(kinds.JOB) or facts.entry.presence is not Presence.MISSING or facts.children:
        return None
    last = facts.lookup.latest_on(Key(ref.kind, ref.namespace, ref.name))
    if last and last.reason == "Completed":
        return Verdict(Health.HEALTHY, rest=Rest.JOB_THAT_IS_GONE, as_of=last.time)
    if last and last.reason in JOB_HAS_FAILED:
        symptom = f"it has been removed, and its events say that it had failed: {last.reason}: {last.message}"
        step = Step(
            "Its logs are gone. Apply it again with no ttlSecondsAfterFinished, and watch it",
            kubectl("get", ref_to(kinds.JOB, ref.namespace), "--watch"),
        )
        return replace(facts.failing(Code.JOB_FAILED, symptom, step=step, is_final=True), as_of=last.time)
    return None


def _of_an_ended_job(facts: Facts, ending: Condition) -> Verdict:
    if ending.type == "Complete":
        return HEALTHY
    verdict = facts.failing(Code.JOB_FAILED, ending.says or facts.status.message, is_final=True)
    if attempt := _fault_of_an_attempt(facts):
        symptom = f"{attempt.symptom} ({ending.reason or 'Failed'})"
        verdict = Verdict(Health.FAILING, replace(attempt, symptom=symptom, is_final=True))
    if hook := facts.entry.metadata.annotations.hook:
        left = Hint(f"it is a {hook} hook, which stays after it fails; delete it if the release has moved on")
        return replace(verdict, hints=(left,))
    return verdict


def _fault_of_an_attempt(facts: Facts) -> Diagnosis | None:
    """The latest attempt is the one that tells most."""
    return worst_child(sorted(facts.children, key=lambda child: child.entry.metadata.created, reverse=True)).diagnosis


def judge_cron_job(facts: Facts) -> Verdict:
    """Its latest run speaks for it, unless it has been edited since. To be running a Job is its ordinary state."""
    run = worst_child(child for child in facts.children if not child.old)
    verdict = run if run.diagnosis and run.code is not Code.RUNNING else HEALTHY
    if facts.resource.get("spec.suspend"):
        return replace(verdict, rest=Rest.SUSPENDED)
    if why := _why_it_does_not_run(facts):
        return replace(verdict, hints=(Hint(why),))
    last = facts.children[0] if facts.children else None
    if last and last.old and last.verdict.health is Health.FAILING:
        return well_but("its last run failed, but it has been changed since")
    return verdict


def _why_it_does_not_run(facts: Facts) -> str:
    """Its controller says why only in events, which Kubernetes keeps for an hour. A later run outdates them."""
    last_run = _last_run(facts)
    word = facts.latest("JobAlreadyActive", *_WHY_NO_RUN)
    reason = word.reason if word and word.time > last_run else ""
    if word and reason in _WHY_NO_RUN:
        return f"it has missed a run: {word.message}"
    is_overdue = _is_overdue(facts, max(last_run, facts.entry.metadata.created))
    is_blocked = facts.resource.get("status.active") and facts.resource.get("spec.concurrencyPolicy") == "Forbid"
    if is_blocked and (reason or is_overdue):
        return "it skips its runs while an earlier one is active (concurrencyPolicy: Forbid)"
    return "it has missed a run: its schedule called for one, and none has begun" if is_overdue else ""


def _last_run(facts: Facts) -> datetime:
    scheduled = parse_time(facts.resource.get("status.lastScheduleTime")) or LONG_AGO
    return max([scheduled, *(child.entry.metadata.created for child in facts.children)])


def _is_overdue(facts: Facts, since: datetime) -> bool:
    """A run is late in every zone in which the CronJob may run."""
    if since == LONG_AGO:  # It is only a manifest.
        return False
    due_times = possible_next_runs(facts.resource, since)
    return all(due != NEVER and facts.lookup.has_passed(due + _A_LATE_START) for due in due_times)
