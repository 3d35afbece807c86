"""The shapes of `-o json`. Programs rely on them: fields may be added, never renamed or removed."""

from collections.abc import Sequence
from typing import Any

from kdtui.cli.output.events import headline_of_end
from kdtui.cli.output.summary import Ending
from kdtui.model import events
from kdtui.model.documents import diff_lines
from kdtui.model.events import Happening, Sort
from kdtui.model.health.explanation import Explanation, Story
from kdtui.model.health.wording import cause_of, images_of, note_of, ready_count, remark_of, step_words, why_uncompared
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.pod import Container, Restart
from kdtui.model.log_errors import Basis, LogErrors
from kdtui.model.logs.crashes import crash_words
from kdtui.model.operations.applied import Applied
from kdtui.model.rollouts.history import History
from kdtui.model.rollouts.releases import ReleaseRevision, made_during
from kdtui.model.rollouts.wording import progress_words
from kdtui.model.timeline.entries import TimelineEntry
from kdtui.model.timeline.wording import Gaps, message_of
from kdtui.model.tree import ListedPod, SpecStatus, TreeNode
from kdtui.model.verdict import Deployer, Verdict

_UNPRINTED = (events.JobEnded, events.Hinted, events.Acted, events.Counted, events.Worsened, events.Scaled)
_TYPES_IN_A_TIMELINE = {
    Sort.ACTION: "write",
    Sort.CONFIG: "config",
    Sort.WRITE: "write",
    Sort.REVISION: "revision",
    Sort.WARNING: "warning",
    Sort.CRASH: "crash",
    Sort.ERROR: "warning",
    Sort.WORSE: "warning",
}

Json = dict[str, Any]


def spec(status: SpecStatus) -> Json:
    return {
        "name": status.name,
        "context": status.context,
        "namespace": status.namespace,
        "state": status.state,
        "reason": status.problem and status.problem.reason,
        "message": status.problem and status.problem.message,
        "startedAt": status.started_at,
        **_verdict(status.verdict),
        "objects": [_object(root) for root in status.roots],
        "pods": [_pod(listed) for listed in status.pods],
    }


def ending(end: Ending, with_diff: bool) -> Json:
    return {
        "outcome": end.outcome,
        "exitCode": end.exit_code,
        "cancelled": end.is_cancelled,
        "errors": end.failures,
        "notices": end.notices,
        "applied": [_applied(applied, with_diff) for applied in end.applied],
        "rolledBack": [{**_name(each.ref), "ready": each.is_ready, "doubts": each.doubts} for each in end.rolled_back],
        "restored": [_name(ref) for ref in end.restored],
        "unconfirmedRollbacks": [_name(ref) for ref in end.unconfirmed_rollbacks],
        "specs": [spec(status) for status in end.statuses],
    }


def _applied(applied: Applied, with_diff: bool) -> Json:
    return {
        "kind": applied.ref.kind,
        "namespace": applied.ref.namespace or None,
        "name": applied.ref.name,
        "result": applied.outcome,
        "warnings": applied.warnings,
        "source": applied.origin,
        "error": applied.error or None,
        "unconfirmed": applied.is_unconfirmed,
        "notChecked": applied.unchecked or None,
        "diff": "\n".join(diff_lines(applied.before, applied.after)) if with_diff else None,
    }


def _verdict(verdict: Verdict) -> Json:
    return {
        "health": verdict.health,
        "cause": cause_of(verdict) or None,
        "diagnosis": _diagnosis(verdict),
        "note": note_of(verdict) or None,
        "worse": _diagnosis(Verdict(verdict.health, verdict.in_logs)) if verdict.is_worse else None,
    }


def _log_errors(errors: LogErrors | None) -> Json:
    if not errors or errors.basis is Basis.UNREAD:
        return {}
    entries = [
        {
            "message": error.message,
            "count": error.count,
            "before": error.before,
            "firstSeen": error.first_seen if errors.is_dated else None,
            "lastSeen": error.last_seen if errors.is_dated else None,
            "trend": error.trend,
            "example": error.example,
        }
        for error in errors.errors
    ]
    return {"logErrors": entries, "notCompared": why_uncompared(errors) or None}


def _diagnosis(verdict: Verdict) -> Json | None:
    diagnosis = verdict.diagnosis
    if not diagnosis:
        return None
    return {
        "code": diagnosis.code,
        "subject": _name(diagnosis.subject),
        "message": cause_of(verdict),
        "evidence": diagnosis.evidence,
        "chain": [{**_name(link.subject), "message": link.symptom} for link in diagnosis.chain],
        "change": diagnosis.change.words if diagnosis.change else None,
        "deployedBy": str(diagnosis.change.deployer) if diagnosis.change and diagnosis.change.deployer else None,
        "next": step_words(diagnosis.step) if diagnosis.step else None,
    }


