"""The rules for a pod that has no node."""

import re
from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from kdtui.model.health.rules import A_NEW_NODE, A_RETRY, awaiting, failing, latest
from kdtui.model.kubernetes.kstatus import SCHEDULING_GRACE
from kdtui.model.kubernetes.objects import ClusterEvent, Ref
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.verdict import Diagnosis, Health, Verdict

# Of "0/3 nodes are available: 3 Insufficient cpu. preemption: …", what is left is "3 Insufficient cpu".
_SCHEDULER_ASIDES = re.compile(r"^0/\d+ nodes are available: |\.? (no new claims to deallocate|preemption:).*")
_SOLE_COUNT = re.compile(r"^\d+ (?=Insufficient [^,]*$)")
_NODE_IS_COMING = ("TriggeredScaleUp", "Nominated")  # The words of Cluster Autoscaler and of Karpenter.
_NO_NODE_IS_COMING = ("NotTriggerScaleUp", "FailedScaleUp")
_AFTER_THE_GRACE = 10  # Seconds. With the grace, an autoscaler has had two of its rounds to speak up.


def judge_scheduling(ref: Ref, pod: Pod, now: datetime, events: Sequence[ClusterEvent]) -> Verdict | None:
    condition = pod.condition("PodScheduled")
    if condition.status != "False":
        return None
    why = _SOLE_COUNT.sub("", _SCHEDULER_ASIDES.sub("", condition.message or condition.reason or ""))
    diagnosis = Diagnosis("unschedulable", ref, f"not scheduled: {why}", patience=_AFTER_THE_GRACE)
    if "unbound" in why:  # The scheduler does not say which.
        claims = [volume.persistent_volume_claim for volume in pod.spec.volumes]
        names = ", ".join(claim.claim_name for claim in claims if claim)
        message = f"not scheduled: waits for claim {names} to be bound"
        diagnosis = Diagnosis("unbound-claim", ref, message, patience=A_RETRY)
    if condition.reason != "Unschedulable":  # Such as a scheduling gate, which its owner will lift.
        return awaiting(replace(diagnosis, patience=None))
    grace_ends = pod.metadata.created + SCHEDULING_GRACE
    promise = _promise_of_room(pod, events)
    if promise:
        diagnosis = Diagnosis("scaling-up", ref, promise, (diagnosis.message,), patience=A_NEW_NODE, is_lasting=True)
    if now < grace_ends:
        return Verdict(Health.PROGRESSING, replace(diagnosis, patience=None), expires=grace_ends)
    return awaiting(diagnosis) if promise else failing(diagnosis)


def _promise_of_room(pod: Pod, events: Sequence[ClusterEvent]) -> str:
    if pod.status.nominated_node_name:
        return f"waits for room on node {pod.status.nominated_node_name}"
    word = latest(events, *_NODE_IS_COMING, *_NO_NODE_IS_COMING)
    if word and word.reason in _NODE_IS_COMING:
        return f"waits for the autoscaler to add a node: {word.message}"
    return ""
