"""The rules for Jobs and CronJobs."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from kdtui.model.health.commands import kubectl
from kdtui.model.health.facts import OwnerFacts, is_live, worst_child
from kdtui.model.health.rules import at_rest, awaiting, failing, first_verdict, latest, says, silent_until, sooner
from kdtui.model.health.workloads import cannot_create_pods
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import conditions_of
from kdtui.model.kubernetes.objects import Condition, Resource
from kdtui.model.kubernetes.schedule import possible_next_runs
from kdtui.model.time import LONG_AGO, NEVER, parse_time
from kdtui.model.verdict import HEALTHY, PROGRESSING, Diagnosis, Health, Verdict

SUSPENDED = "suspended"
_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_A_LONG_RUN = timedelta(minutes=1)
_A_LATE_START = timedelta(minutes=5)
_WHY_NO_RUN = ("FailedCreate", "MissSchedule", "TooManyMissedTimes", "UnknownTimeZone", "UnparseableSchedule")


def ending_of(job: Resource) -> Condition | None:
    """Its `Complete` or `Failed` condition."""
    true = (condition for condition in conditions_of(job) if condition.status == "True")
    return next((condition for condition in true if condition.type in ("Complete", "Failed")), None)


def judge_job(facts: OwnerFacts) -> Verdict | None:
    if not facts.ref.is_a(kinds.JOB):
        return None
    rules = (_has_ended, _is_suspended, _cannot_create, _attempt_in_trouble, _runs_long)
    return first_verdict(rules, facts) or PROGRESSING


def judge_cron_job(facts: OwnerFacts) -> Verdict | None:
    """Its latest run speaks for it, unless it has been edited since. To be running a Job is its ordinary state."""
    if not facts.ref.is_a(kinds.CRON_JOB):
        return None
    run = worst_child([child for child in facts.children if not child.old])
    verdict = run if run.diagnosis and run.diagnosis.code != "running" else HEALTHY
    last = facts.children[0] if facts.children else None
    if facts.resource.get("spec.suspend"):
        return replace(verdict, note=SUSPENDED)
    overdue_at = _overdue_at(facts)
    if why := _why_it_does_not_run(facts, is_overdue=overdue_at is None):
        return replace(verdict, note=why)
    if last and last.old and last.verdict.health is Health.FAILING:
        verdict = at_rest("its last run failed, but it has been changed since")
    return verdict if overdue_at == NEVER else replace(verdict, expires=sooner(verdict.expires, overdue_at))


def _why_it_does_not_run(facts: OwnerFacts, *, is_overdue: bool) -> str:
    """Its controller says why only in events, which Kubernetes keeps for an hour. A later run outdates them."""
    word = latest(facts.events, "JobAlreadyActive", *_WHY_NO_RUN)
    reason = word.reason if word and word.time > _last_run(facts) else ""
    if word and reason in _WHY_NO_RUN:
        return f"it has missed a run: {word.message}"
    is_blocked = facts.resource.get("status.active") and facts.resource.get("spec.concurrencyPolicy") == "Forbid"
    if is_blocked and (reason or is_overdue):
        return "it skips its runs while an earlier one is active (concurrencyPolicy: Forbid)"
    return "it has missed a run: its schedule called for one, and none has begun" if is_overdue else ""


def _last_run(facts: OwnerFacts) -> datetime:
    scheduled = parse_time(facts.resource.get("status.lastScheduleTime")) or LONG_AGO
    return max([scheduled, *(child.entry.metadata.created for child in facts.children)])


def _overdue_at(facts: OwnerFacts) -> datetime | None:
    """The next time at which a run may be overdue. None once one is, in whichever zone it runs."""
    since = max(_last_run(facts), facts.entry.metadata.created)
    if since == LONG_AGO:  # It is only a manifest.
        return NEVER
    limits = (min(due + _A_LATE_START, NEVER) for due in possible_next_runs(facts.resource, since))
    return next((limit for limit in limits if facts.now < limit), None)


def _runs_long(facts: OwnerFacts) -> Verdict | None:
    job = facts.resource
    started = parse_time(job.get("status.startTime"))
    if not (started and job.count("status.active")):
        return None
    message = f"it is still running: {job.count('status.succeeded')}/{job.count('spec.completions', 1)} done"
    step = f"See how far it is: {kubectl('logs', facts.ref, '--tail=20')}"
    return silent_until(started + _A_LONG_RUN, facts.now, Diagnosis("running", facts.ref, message, next=step))


def _has_ended(facts: OwnerFacts) -> Verdict | None:
    ending = ending_of(facts.resource)
    if not ending:
        return None
    if ending.type == "Complete":
        return HEALTHY
    if attempt := _of_attempts(facts).diagnosis:
        return failing(replace(attempt, message=f"{attempt.message} ({ending.reason or 'Failed'})", is_final=True))
    return failing(Diagnosis("job-failed", facts.ref, says(ending) or facts.status.message, is_final=True))


def _is_suspended(facts: OwnerFacts) -> Verdict | None:
    if not facts.resource.get("spec.suspend"):
        return None
    if queue := facts.entry.metadata.labels.get(_QUEUE_LABEL):  # Kueue suspends a Job until its turn comes.
        return awaiting(Diagnosis("queued", facts.ref, f"waits for its turn in queue {queue}", is_lasting=True))
    return at_rest(SUSPENDED)


def _cannot_create(facts: OwnerFacts) -> Verdict | None:
    return None if any(map(is_live, facts.children)) else cannot_create_pods(facts)


def _attempt_in_trouble(facts: OwnerFacts) -> Verdict | None:
    """An attempt that failed is not the Job's failure yet, but it is why the Job goes on."""
    live = worst_child([child for child in facts.children if is_live(child)])
    if live.diagnosis:
        return live
    failed = _of_attempts(facts).diagnosis
    return awaiting(replace(failed, patience=None)) if failed else None


def _of_attempts(facts: OwnerFacts) -> Verdict:
    """The latest attempt is the one that tells most."""
    return worst_child(sorted(facts.children, key=lambda child: child.entry.metadata.created, reverse=True))