def _name(ref: Ref) -> Json:
    return {"kind": ref.kind, "namespace": ref.namespace or None, "name": ref.name}


def _related(related: TreeNode) -> Json:
    verdict = related.verdict
    judged = {"health": verdict.health, "cause": cause_of(verdict) or None, "note": note_of(verdict) or None}
    return {**_name(related.ref), "relation": related.relation, **judged}


def history(known: History, deployer: Deployer | None) -> Json:
    return {"revisions": _revisions(known), "deployedBy": deployer and str(deployer)}


def release_history(name: str, revisions: Sequence[ReleaseRevision] | None, histories: Sequence[History]) -> Json:
    """`revisions` are None if Helm's record cannot be read."""
    recorded = [_release_revision(revision, histories) for revision in revisions] if revisions else None
    return {
        "revisions": _revisions(histories[0]) if len(histories) == 1 else None,
        "release": {"name": name, "revisions": recorded},
        "workloads": [{**_name(known.ref), "revisions": _revisions(known)} for known in histories],
    }


def _release_revision(revision: ReleaseRevision, histories: Sequence[History]) -> Json:
    return {
        "revision": revision.number,
        "status": revision.status,
        "created": revision.created,
        "changes": [
            {**_name(known.ref), "revision": made.numbers[0], "message": known.words_when_made(made) or None}
            for known, made in made_during(revision, histories)
        ],
    }


def _revisions(known: History) -> list[Json]:
    return [
        {
            "revision": revision.number,
            "current": revision is known.current,
            "stable": revision is known.stable,
            "created": revision.created,
            "images": revision.images,
            "changeCause": revision.change_cause or None,
            "worked": revision.has_worked,
            "avoided": revision.is_ruled_out,
            "message": known.words_of(revision) or None,
            "changes": [
                {"path": change.path, "before": change.before, "after": change.after}
                for change in known.changes_in(revision)
            ],
        }
        for revision in known.revisions
    ]


def timeline(entries: Sequence[TimelineEntry], gaps: Gaps, notices: Sequence[str]) -> Json:
    unknown = [{"what": unknown.what, "why": unknown.obstacle} for unknown in sorted(gaps.unknowns)]
    return {"timeline": timeline_entries(entries), "unknown": unknown, "notices": notices}


def timeline_entries(entries: Sequence[TimelineEntry]) -> list[Json]:
    return [
        {
            "time": entry.time,
            "type": _TYPES_IN_A_TIMELINE[entry.told.sort],
            **_name(entry.told.subject.ref),
            "message": message_of(entry),
            "dated": entry.first.is_dated,
            "count": entry.count,
            "lastTime": entry.last,
            "objects": entry.objects,
            "by": entry.told.writer or None,
            "inLogs": entry.told.sort in (Sort.ERROR, Sort.WORSE),
            "context": entry.told.subject.context,
        }
        for entry in entries
    ]


def explanation(told: Explanation, statuses: Sequence[SpecStatus]) -> Json:
    return {
        "stories": [_story(story) for story in told.stories],
        "notes": [
            *({**_name(node.ref), "note": remark_of(node)} for node in told.noted),
            *(
                {**_name(node.ref), "note": node.verdict.in_logs and node.verdict.in_logs.symptom}
                for node in told.erring
            ),
        ],
        "unknown": [{"what": unknown.what, "why": unknown.obstacle} for unknown in told.unknowns],
        "specs": [spec(status) for status in statuses],
    }


def _story(story: Story) -> Json:
    verdict = story.told.verdict
    return {
        "context": story.context,
        "health": verdict.health,
        "root": _name(story.diagnosis.root.subject),
        "affected": [_name(node.ref) for node in story.affected],
        "diagnosis": _diagnosis(verdict),
        "note": note_of(verdict) or None,
        "warnings": [{"reason": warning.reason, "message": warning.message} for warning in story.warnings],
        "lastLines": story.last_lines,
        "steps": [step_words(step) for step in story.steps],
    }


def _object(node: TreeNode) -> Json:
    return {
        "apiVersion": node.ref.api_version,
        "kind": node.ref.kind,
        "namespace": node.ref.namespace or None,
        "name": node.ref.name,
        "uid": node.ref.uid or None,
        "status": node.status.state,
        "message": node.status.message,
        **_verdict(node.verdict),
        **_log_errors(node.verdict.errors),
        "revision": node.entry.metadata.revision or None,
        "role": node.role,
        "images": images_of(node),
        "related": [_related(related) for related in node.related],
        "children": [_object(child) for child in node.children],
    }


