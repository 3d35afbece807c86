"""Judges the workloads that keep replicas: Deployments, ReplicaSets, StatefulSets and DaemonSets."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from kdtui.model.health.facts import (
    A_RETRY,
    LONGEST_WAY,
    NO_CURE,
    SLOW,
    Facts,
    first_verdict,
    held_up,
    kubectl,
    worst_child,
)
from kdtui.model.health.mends import changes_of_configuration
from kdtui.model.health.room import under_its_quota
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import mappings
from kdtui.model.kubernetes.kstatus import State
from kdtui.model.kubernetes.objects import Ref, ref_to
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.patterns import lazy_pattern
from kdtui.model.rollouts.revisions import REVISED, is_observed, replica_counts
from kdtui.model.time import brief, parse_time
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import HEALTHY, PROGRESSING, Code, Health, Hint, Rest, Step, Verdict

_PASSING_REFUSALS = ("failed calling webhook", "error looking up service account", "status unknown for quota")
_ABSENT_ACCOUNT = lazy_pattern(r'serviceaccount "([a-z0-9][a-z0-9.-]*)" not found')
# The API server's refusal does not say that a LimitRange is behind it.
_OF_A_LIMIT_RANGE = lazy_pattern(r"(usage|max limit to request ratio) per (Container|Pod) is ")


def judge_workload(facts: Facts) -> Verdict:
    verdict = first_verdict(_RULES, facts) or HEALTHY
    return Verdict(verdict.health, verdict.diagnosis, _who_waits_in_line(facts, verdict), _rest_of(facts))


def judge_replication_controller(facts: Facts) -> Verdict:
    controller = facts.resource
    wanted = controller.count("spec.replicas", 1)
    available = controller.count("status.availableReplicas")
    on_its_way = facts.awaiting(Code.ROLLING_OUT, f"Available: {available}/{wanted}")
    if not is_observed(controller):
        return on_its_way
    if (refusal := facts.condition("ReplicaFailure")).status == "True":
        return _refused(facts, refusal.says)
    pods = worst_child(child for child in facts.children if child.is_live)
    if pods.diagnosis:
        return pods
    if available < wanted or controller.count("status.replicas") > wanted or pods.health is Health.PROGRESSING:
        return on_its_way
    return HEALTHY if wanted else Verdict(Health.HEALTHY, rest=Rest.SCALED_TO_ZERO)


def cannot_create_pods(facts: Facts) -> Verdict | None:
    """For controllers that say so only in an event."""
    warning = facts.latest("FailedCreate")
    return _refused(facts, warning.message) if warning else None


def _refused(facts: Facts, message: str) -> Verdict:
    patience = A_RETRY if any(words in message for words in _PASSING_REFUSALS) else NO_CURE
    step = None
    if "quota" in message:
        quotas = ref_to(kinds.QUOTA, facts.ref.namespace)
        step = Step("Fit the pods' resources to the quota, or raise it", kubectl("describe", quotas))
    elif account := _ABSENT_ACCOUNT.search(message):
        creation = ("kubectl", "create", "serviceaccount", "-n", facts.ref.namespace, account[1])
        step = Step("Correct serviceAccountName, or create the ServiceAccount", creation)
    elif _OF_A_LIMIT_RANGE.search(message):
        message = f"a LimitRange refuses its pods: {message}"
        ranges = Ref("v1", "LimitRange", facts.ref.namespace)
        step = Step("Fit the pods' resources to the LimitRange, or widen it", kubectl("describe", ranges))
    return under_its_quota(facts.failing(Code.CANNOT_CREATE, message, patience=patience, step=step), facts)


def _rest_of(facts: Facts) -> Rest | None:
    _, wanted = replica_counts(facts.entry) or (0, 1)
    if facts.resource.get("spec.paused"):
        return Rest.PAUSED
    if wanted == 0 and facts.ref.is_a(kinds.DAEMON_SET):
        return Rest.NO_NODE if facts.status.state is State.CURRENT else None
    if wanted == 0:
        return None if facts.ref.is_a(kinds.REPLICA_SET) else Rest.SCALED_TO_ZERO
    if any(child.old and _stays(facts, child) for child in facts.children):
        return Rest.ON_DELETE if _is_updated_on_delete(facts) else Rest.PARTITIONED
    return None


def _works_in_order(facts: Facts) -> bool:
    """Such a StatefulSet makes or replaces no pod while one is not ready."""
    return facts.ref.is_a(kinds.STATEFUL_SET) and facts.resource.get("spec.podManagementPolicy") != "Parallel"


def _who_waits_in_line(facts: Facts, verdict: Verdict) -> tuple[Hint, ...]:
    blocker = verdict.subject if verdict.lasts else None
    if not (blocker and blocker.is_a(kinds.POD) and _works_in_order(facts)):
        return ()
    unmade = facts.resource.count("spec.replicas", 1) - facts.resource.count("status.replicas")
    return (Hint(f"its pods start in order, so {blocker.name} holds up {unmade} more"),) if unmade > 0 else ()


def _is_updated_on_delete(facts: Facts) -> bool:
    return bool(facts.resource.get("spec.updateStrategy.type") == "OnDelete")


def _surges(facts: Facts) -> bool:
    """Such a DaemonSet makes a node's new pod while the old one still runs."""
    surge = facts.resource.get("spec.updateStrategy.rollingUpdate.maxSurge", 0)
    return surge not in (0, "0%") and not _is_updated_on_delete(facts)


