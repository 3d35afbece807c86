"""Tells whether a pod that lacks room, in a quota or on a node, is about to get some."""

import math
from collections.abc import Sequence
from datetime import timedelta

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.health.edges import NODE_IS_COMING, new_nodes_for
from kdtui.model.health.facts import A_NEW_NODE, A_RETRY, LONGEST_WAY, SLOW, Facts, PodFacts, held_up, kubectl, retrying
from kdtui.model.health.lookup import Unknown
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import mapping
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.usage import parse_quantity
from kdtui.model.patterns import lazy_pattern
from kdtui.model.tree import Entry
from kdtui.model.verdict import Diagnosis, Health, Step, Verdict

_EXCEEDED = lazy_pattern(r"exceeded quota: ([a-z0-9.-]+), requested: (\S+), used: ")
_INSUFFICIENT = lazy_pattern(r"Insufficient ([\w./-]*\w)")
_NODES_ARE_FULL = lazy_pattern(r"Too many pods|max volume count")
_IS_HELD = lazy_pattern(r"free ports|ReadWriteOncePod")
_IS_TOO_NEAR = lazy_pattern(r"anti-affinity|topology spread constraints(?! \(missing)")
_A_SHARE_THAT_MATTERS = 0.1  # Of a pod's request. The scheduler does not say how much is lacking.
_NO_NODE_IS_COMING = ("NotTriggerScaleUp", "FailedScaleUp")
_KARPENTER_REFUSES = "Failed to schedule pod"
_MOST_PODS = 20
_ROUNDING = 1e-6


class _Move(Struct, frozen=True):
    """A pod that will make room."""

    entry: Entry
    pod: Pod
    awaited: str
    is_its_own: bool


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
    lacking: dict[str, float] = {}
    if isinstance(quota, Entry) and (hard := _amounts(quota, "status.hard")):
        used = _amounts(quota, "status.used")
        pairs = (pair.partition("=") for pair in exceeded[2].split(","))
        requested = {resource: parse_quantity(amount) for resource, _, amount in pairs if resource in hard}
        if any(amount > hard[resource] for resource, amount in requested.items()):
            return refusal
        lacking = {resource: used.get(resource, 0) + amount - hard[resource] for resource, amount in requested.items()}
        if all(amount <= _ROUNDING for amount in lacking.values()):
            return retrying(fault, f"{quota.ref} has room by now")
    moves = _moves(facts)
    if moves and all(_freed(resource, moves) >= amount - _ROUNDING for resource, amount in lacking.items()):
        return _held_up_by(moves[0], fault)
    if isinstance(quota, Unknown):
        refusal = replace(refusal, diagnosis=replace(fault, patience=A_RETRY))
    return _until_a_pod_is_available(fault, facts) or refusal


def once_a_node_has_room(fault: Diagnosis, facts: PodFacts) -> Verdict | None:
    """For a pod that the scheduler has found no node for. None if no pod is about to make way for it."""
    why = fault.symptom
    lacking = _INSUFFICIENT.findall(why)
    is_full, is_held, is_too_near = (each.search(why) for each in (_NODES_ARE_FULL, _IS_HELD, _IS_TOO_NEAR))
    if not (lacking or is_full or is_held or is_too_near):
        return None
    moves = _moves(facts)
    makes_room = is_full or any(_frees_a_share_of(resource, moves, facts.pod) for resource in lacking)
    for move in moves:
        lets_go = is_held and not _held_by(move.pod).isdisjoint(_held_by(facts.pod))
        if makes_room or lets_go or (is_too_near and move.is_its_own):
            return _held_up_by(move, fault)
    return _until_a_pod_is_available(fault, facts)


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


def _held_up_by(move: _Move, fault: Diagnosis) -> Verdict:
    return held_up(fault, move.awaited, Step("Wait for it", kubectl("get", move.entry.ref, "--watch")))


def _held_by(pod: Pod) -> set[int | str]:
    """Its host ports and its claims."""
    ports = (port.host_port for container in pod.containers for port in container.spec.ports)
    return {*filter(None, ports), *pod.claims}


def _amount_of(resource: str, pod: Pod) -> float:
    """By a quota's name for it, or the scheduler's. Of a resource that is not kept, a pod may have any amount."""
    if resource in ("pods", "count/pods"):
        return 1
    bound, _, name = resource.rpartition(".")
    if name not in ("cpu", "memory"):
        return math.inf
    holders = (pod.spec.resources, *(container.spec.resources for container in pod.containers))
    return sum(parse_quantity(getattr(each.limits if bound == "limits" else each.requests, name)) for each in holders)


def _freed(resource: str, moves: Sequence[_Move]) -> float:
    """An old pod is taken to be as large as the new one that it makes way for."""
    return sum(_amount_of(resource, move.pod) for move in moves)


def _frees_a_share_of(resource: str, moves: Sequence[_Move], pod: Pod) -> bool:
    wanted = _amount_of(resource, pod)
    if wanted == math.inf:  # Such as a GPU, which its own old pods are the likeliest to hold.
        return any(move.is_its_own or move.pod.deleting for move in moves)
    return _freed(resource, moves) >= _A_SHARE_THAT_MATTERS * wanted


def _moves(facts: Facts) -> list[_Move]:
    """The workload's own go first."""
    lookup = facts.lookup
    top = [facts.entry, *lookup.owners(facts.entry)][-1]
    named_alike_first = sorted(
        lookup.pods_in_motion(facts.ref.namespace), key=lambda pod: not pod.ref.name.startswith(top.ref.name)
    )
    moves = []
    for entry in named_alike_first[:_MOST_PODS]:
        assert isinstance(entry.object, Pod)
        lookup.follow(entry)
        if awaited := _what_it_will_do(entry, entry.object, facts):
            moves.append(_Move(entry, entry.object, awaited, is_its_own=top in lookup.owners(entry)))
    return moves


def _until_a_pod_is_available(fault: Diagnosis, facts: Facts) -> Verdict | None:
    top = [facts.entry, *facts.lookup.owners(facts.entry)][-1]
    if not (top.ref.is_a(kinds.DEPLOYMENT) and top.resource.count("spec.minReadySeconds")):
        return None
    deployment = facts.lookup.get(kinds.DEPLOYMENT, top.ref.namespace, top.ref.name)  # To be told when it changes.
    if not (isinstance(deployment, Entry) and _has_old_pods(deployment)):
        return None
    if deployment.resource.count("status.readyReplicas") <= deployment.resource.count("status.availableReplicas"):
        return None
    awaited = "a new pod to stay ready for minReadySeconds, after which an old one leaves"
    return held_up(fault, awaited, Step("Wait for it", kubectl("rollout status", top.ref)))


def _what_it_will_do(entry: Entry, pod: Pod, facts: Facts) -> str:
    """Empty if it is stuck itself, or will free nothing."""
    lookup = facts.lookup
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