def _pod(listed: ListedPod) -> Json:
    node = listed.node
    assert node.pod
    assert node.columns
    return {
        "namespace": node.ref.namespace,
        "name": node.ref.name,
        "uid": node.ref.uid,
        "status": node.columns.status,
        "ready": ready_count(node),
        "restarts": node.columns.restarts,
        "deleted": node.entry.deleted,
        "owners": [str(owner) for owner in listed.owners],
        "ancestorUID": listed.ancestor_uid,
        "containers": [_container(container) for container in node.pod.containers],
    }


def _container(container: Container) -> Json:
    status = container.status
    run = None if status.state.running else status.last_ended
    return {
        "name": container.name,
        "role": container.role,
        "state": status.state.name,
        "ready": status.ready,
        "restarts": status.restart_count,
        "exitCode": run.exit.exit_code if run and run.exit else None,
    }


def event(happened: events.Event) -> Json | None:
    match happened:
        case events.Synced():
            return {"time": happened.time, "type": "synced", "spec": None}
        case events.Connection():
            state = {
                "context": happened.context,
                "state": "stale" if happened.problem else "live",
                "message": happened.problem,
            }
            return {"time": happened.time, "type": "connection", "spec": None, **state}
        case events.Crashed(restart=None):  # Its `Terminated` has said so.
            return None
        case Happening(sort=Sort.ACTION | Sort.WORSE | Sort.HINT) | Happening(is_of_the_install=True):
            return None
        case events.ObjectEvent(subject=subject) if not isinstance(happened, _UNPRINTED):
            name, fields = _recorded(happened) if isinstance(happened, Happening) else _object_event(happened)
            where = {"namespace": subject.ref.namespace} if subject.ref.namespace else {}
            specs = {"spec": next(iter(subject.specs), None), "specs": subject.specs, "context": subject.context}
            return {"time": happened.time, "type": name, **specs, **where, **fields}
    return None


def _recorded(happening: Happening) -> tuple[str, Json]:
    """What a recording has from before its start, as the event that it once was."""
    ref = happening.subject.ref
    named = {"kind": ref.kind, "name": ref.name, "message": happening.detail, "dated": happening.is_dated}
    match happening.sort:
        case Sort.CRASH:
            has_restarted = happening.has_restarted or happening.count > 1
            return "restart" if has_restarted else "container-terminated", {
                "pod": ref.name,
                "container": happening.container,
                "count": happening.number,
                "increase": happening.count,
                "exitCode": happening.exit_code,
                "reason": happening.reason,
                "headline": happening.detail or None,
                "lastLines": happening.lines,
                "dated": happening.is_dated,
            }
        case Sort.WARNING:
            return "warning", {**named, "reason": happening.summary, "count": happening.count}
        case Sort.ERROR:
            return "log-error", {**named, "message": happening.detail or happening.summary, "count": happening.count}
        case Sort.REVISION:
            return "change", {**named, "revision": happening.number or None}
        case Sort.ROLLOUT:
            return "rollout", {**named, "message": happening.summary}
    return happening.sort.value, named


def _object_event(happened: events.ObjectEvent) -> tuple[str, Json]:
    ref = happened.subject.ref
    named = {"kind": ref.kind, "name": ref.name}
    match happened:
        case events.Crashed(restart=Restart() as restart):
            ended = restart.ended and restart.ended.exit
            return "restart", {
                "pod": ref.name,
                "container": restart.container,
                "count": restart.count,
                "increase": restart.increase,
                "exitCode": ended and ended.exit_code,
                "reason": ended and ended.reason,
                "headline": crash_words(happened.last_lines) or None,
                "lastLines": happened.last_lines,
            }
        case events.Terminated(termination=termination):
            code = termination.exit and termination.exit.exit_code
            return "container-terminated", {
                "pod": ref.name,
                "container": termination.container,
                "exitCode": code,
                "headline": headline_of_end(happened) or None,
                "lastLines": happened.last_lines,
            }
        case events.StatusChanged(status=status):
            kubectl = {"podStatus": happened.pod_status} if happened.pod_status else {}
            return "status", {**named, "status": status.state, "message": status.message, **kubectl}
        case events.Warned(warning=warning):
            return "warning", {**named, "reason": warning.reason, "message": warning.message, "count": warning.repeats}
        case events.Revised():
            return "change", {**named, "revision": happened.revision, "message": happened.difference.words}
        case events.Reconfigured():
            return "config", {**named, "message": happened.words}
        case events.RolledOn():
            return "rollout", {**named, "message": progress_words(happened.progress)}
    return "pod-added" if isinstance(happened, events.PodAdded) else "pod-removed", {"pod": ref.name}