def _stays(facts: Facts, child: TreeNode) -> bool:
    """An old pod that the controller is not to replace is still one that should work."""
    if not child.pod:
        return False
    ordinal = child.ref.name.rpartition("-")[2]
    first_updated = facts.resource.count("spec.ordinals.start")
    first_updated += facts.resource.count("spec.updateStrategy.rollingUpdate.partition")
    is_held_back = facts.ref.is_a(kinds.STATEFUL_SET) and ordinal.isdecimal() and int(ordinal) < first_updated
    return is_held_back or _is_updated_on_delete(facts)


def _of_children(facts: Facts) -> Verdict:
    """Live pods outrank finished ones. If the workload is Current, it has replaced those, so they say nothing."""
    present = [child for child in facts.children if not child.old or _stays(facts, child)]
    live = [child for child in present if child.is_live]
    return worst_child(live if live or facts.status.state is State.CURRENT else present)


def _is_unobserved(facts: Facts) -> Verdict | None:
    """Its status, and so which of its children are current, is still that of an earlier spec."""
    return None if is_observed(facts.resource) else _on_its_way(facts)


def _is_paused_midway(facts: Facts) -> Verdict | None:
    workload = facts.resource
    if not workload.get("spec.paused"):
        return None
    updated = workload.count("status.updatedReplicas")
    is_only_scaling = updated == workload.count("status.replicas") and any(not child.old for child in facts.children)
    if updated >= workload.count("spec.replicas", 1) or is_only_scaling:
        return None
    # Nothing replaces a pod while it is paused, so an old revision's failure counts too.
    if fault := next((child.verdict for child in facts.children if child.verdict.health is Health.FAILING), None):
        return fault
    step = Step("Resume it", kubectl("rollout resume", facts.ref))
    symptom = "it is paused, and a change is waiting"
    return facts.awaiting(Code.PAUSED, symptom, is_lasting=True, is_final=True, step=step)


def _has_passed_its_deadline(facts: Facts) -> Verdict | None:
    """The controller goes on saying so until its pods have come further, also once the cause has been mended."""
    if facts.status.state is not State.FAILED:
        return None
    cause = _of_children(facts).diagnosis
    conditions = mappings(facts.resource.get("status.conditions"))
    passed = next(
        (parse_time(each.get("lastUpdateTime")) for each in conditions if each.get("type") == "Progressing"), None
    )
    is_mended = any(passed and change.time >= passed for change in changes_of_configuration(facts))
    if is_mended or (cause and cause.code is Code.RETRYING):
        return None
    if cause:
        return Verdict(
            Health.FAILING, replace(cause, symptom=f"{cause.symptom} ({facts.status.reason})", is_final=True)
        )
    return facts.failing(Code.DEADLINE_EXCEEDED, facts.status.message, is_final=True)


def _cannot_create(facts: Facts) -> Verdict | None:
    """A new pod that fails is what keeps the old ones, and their room, from being freed. So it outranks a refusal."""
    refusal = _refusal_of(facts)
    has_a_failing_pod = refusal is not None and _of_children(facts).health is Health.FAILING
    return None if has_a_failing_pod and any(child.is_live for child in facts.children) else refusal


def _refusal_of(facts: Facts) -> Verdict | None:
    if facts.ref.is_a(kinds.STATEFUL_SET, kinds.DAEMON_SET):
        _, wanted = replica_counts(facts.entry) or (0, 0)
        pods = [child for child in facts.children if child.pod and not (child.old and _surges(facts))]
        return cannot_create_pods(facts) if len(pods) < wanted else None
    # A Deployment copies this condition from any of its ReplicaSets, old ones too. So those speak for themselves.
    if any(child.entry.resource.status and not child.old for child in facts.children):
        return None
    refusal = facts.condition("ReplicaFailure")
    return _refused(facts, refusal.says) if refusal.status == "True" else None


def _by_its_children(facts: Facts) -> Verdict | None:
    children = _of_children(facts)
    if children.health is Health.FAILING:
        return _is_known_to_start_slowly(children, facts) or children
    if stuck := _waits_on_an_old_pod(facts):
        return stuck
    if children.diagnosis and children.health is Health.PROGRESSING:
        return children
    if not _has_its_replicas(facts):
        return _on_its_way(facts)
    return children if children.health is Health.PROGRESSING else None


