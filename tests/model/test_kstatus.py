import json
from datetime import timedelta
from pathlib import Path

import msgspec
import pytest

from kdtui.model.kubernetes.kstatus import kstatus
from kdtui.model.kubernetes.objects import Ref, Resource
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.time import rfc3339
from tests.support import pods
from tests.support.world import START

FIXTURES = Path(__file__).parents[3] / "shared/data/kstatus-cases.json"


def compute(document):
    subject = msgspec.convert(document, Pod if document["kind"] == "Pod" else Resource)
    return kstatus(Ref(document["apiVersion"], document["kind"]), subject, START)


def upstream_cases():
    if not FIXTURES.exists():
        reason = f"kstatus's own test cases are kept outside the repository, and {FIXTURES} does not exist."
        return [pytest.param(None, id="absent", marks=pytest.mark.skip(reason=reason))]
    cases = json.loads(FIXTURES.read_text())["cases"]
    assert cases, f"{FIXTURES} holds no cases."
    return [pytest.param(case, id=case["name"]) for case in cases]


@pytest.mark.parametrize("case", upstream_cases())
def test_the_upstream_fixtures(case):
    document, clock = case["object"], case.get("clock", {})
    if clock.get("creation_timestamp") == "now":
        document["metadata"]["creationTimestamp"] = rfc3339(START + timedelta(seconds=clock["offset_seconds"]))
    status = compute(document)
    condition = {"InProgress": "Reconciling", "Failed": "Stalled"}.get(status.state)
    assert status.state == case["expected_status"]
    assert condition not in case["absent_condition_types"]
    for expected in case["expected_conditions"]:
        assert (expected["type"], expected["reason"]) == (condition, status.reason)


def conditions(*texts):
    return {
        "conditions": [dict(zip(("type", "status", "reason", "message"), text.split(), strict=False)) for text in texts]
    }


def counts(text):
    return {name: int(number) for name, number in (pair.split("=") for pair in text.split())}


ROLLED = counts(
    "replicas=2 updatedReplicas=2 availableReplicas=2 readyReplicas=2 fullyLabeledReplicas=2 currentReplicas=2"
)
DAEMONS = counts(
    "observedGeneration=1 desiredNumberScheduled=2 currentNumberScheduled=2 updatedNumberScheduled=2 numberAvailable=2 numberReady=2"
)
PARTITION = {"updateStrategy": {"rollingUpdate": {"partition": 1}}}
UNSCHEDULABLE = conditions("PodScheduled False Unschedulable") | {"phase": "Pending"}
DEPLOYMENT, STATEFUL, DAEMON, REPLICAS = (
    f"apps/v1 {kind}" for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")
)
WIDGET, JOB, POD, CRD = (
    "example.com/v1 Widget",
    "batch/v1 Job",
    "v1 Pod",
    "apiextensions.k8s.io/v1 CustomResourceDefinition",
)

