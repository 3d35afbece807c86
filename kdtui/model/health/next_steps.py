"""What to do about each diagnosis, where its rule knows nothing better. Each step ends in one command."""

from msgspec.structs import replace

from kdtui.model.health.commands import kubectl
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.verdict import Diagnosis, Verdict

_SEE_ITS_EVENTS = "See its status and events"

# Advice that is followed by a description of the object at fault.
_ADVICE = {
    "image-pull": "Check the image's name, its tag and the pull secret",
    "missing-config": "Make it, or correct its name",
    "cannot-start": "Correct the container's command, variables or security context",
    "oom-killed": "Raise its memory limit, or find what uses the memory",
    "probe-kill": "Correct the probe, or give it more time",
    "not-ready": "Check the probe's port and path",
    "starting": "Wait, or check the startup probe's port and path",
    "readiness-gate": "See that the controller which sets this condition runs",
    "node-lost": "Bring the node back, or wait for the pod's eviction",
    "not-started": "See that the node exists, and that its kubelet runs",
    "no-scheduler": "Correct schedulerName, or start that scheduler",
    "unschedulable": "Compare its requests, selectors and tolerations with the nodes",
    "evicted": "See why it had to go, and check its requests and priority",
    "disrupted": "See who stopped it",
    "terminating": "Wait, or make it end on SIGTERM",
    "stuck-terminating": "Check its node before you force the deletion",
    "outlives-task": "If what still runs is a helper, make it an init container with restartPolicy Always",
    "finalizer": "See that the finalizer's controller runs",
    "cannot-mount": "Check the volume and its driver",
    "volume-in-use": "Stop the pod that holds the volume, or wait for it to be detached",
    "no-sandbox": "Check the node's network plugin and its free addresses",
    "cannot-provision": "Check the claim's class and its provisioner",
    "claim-lost": "Restore its volume, or make the claim again",
    "cannot-create": "Change the pod template, or the rule that refuses it",
    "job-failed": "Mend the cause, and make the Job again",
    "no-pods": "Compare its selector with the pods' labels",
    "unavailable": "Check the Service behind it",
}


def with_next_step(verdict: Verdict) -> Verdict:
    diagnosis = verdict.diagnosis
    if not diagnosis or diagnosis.next or not (verdict.lasts or diagnosis.is_final):
        return verdict
    return replace(verdict, diagnosis=replace(diagnosis, next=_step_for(diagnosis)))


def _step_for(diagnosis: Diagnosis) -> str:
    subject = diagnosis.subject
    if diagnosis.code == "not-found":
        return f"Make it, or correct its name: {kubectl('get', replace(subject, name=''))}"
    if diagnosis.code == "unreadable":
        return f"Check your rights: {kubectl('auth can-i get', subject)}"
    if diagnosis.code == "unbound-claim" and subject.kind == "Pod":
        return f"See what its claims wait for: {_describe_all('PersistentVolumeClaim', subject)}"
    if diagnosis.code == "cannot-create" and "quota" in diagnosis.message:
        return f"Fit the pods' resources to the quota, or raise it: {_describe_all('ResourceQuota', subject)}"
    return f"{_ADVICE.get(diagnosis.code, _SEE_ITS_EVENTS)}: {kubectl('describe', subject)}"


def _describe_all(kind: str, beside: Ref) -> str:
    return kubectl("describe", Ref("v1", kind, beside.namespace))
