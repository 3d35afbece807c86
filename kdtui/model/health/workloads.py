"""The rules for Deployments, ReplicaSets, StatefulSets and DaemonSets."""

from msgspec.structs import replace

from kdtui.model.health.commands import kubectl
from kdtui.model.health.facts import OwnerFacts, is_live, pods_below, worst_child
from kdtui.model.health.rules import A_RETRY, NO_CURE, SLOW, awaiting, failing, first_verdict, latest, says
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import State
from kdtui.model.rollouts.revisions import is_observed, replica_counts
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import HEALTHY, PROGRESSING, Diagnosis, Health, Verdict

SCALED_TO_ZERO = "scaled to zero"
ON_DELETE = "updated only on delete"
PARTITIONED = "updated only from its partition up"

_PASSING_REFUSALS = ("failed calling webhook", "error looking up service account", "status unknown for quota")
_REPLICA_CONTROLLERS = (kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.STATEFUL_SET, kinds.DAEMON_SET)


def judge_workload(facts: OwnerFacts) -> Verdict | None:
    if not facts.ref.is_a(*_REPLICA_CONTROLLERS):
        return None
    verdict = first_verdict(_RULES, facts) or HEALTHY
    return replace(verdict, note=_why_at_rest(facts) or _who_waits_in_line(facts, verdict))


def cannot_create_pods(facts: OwnerFacts) -> Verdict | None:
    """For controllers that say so only in an event. It lapses once a pod has been made since."""
    warning = latest(facts.events, "FailedCreate")
    # Times have whole seconds, and the first retries come within one. A refusal that lasts is reported again.
    if not warning or any(child.pod and child.entry.metadata.created >= warning.time for child in facts.children):
        return None
    return refused(facts, warning.message)


def refused(facts: OwnerFacts, message: str) -> Verdict:
    may_pass = any(words in message for words in _PASSING_REFUSALS)
    return failing(Diagnosis("cannot-create", facts.ref, message, patience=A_RETRY if may_pass else NO_CURE))


def _why_at_rest(facts: OwnerFacts) -> str:
    _, wanted = replica_counts(facts.entry) or (0, 1)
    if facts.resource.get("spec.paused"):
        return "paused"
    if wanted == 0 and facts.ref.is_a(kinds.DAEMON_SET):
        return "no node is meant to run it" if facts.status.state is State.CURRENT else ""
    if wanted == 0:
        return "" if facts.ref.is_a(kinds.REPLICA_SET) else SCALED_TO_ZERO
    if any(child.old and _stays(facts, child) for child in facts.children):
        return ON_DELETE if _is_updated_on_delete(facts) else PARTITIONED
    return ""


def _who_waits_in_line(facts: OwnerFacts, verdict: Verdict) -> str:
    """A StatefulSet that works in order makes no further pod while one is not ready."""
    is_ordered = facts.ref.is_a(kinds.STATEFUL_SET) and facts.resource.get("spec.podManagementPolicy") != "Parallel"
    if not (is_ordered and verdict.lasts and verdict.diagnosis and verdict.diagnosis.subject.is_a(kinds.POD)):
        return ""
    unmade = facts.resource.count("spec.replicas", 1) - facts.resource.count("status.replicas")
    blocker = verdict.diagnosis.subject.name
    return f"its pods start in order, so {blocker} holds up {unmade} more" if unmade > 0 else ""


def _is_updated_on_delete(facts: OwnerFacts) -> bool:
    return bool(facts.resource.get("spec.updateStrategy.type") == "OnDelete")


def _stays(facts: OwnerFacts, child: TreeNode) -> bool:
    """An old pod that the controller is not to replace is still one that should work."""
    if not child.pod:
        return False
    ordinal = child.ref.name.rpartition("-")[2]
    first_updated = facts.resource.count("spec.ordinals.start")
    first_updated += facts.resource.count("spec.updateStrategy.rollingUpdate.partition")
    is_held_back = facts.ref.is_a(kinds.STATEFUL_SET) and ordinal.isdecimal() and int(ordinal) < first_updated
    return is_held_back or _is_updated_on_delete(facts)


def _of_children(facts: OwnerFacts) -> Verdict:
    """Live pods outrank finished ones. If the workload is Current, it has replaced those, so they say nothing."""
    present = [child for child in facts.children if not child.old or _stays(facts, child)]
    live = [child for child in present if is_live(child)]
    return worst_child(live if live or facts.status.state is State.CURRENT else present)


def _is_unobserved(facts: OwnerFacts) -> Verdict | None:
    """Its status, and so which of its children are current, is still that of an earlier spec."""
    return None if is_observed(facts.resource) else _on_its_way(facts)


def _is_paused_midway(facts: OwnerFacts) -> Verdict | None:
    workload = facts.resource
    has_change_waiting = workload.count("status.updatedReplicas") < workload.count("spec.replicas", 1)
    is_only_scaling = workload.count("status.updatedReplicas") == workload.count("status.replicas")
    if not (workload.get("spec.paused") and has_change_waiting):
        return None
    if is_only_scaling and any(not child.old for child in facts.children):
        return None
    # Nothing replaces a pod while it is paused, so an old revision's failure counts too.
    if fault := next((child.verdict for child in facts.children if child.verdict.health is Health.FAILING), None):
        return fault
    resume = kubectl("rollout resume", facts.ref)
    message = "it is paused, and a change is waiting"
    return awaiting(Diagnosis("paused", facts.ref, message, next=resume, is_final=True, is_lasting=True))


