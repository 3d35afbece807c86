"""Gives an object its verdict. Each kind has one judge, whoever asks and wherever the object stands in a tree."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from kdtui.model.health import jobs, releases, scaling, storage, traffic, workloads
from kdtui.model.health.changes import with_what_changed
from kdtui.model.health.custom.judge import is_custom, judge_custom_resource, judge_rollout
from kdtui.model.health.erring import with_its_errors
from kdtui.model.health.facts import SLOW, Facts, PodFacts, worst_child
from kdtui.model.health.hints import hints_about
from kdtui.model.health.lookup import Lookup
from kdtui.model.health.next_steps import with_next_step
from kdtui.model.health.roots import pod_verdict
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.columns import columns
from kdtui.model.kubernetes.kstatus import NOT_FOUND, State, Status, kstatus
from kdtui.model.kubernetes.objects import Ref, Resource
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.rollouts.revisions import ranked
from kdtui.model.spec import Target, is_no_part_of_a_deploy
from kdtui.model.tree import Entry, Presence, TreeNode
from kdtui.model.verdict import HEALTHY, PROGRESSING, UNKNOWN, Code, Diagnosis, Health, Hint, Rest, Verdict


def judge(entry: Entry, lookup: Lookup, children: Sequence[TreeNode] = (), declared: Target | None = None) -> TreeNode:
    """`declared` is what a manifest says of the object."""
    if isinstance(entry.object, Pod):
        pod_facts = PodFacts.of(entry, entry.object, lookup)
        return TreeNode(entry, pod_facts.status, _judge_pod(pod_facts), columns=columns(entry.object))
    status = status_of(entry, lookup.now)
    marked = ranked(entry, children)
    facts = Facts(entry, status, lookup, lookup.events(entry.ref), marked)
    verdict = _of_an_absent_hook(facts, declared) or jobs.judge_by_last_event(facts)
    verdict = verdict or _without_a_status(facts) or _of_a_deletion(facts)
    verdict = with_next_step(verdict or with_what_changed(_judge_for(facts)(facts), facts), facts)
    return TreeNode(entry, status, with_its_errors(_with_hints_about_a_pod(verdict, facts), facts), marked)


def status_of(entry: Entry, now: datetime) -> Status:
    if entry.presence in (Presence.DELETED, Presence.MISSING):
        return NOT_FOUND
    if entry.object and entry.ref.is_a(kinds.HELM_RELEASE):
        return releases.status_of(entry.resource)
    if isinstance(entry.object, Resource | Pod):
        return kstatus(entry.ref, entry.object, now)
    if entry.object and entry.ref.is_a(*kinds.CONFIGURATION):  # Their rules need only the metadata.
        return kstatus(entry.ref, Resource(entry.metadata), now)
    return Status(State.UNKNOWN, entry.note or ("its status cannot be watched" if entry.object else "Loading…"))


def _judge_pod(facts: PodFacts) -> Verdict:
    verdict = with_next_step(pod_verdict(facts), facts)
    hints = hints_about(verdict, facts)
    return with_its_errors(replace(verdict, hints=hints) if hints else verdict, facts)


def _judge_for(facts: Facts) -> Callable[[Facts], Verdict]:
    otherwise = judge_custom_resource if is_custom(facts.ref) else _as_kstatus_says
    return _JUDGES.get((facts.ref.group, facts.ref.kind), otherwise)


def _of_an_absent_hook(facts: Facts, declared: Target | None) -> Verdict | None:
    """`helm template` prints hooks that Helm makes only for another occasion, or has removed by now."""
    if not (declared and declared.hooks and facts.status.state is State.NOT_FOUND and not facts.children):
        return None
    rest = Rest.HOOK_OF_ANOTHER_OCCASION if is_no_part_of_a_deploy(declared) else Rest.HOOK_THAT_IS_GONE
    return Verdict(Health.HEALTHY, rest=rest, rest_subject=", ".join(declared.hooks))


def _without_a_status(facts: Facts) -> Verdict | None:
    """For an object that is absent, unreadable, or known only by its metadata. Only its children can be judged."""
    is_absent = facts.status.state is State.NOT_FOUND
    is_unseen = facts.status.state is State.UNKNOWN and not isinstance(facts.entry.object, Resource)
    if not (is_absent or is_unseen):
        return None
    present = [child for child in facts.children if not child.old]
    if facts.ref.is_a(kinds.JOB):
        present = jobs.since_last_success(present)
    children = worst_child([child for child in present if child.is_live] or present)
    if children.health is not Health.UNKNOWN:
        return children
    if is_absent:
        return Verdict(Health.UNKNOWN, Diagnosis(Code.NOT_FOUND, facts.ref, facts.entry.note or "not found"))
    if facts.entry.note:
        return Verdict(Health.UNKNOWN, Diagnosis(Code.UNREADABLE, facts.ref, facts.entry.note))
    return UNKNOWN


def _of_a_deletion(facts: Facts) -> Verdict | None:
    metadata = facts.entry.metadata
    if not metadata.deletion_timestamp:
        return None
    if not metadata.finalizers:
        return PROGRESSING
    symptom = f"deletion is held by finalizer {', '.join(metadata.finalizers)}"
    return facts.lasting_from(metadata.deletion_timestamp + SLOW, Code.FINALIZER, symptom)


def _as_kstatus_says(facts: Facts) -> Verdict:
    """For the other built-in kinds. Most have no status, and are ready once they exist."""
    status = facts.status
    children = worst_child(child for child in facts.children if child.is_live)
    if status.state is State.FAILED:
        return facts.failing(Code.NOT_CURRENT, status.message, is_final=True)
    if status.state is State.UNKNOWN:
        return Verdict(Health.UNKNOWN, Diagnosis(Code.NOT_CURRENT, facts.ref, status.message))
    if status.state is State.IN_PROGRESS and not children.diagnosis:
        return facts.awaiting(Code.NOT_CURRENT, status.message)
    return HEALTHY if children.health is Health.UNKNOWN else children


def _judge_api_service(facts: Facts) -> Verdict:
    """It is unavailable for as long as its server takes to start, so that is no fault of its own."""
    available = facts.condition("Available")
    if available.status == "True":
        return HEALTHY
    return facts.awaiting(Code.UNAVAILABLE, available.says or "it is not available yet", is_lasting=True)


def _with_hints_about_a_pod(verdict: Verdict, facts: Facts) -> Verdict:
    """Pods are not always in view, so their workload repeats the hints of one. The pod at fault goes first."""
    is_spoken_for = facts.ref.is_a(kinds.REPLICA_SET) and bool(facts.entry.metadata.owner_references)
    if is_spoken_for or facts.ref.is_a(kinds.SERVICE) or facts.status.state is State.NOT_FOUND:
        return verdict
    at_fault = verdict.subject
    found = dict(_hints_below(facts.children, at_fault, is_old=False))
    for pod in (at_fault, *found):
        if pod in found:
            return replace(verdict, hints=(*verdict.hints, *(_carried_up(hint, pod) for hint in found[pod])))
    return verdict


def _hints_below(
    nodes: Sequence[TreeNode], at_fault: Ref | None, *, is_old: bool
) -> Iterator[tuple[Ref, tuple[Hint, ...]]]:
    for node in nodes:
        verdict = node.verdict
        if node.children:
            yield from _hints_below(node.children, at_fault, is_old=is_old or node.old)
        elif not (verdict.hints or verdict.diagnosis) or not node.pod:
            continue
        elif node.ref == at_fault:
            yield node.ref, verdict.hints
        elif node.entry.deleted:
            continue
        elif node.pod.deleting and verdict.diagnosis and verdict.lasts:
            # A pod that is leaving no longer counts for its owner's health, so its trouble is only a hint there.
            yield node.ref, (Hint(verdict.diagnosis.symptom),)
        elif verdict.hints and (node.pod.deleting or not (is_old or node.old or node.pod.finished)):
            yield node.ref, verdict.hints


def _carried_up(hint: Hint, pod: Ref) -> Hint:
    """A hint that suspects another object holds for the whole workload."""
    return hint if hint.suspect else replace(hint, pod=pod)


_JUDGES: dict[tuple[str, str], Callable[[Facts], Verdict]] = {
    (kind.group, kind.name): judge_of_kind
    for kind, judge_of_kind in {
        kinds.DEPLOYMENT: workloads.judge_workload,
        kinds.REPLICA_SET: workloads.judge_workload,
        kinds.STATEFUL_SET: workloads.judge_workload,
        kinds.DAEMON_SET: workloads.judge_workload,
        kinds.ROLLOUT: judge_rollout,
        kinds.REPLICATION_CONTROLLER: workloads.judge_replication_controller,
        kinds.JOB: jobs.judge_job,
        kinds.CRON_JOB: jobs.judge_cron_job,
        kinds.SERVICE: traffic.judge_service,
        kinds.INGRESS: traffic.judge_ingress,
        kinds.HTTP_ROUTE: traffic.judge_route,
        kinds.GRPC_ROUTE: traffic.judge_route,
        kinds.CLAIM: storage.judge_claim,
        kinds.AUTOSCALER: scaling.judge_autoscaler,
        kinds.DISRUPTION_BUDGET: scaling.judge_budget,
        kinds.API_SERVICE: _judge_api_service,
        kinds.HELM_RELEASE: releases.judge_release,
    }.items()
}