def _is_known_to_start_slowly(of_children: Verdict, facts: Facts) -> Verdict | None:
    """A new pod may take twice as long to be ready as the quickest of those that are."""
    fault = of_children.diagnosis
    if not fault or fault.code is not Code.NOT_READY or fault.because or not facts.ref.is_a(*REVISED):
        return None
    pods = {node.ref: node.pod for child in facts.children for node in child.walk() if node.pod}
    starts = [_time_to_be_ready(pod) for pod in pods.values() if pod.ready]
    usual = min((start for start in starts if start <= LONGEST_WAY), default=None)
    slow = pods.get(fault.subject)
    if usual is None or not slow or facts.lookup.has_passed(_last_start(slow) + 2 * usual):
        return None
    return held_up(fault, f"a start that took its other pods {brief(usual)}")


def _last_start(pod: Pod) -> datetime:
    runs = (status.state.running for status in pod.statuses)
    return max((run.started_at for run in runs if run and run.started_at), default=pod.metadata.created)


def _time_to_be_ready(pod: Pod) -> timedelta:
    return pod.ready_since - _last_start(pod)


def _waits_on_an_old_pod(facts: Facts) -> Verdict | None:
    """The update would mend the pod, but never reaches it."""
    for child in facts.children if _works_in_order(facts) else ():
        pod, fault = child.pod, child.verdict.diagnosis
        if pod and fault and child.old and child.is_live and not pod.ready and child.verdict.health is Health.FAILING:
            # With no readiness probe, a crashing pod is ready for a moment at each start, and is replaced then.
            may_come_up = any(each.crash and not each.spec.readiness_probe for each in pod.containers)
            return facts.failing(
                Code.STUCK_ON_OLD_POD,
                f"the update waits for {child.ref.name}, which is of the old revision and not ready; delete it",
                evidence=(fault.symptom,),
                step=Step("Delete the old pod", kubectl("delete", child.ref)),
                patience=A_RETRY if may_come_up else NO_CURE,
            )
    return None


def _has_its_replicas(facts: Facts) -> bool:
    """kstatus says so, except where a workload at rest makes it say the wrong thing for ever."""
    workload = facts.resource
    if not (workload.get("spec.paused") or _is_updated_on_delete(facts)):
        return facts.status.state is State.CURRENT
    ready, wanted = replica_counts(facts.entry) or (0, 0)
    has_extra_pods = workload.count("status.replicas") > wanted
    return workload.get("status.observedGeneration") is not None and ready >= wanted and not has_extra_pods


def _on_its_way(facts: Facts) -> Verdict:
    if facts.ref.is_a(kinds.REPLICA_SET):  # Its Deployment's counts say more.
        return PROGRESSING
    ready, wanted = replica_counts(facts.entry) or (0, 0)
    kstatus_is_right = facts.status.state is State.IN_PROGRESS and not facts.resource.get("spec.paused")
    symptom = facts.status.message if kstatus_is_right else f"Ready: {ready}/{wanted}"
    if not is_observed(facts.resource):
        symptom = "waits for its controller to see the change"
    if leaving := _pod_in_the_way(facts):
        if leaving.verdict.lasts:
            return Verdict(Health.PROGRESSING, leaving.verdict.diagnosis)
        return facts.awaiting(Code.ROLLING_OUT, f"{symptom}; waits for {leaving.ref.name} to end")
    if seconds := _seconds_until_available(facts):
        symptom += f"; a pod must stay ready for {seconds}s (minReadySeconds)"
        step = Step("Wait for it", kubectl("rollout status", facts.ref))
        return facts.awaiting(Code.ROLLING_OUT, symptom, is_lasting=seconds >= SLOW.total_seconds(), step=step)
    return facts.awaiting(Code.ROLLING_OUT, symptom)


def _pod_in_the_way(facts: Facts) -> TreeNode | None:
    """Only a Deployment's rolling update makes a new pod without waiting for the old one to be gone."""
    if facts.ref.is_a(kinds.DEPLOYMENT) and facts.resource.get("spec.strategy.type") != "Recreate":
        return None
    below = (node for child in facts.children for node in child.walk())
    return next((node for node in below if node.pod and node.pod.deleting and not node.entry.deleted), None)


def _seconds_until_available(facts: Facts) -> int:
    """0 unless a pod is ready and does not count as available yet."""
    workload = facts.resource
    ready = workload.count("status.readyReplicas") + workload.count("status.numberReady")
    available = workload.count("status.availableReplicas") + workload.count("status.numberAvailable")
    return workload.count("spec.minReadySeconds") if ready > available else 0


_RULES = (_is_unobserved, _is_paused_midway, _has_passed_its_deadline, _cannot_create, _by_its_children)