RULES = [
    (WIDGET, {}, {"deletionTimestamp": pods.WHEN}, {}, "Terminating", "", "Resource scheduled for deletion"),
    (WIDGET, {"observedGeneration": 1}, {"generation": 2}, {}, "InProgress", "LatestGenerationNotObserved", "Widget generation is 2, but latest observed generation is 1"),
    (WIDGET, conditions("Stalled False", "Reconciling True Busy wait"), {}, {}, "InProgress", "Busy", "wait"),
    (DEPLOYMENT, conditions("Stalled True Stuck no"), {}, {}, "Failed", "Stuck", "no"),
    (WIDGET, conditions("Ready True"), {}, {}, "Current", "", "Resource is Ready"),
    (WIDGET, conditions("Ready Unknown Why so"), {}, {}, "InProgress", "Why", "so"),
    (WIDGET, "just text", {}, {}, "Current", "", "Resource is current"),
    ("example.com/v1 Deployment", {}, {}, {}, "Current", "", "Resource is current"),
    (DEPLOYMENT, conditions("Progressing False ProgressDeadlineExceeded"), {}, {}, "Failed", "ProgressDeadlineExceeded", "Progress deadline exceeded"),
    (DEPLOYMENT, {}, {}, {}, "InProgress", "LessReplicas", "Replicas: 0/2"),
    (DEPLOYMENT, ROLLED | counts("updatedReplicas=1"), {}, {}, "InProgress", "LessUpdated", "Updated: 1/2"),
    (DEPLOYMENT, ROLLED | counts("replicas=3"), {}, {}, "InProgress", "ExtraPods", "Pending termination: 1"),
    (DEPLOYMENT, ROLLED | counts("availableReplicas=1"), {}, {}, "InProgress", "LessAvailable", "Available: 1/2"),
    (DEPLOYMENT, ROLLED | counts("readyReplicas=1"), {}, {}, "InProgress", "LessReady", "Ready: 1/2"),
    (DEPLOYMENT, ROLLED, {}, {"progressDeadlineSeconds": 600}, "InProgress", "ReplicaSetNotAvailable", "ReplicaSet not Available"),
    (DEPLOYMENT, ROLLED, {}, {"progressDeadlineSeconds": 2**31 - 1}, "InProgress", "DeploymentNotAvailable", "Deployment not Available"),
    ("extensions/v1beta1 Deployment", ROLLED | conditions("Available True"), {}, {}, "Current", "", "Deployment is available. Replicas: 2"),
    (STATEFUL, {}, {}, {"updateStrategy": {"type": "OnDelete"}}, "Current", "", "StatefulSet is using the ondelete update strategy"),
    (STATEFUL, {}, {}, {}, "InProgress", "LessReplicas", "Replicas: 0/2"),
    (STATEFUL, ROLLED | counts("readyReplicas=1"), {}, {}, "InProgress", "LessReady", "Ready: 1/2"),
    (STATEFUL, ROLLED | counts("replicas=4"), {}, {}, "InProgress", "ExtraPods", "Pending termination: 2"),
    (STATEFUL, ROLLED | counts("updatedReplicas=0"), {}, PARTITION, "InProgress", "PartitionRollout", "updated: 0/1"),
    (STATEFUL, ROLLED, {}, {"updateStrategy": {"rollingUpdate": {"partition": 0}}}, "Current", "", "Partition rollout complete. updated: 2"),
    (STATEFUL, ROLLED | counts("currentReplicas=1"), {}, {}, "InProgress", "LessCurrent", "current: 1/2"),
    (STATEFUL, ROLLED | {"updateRevision": "b"}, {}, {}, "InProgress", "RevisionMismatch", "Waiting for updated revision to match current"),
    (STATEFUL, ROLLED, {}, {}, "Current", "", "All replicas scheduled as expected. Replicas: 2"),
    (DAEMON, {}, {"generation": None}, {}, "InProgress", "NoGeneration", "DaemonSet metadata.generation not found"),
    (DAEMON, {}, {}, {}, "InProgress", "NoObservedGeneration", "DaemonSet status.observedGeneration not found"),
    (DAEMON, counts("observedGeneration=1"), {}, {}, "InProgress", "NoDesiredNumber", "Missing .status.desiredNumberScheduled"),
    (DAEMON, DAEMONS | counts("currentNumberScheduled=1"), {}, {}, "InProgress", "LessCurrent", "Current: 1/2"),
    (DAEMON, DAEMONS | counts("updatedNumberScheduled=1"), {}, {}, "InProgress", "LessUpdated", "Updated: 1/2"),
    (DAEMON, DAEMONS | counts("numberAvailable=1"), {}, {}, "InProgress", "LessAvailable", "Available: 1/2"),
    (DAEMON, DAEMONS | counts("numberReady=1"), {}, {}, "InProgress", "LessReady", "Ready: 1/2"),
    (DAEMON, DAEMONS, {}, {}, "Current", "", "All replicas scheduled as expected. Replicas: 2"),
    (REPLICAS, conditions("ReplicaFailure True"), {}, {}, "InProgress", "ReplicaFailure", "Replica Failure condition. Check Pods"),
    (REPLICAS, {}, {}, {}, "InProgress", "LessLabelled", "Labelled: 0/2"),
    (REPLICAS, ROLLED | counts("availableReplicas=1"), {}, {}, "InProgress", "LessAvailable", "Available: 1/2"),
    (REPLICAS, ROLLED | counts("readyReplicas=1"), {}, {}, "InProgress", "LessReady", "Ready: 1/2"),
    (REPLICAS, ROLLED | counts("replicas=3"), {}, {}, "InProgress", "ExtraPods", "Pending termination: 1"),
    (REPLICAS, ROLLED, {}, {}, "Current", "", "ReplicaSet is available. Replicas: 2"),
    (POD, conditions("Ready True") | {"phase": "Running"}, {}, {}, "Current", "", "Pod is Ready"),
    (POD, pods.document(*[pods.container(pods.waiting("CrashLoopBackOff"))] * 2)["status"], {}, {}, "Failed", "ContainerCrashLooping", "Containers in CrashLoop state: c0,c1"),
    (POD, {"phase": "Running"}, {}, {}, "InProgress", "PodRunningNotReady", "Pod is running but is not Ready"),
    (POD, UNSCHEDULABLE, {"creationTimestamp": rfc3339(START - timedelta(seconds=14))}, {}, "InProgress", "PodNotScheduled", "Pod has not been scheduled"),
    (POD, UNSCHEDULABLE, {"creationTimestamp": rfc3339(START - timedelta(seconds=15))}, {}, "Failed", "PodUnschedulable", "Pod could not be scheduled"),
    (POD, {"phase": "Pending"}, {}, {}, "InProgress", "PodPending", "Pod is in the Pending phase"),
    (POD, {"phase": "Succeeded"}, {}, {}, "Current", "", "Pod has completed successfully"),
    (POD, {"phase": "Failed"}, {}, {}, "Current", "", "Pod has completed, but not successfully"),
    (POD, {}, {}, {}, "InProgress", "PodNotObserved", "Pod phase not available"),
    (POD, {"phase": "Odd"}, {}, {}, "Unknown", "", "unknown phase Odd"),
    (JOB, conditions("Complete True") | counts("succeeded=3"), {}, {"parallelism": 3}, "Current", "", "Job Completed. succeeded: 3/3"),
    (JOB, conditions("Failed True", "Complete True") | counts("failed=1"), {}, {"completions": 4}, "Failed", "JobFailed", "Job Failed. failed: 1/4"),
    (JOB, conditions("Suspended True"), {}, {"suspend": True}, "Current", "", "Job is suspended"),
    (JOB, conditions("Suspended True"), {}, {}, "InProgress", "JobNotStarted", "Job not started"),
    (JOB, {"startTime": pods.WHEN, "active": 1}, {}, {}, "Current", "", "Job in progress. success:0, active: 1, failed: 0"),
    ("v1 PersistentVolumeClaim", {"phase": "Bound"}, {}, {}, "Current", "", "PVC is Bound"),
    ("v1 PersistentVolumeClaim", {}, {}, {}, "InProgress", "NotBound", "PVC is not Bound. phase: unknown"),
    ("v1 Service", {}, {}, {"type": "LoadBalancer"}, "InProgress", "NoIPAssigned", "ClusterIP not set. Service type: LoadBalancer"),
    ("v1 Service", {}, {}, {}, "Current", "", "Service is ready"),
    ("policy/v1 PodDisruptionBudget", {}, {}, {}, "Current", "", "AllowedDisruptions has been computed."),
    (CRD, conditions("NamesAccepted False Taken used"), {}, {}, "Failed", "Taken", "used"),
    (CRD, conditions("Established False Broken bad"), {}, {}, "Failed", "Broken", "bad"),
    (CRD, conditions("Established False Installing"), {}, {}, "InProgress", "Installing", "Install in progress"),
    (CRD, conditions("Established True"), {}, {}, "Current", "", "CRD is established"),
    *((kind, {}, {}, {}, "Current", "", "Resource is always ready") for kind in ("v1 Secret", "v1 ConfigMap", "batch/v1 CronJob")),
]  # fmt: skip


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: f"{rule[0]}: {rule[-1]}")
def test_each_rule(rule):
    kind, status, metadata, spec, *expected = rule
    document = dict(zip(("apiVersion", "kind"), kind.split(), strict=True))
    found = compute(
        document | {"metadata": {"generation": 1} | metadata, "spec": {"replicas": 2} | spec, "status": status}
    )
    assert [found.state, found.reason, found.message] == expected


@pytest.mark.parametrize("status", [{"conditions": "none"}, {"conditions": [3]}, {"observedGeneration": "2"}])
def test_a_malformed_status_is_unknown(status):
    assert compute({"apiVersion": "example.com/v1", "kind": "Widget", "status": status}).state == "Unknown"
