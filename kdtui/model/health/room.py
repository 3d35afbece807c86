"""Tells whether a pod that lacks room, in a quota or on a node, is about to get some."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import islice

from msgspec.structs import replace

from kdtui.model.health.edges import NODE_IS_COMING, new_nodes_for
from kdtui.model.health.facts import A_NEW_NODE, A_RETRY, LONGEST_WAY, SLOW, Facts, PodFacts, held_up, kubectl, retrying
from kdtui.model.health.lookup import Unknown
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import mapping
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.usage import parse_quantity
from kdtui.model.patterns import lazy_pattern
from kdtui.model.tree import Entry
from kdtui.model.verdict import Diagnosis, Health, Step, Verdict

_EXCEEDED = lazy_pattern(r"exceeded quota: ([a-z0-9.-]+), requested: (\S+), used: ")
# Any pod that leaves makes the first kind of room. The second is most often taken by the workload's own pods.
_NODES_ARE_FULL = lazy_pattern(r"Insufficient|Too many pods|max volume count")
_PLACE_IS_TAKEN = lazy_pattern(r"anti-affinity|free ports|ReadWriteOncePod|topology spread constraints(?! \(missing)")
_NO_NODE_IS_COMING = ("NotTriggerScaleUp", "FailedScaleUp")
_KARPENTER_REFUSES = "Failed to schedule pod"
_MOST_PODS = 50


def is_in_motion(pod: Pod) -> bool:
    """It has room that it will give up, or it is starting, after which an old pod may give up its own."""
    if pod.finished or not pod.spec.node_name:
        return False
    return pod.deleting or not pod.ready or _is_a_task(pod)


def under_its_quota(refusal: Verdict, facts: Facts) -> Verdict:
    """A controller that has been refused waits twice as long before each try, and keeps its old refusal meanwhile."""
    fault = refusal.diagnosis
    exceeded = _EXCEEDED.search(fault.symptom) if fault else None
    if not (fault and exceeded):
        return refusal
    quota = facts.lookup.get(kinds.QUOTA, facts.ref.namespace, exceeded[1])
    if isinstance(quota, Entry):
        pairs = (pair.partition("=") for pair in exceeded[2].split(","))
        requested = {resource: parse_quantity(amount) for resource, _, amount in pairs}
        hard, used = _amounts(quota, "status.hard"), _amounts(quota, "status.used")
        limited = requested.keys() & hard.keys()
        if any(requested[resource] > hard[resource] for resource in limited):
            return refusal
        if hard and all(used.get(resource, 0) + requested[resource] <= hard[resource] for resource in limited):
            return retrying(fault, f"{quota.ref} has room by now")
    if awaited := _once_a_pod_has_left(fault, facts, of_any_workload=True):
        return awaited
    return replace(refusal, diagnosis=replace(fault, patience=A_RETRY)) if isinstance(quota, Unknown) else refusal


def once_a_node_has_room(fault: Diagnosis, facts: PodFacts) -> Verdict | None:
    """For a pod that the scheduler has found no node for. None if no pod is about to make way for it."""
    nodes_are_full = bool(_NODES_ARE_FULL.search(fault.symptom))
    if nodes_are_full or _PLACE_IS_TAKEN.search(fault.symptom):
        return _once_a_pod_has_left(fault, facts, of_any_workload=nodes_are_full)
    return None


def promise_of_room(facts: PodFacts) -> str:
    """An autoscaler says nothing to a pod that fits a node which is already coming, and Karpenter drops events."""
    if node := facts.pod.status.nominated_node_name:
        return f"waits for room on node {node}"
    words = (
        event
        for event in facts.events
        if event.reason in (*NODE_IS_COMING, *_NO_NODE_IS_COMING) or event.message.startswith(_KARPENTER_REFUSES)
    )
    own = next(words, None)
    if own and own.reason not in NODE_IS_COMING:
        return ""
    for promise in (own, facts.lookup.latest_on(new_nodes_for(facts.ref.namespace))):
        if promise and not facts.lookup.has_passed(promise.time + timedelta(seconds=A_NEW_NODE)):
            whose = "" if promise is own else f", promised to {promise.involved_object.name}"
            return f"waits for the autoscaler to add a node{whose}: {promise.message}"
    return ""


def _amounts(quota: Entry, path: str) -> dict[str, float]:
    return {resource: parse_quantity(amount) for resource, amount in mapping(quota.resource.get(path)).items()}


def _is_a_task(pod: Pod) -> bool:
    return pod.spec.restart_policy in ("Never", "OnFailure")


def _once_a_pod_has_left(fault: Diagnosis, facts: Facts, *, of_any_workload: bool) -> Verdict | None:
    for subject, awaited in _moves(facts, of_any_workload=of_any_workload):
        return held_up(fault, awaited, Step("Wait for it", kubectl("get", subject, "--watch")))
    return None


def _moves(facts: Facts, *, of_any_workload: bool) -> Iterator[tuple[Ref, str]]:
    """Each object that will make room, with the words for what is awaited. The workload's own go first."""
    lookup = facts.lookup
    top = [facts.entry, *lookup.owners(facts.entry)][-1]
    in_motion = lookup.pods_in_motion(facts.ref.namespace)
    prefix = f"{top.ref.name}-"
    named_alike = islice((pod for pod in in_motion if pod.ref.name.startswith(prefix)), _MOST_PODS)
    own = [pod for pod in named_alike if top in lookup.owners(pod)]
    for pod in (*own, *(in_motion[:_MOST_PODS] if of_any_workload else ())):
        lookup.follow(pod)
        if awaited := _what_it_will_do(pod, facts):
            yield pod.ref, awaited
    if top.ref.is_a(kinds.DEPLOYMENT) and top.resource.count("spec.minReadySeconds"):
        deployment = lookup.get(kinds.DEPLOYMENT, top.ref.namespace, top.ref.name)  # To be told when it changes.
        if isinstance(deployment, Entry) and _has_old_pods(deployment):
            status = deployment.resource
            if status.count("status.readyReplicas") > status.count("status.availableReplicas"):
                yield top.ref, "a new pod to stay ready for minReadySeconds, after which an old one leaves"


def _what_it_will_do(entry: Entry, facts: Facts) -> str:
    """Empty if it is stuck itself, or will free nothing."""
    pod, lookup = entry.object, facts.lookup
    assert isinstance(pod, Pod)
    if due := pod.metadata.deletion_timestamp:
        return "" if lookup.has_passed(due + SLOW) else f"{entry.ref.name} to end"
    if lookup.has_passed(pod.metadata.created + LONGEST_WAY):
        return ""
    if _is_a_task(pod):
        awaited = f"{entry.ref.name} to end"
    elif any(map(_has_old_pods, lookup.owners(entry))):
        awaited = f"{entry.ref.name} to be ready, after which an old pod leaves"
    else:
        return ""
    return "" if lookup.judged(entry).verdict.health is Health.FAILING else awaited


def _has_old_pods(workload: Entry) -> bool:
    status = workload.resource
    has_old_pods = status.count("status.replicas") > status.count("status.updatedReplicas")
    return has_old_pods and workload.ref.is_a(kinds.DEPLOYMENT)