def _has_passed_its_deadline(facts: OwnerFacts) -> Verdict | None:
    if facts.status.state is not State.FAILED:
        return None
    if cause := _of_children(facts).diagnosis:
        return failing(replace(cause, message=f"{cause.message} ({facts.status.reason})", is_final=True))
    return failing(Diagnosis("deadline-exceeded", facts.ref, facts.status.message, is_final=True))


def _cannot_create(facts: OwnerFacts) -> Verdict | None:
    if facts.ref.is_a(kinds.STATEFUL_SET, kinds.DAEMON_SET):
        _, wanted = replica_counts(facts.entry) or (0, 0)
        return cannot_create_pods(facts) if sum(bool(child.pod) for child in facts.children) < wanted else None
    # A Deployment copies this condition from any of its ReplicaSets, old ones too. So those speak for themselves.
    has_replica_sets = any(child.entry.resource.status and not child.old for child in facts.children)
    condition = None if has_replica_sets else facts.true_condition("ReplicaFailure")
    return refused(facts, says(condition)) if condition else None


def _has_a_failing_child(facts: OwnerFacts) -> Verdict | None:
    verdict = _of_children(facts)
    return verdict if verdict.health is Health.FAILING else None


def _waits_on_an_old_pod(facts: OwnerFacts) -> Verdict | None:
    """A StatefulSet that works in order replaces no pod while one is not ready, even if the update would mend it."""
    if not facts.ref.is_a(kinds.STATEFUL_SET) or facts.resource.get("spec.podManagementPolicy") == "Parallel":
        return None
    for child in facts.children:
        pod, fault = child.pod, child.verdict.diagnosis
        if pod and fault and child.old and is_live(child) and not pod.ready and child.verdict.health is Health.FAILING:
            # With no readiness probe, a crashing pod is ready for a moment at each start, and is replaced then.
            may_come_up = any(each.crash and not each.spec.readiness_probe for each in pod.containers)
            return failing(
                Diagnosis(
                    "stuck-on-old-pod",
                    facts.ref,
                    f"the update waits for {child.ref.name}, which is of the old revision and not ready; delete it",
                    evidence=(fault.message,),
                    next=kubectl("delete", child.ref),
                    patience=A_RETRY if may_come_up else NO_CURE,
                )
            )
    return None


def _is_unfinished(facts: OwnerFacts) -> Verdict | None:
    children = _of_children(facts)
    if children.diagnosis and children.health is Health.PROGRESSING:
        return children
    if not _has_its_replicas(facts):
        return _on_its_way(facts)
    return children if children.health is Health.PROGRESSING else None


def _has_its_replicas(facts: OwnerFacts) -> bool:
    """kstatus says so, except where a workload at rest makes it say the wrong thing for ever."""
    workload = facts.resource
    if not (workload.get("spec.paused") or _is_updated_on_delete(facts)):
        return facts.status.state is State.CURRENT
    ready, wanted = replica_counts(facts.entry) or (0, 0)
    has_extra_pods = workload.count("status.replicas") > wanted
    return workload.get("status.observedGeneration") is not None and ready >= wanted and not has_extra_pods


def _on_its_way(facts: OwnerFacts) -> Verdict:
    if facts.ref.is_a(kinds.REPLICA_SET):  # Its Deployment's counts say more.
        return PROGRESSING
    ready, wanted = replica_counts(facts.entry) or (0, 0)
    kstatus_is_right = facts.status.state is State.IN_PROGRESS and not facts.resource.get("spec.paused")
    message = facts.status.message if kstatus_is_right else f"Ready: {ready}/{wanted}"
    if leaving := _pod_in_the_way(facts):
        if leaving.verdict.lasts:
            return Verdict(Health.PROGRESSING, leaving.verdict.diagnosis)
        message += f"; waits for {leaving.ref.name} to end"
    elif seconds := _seconds_to_prove_itself(facts):
        message += f"; a pod must stay ready for {seconds}s (minReadySeconds)"
        return awaiting(Diagnosis("rolling-out", facts.ref, message, is_lasting=seconds >= SLOW.total_seconds()))
    return awaiting(Diagnosis("rolling-out", facts.ref, message))


def _pod_in_the_way(facts: OwnerFacts) -> TreeNode | None:
    """Only a Deployment's rolling update makes a new pod without waiting for the old one to be gone."""
    if facts.ref.is_a(kinds.DEPLOYMENT) and facts.resource.get("spec.strategy.type") != "Recreate":
        return None
    return next((node for node in pods_below(facts.children) if node.pod and node.pod.deleting), None)


def _seconds_to_prove_itself(facts: OwnerFacts) -> int:
    """0 unless a pod is ready and does not count as available yet."""
    workload = facts.resource
    ready = workload.count("status.readyReplicas") + workload.count("status.numberReady")
    available = workload.count("status.availableReplicas") + workload.count("status.numberAvailable")
    return workload.count("spec.minReadySeconds") if ready > available else 0


_RULES = (
    _is_unobserved,
    _is_paused_midway,
    _has_passed_its_deadline,
    _cannot_create,
    _has_a_failing_child,
    _waits_on_an_old_pod,
    _is_unfinished,
)
