import json
from collections import Counter
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kdtui.model.health.custom.judge import by_its_status
from kdtui.model.health.facts import A_RETRY
from kdtui.model.health.wording import cause_of, note_of
from kdtui.model.kubernetes.objects import Metadata, Ref, Resource
from kdtui.model.text import has_controls
from kdtui.model.verdict import UNKNOWN, Health

FIXTURES = Path(__file__).parents[4] / "shared/data/argo-health.json"

WIDGET = "example.com/Widget"
ROLLOUT = "argoproj.io/Rollout"
ANALYSIS = "argoproj.io/AnalysisRun"
APPLICATION = "argoproj.io/Application"
RELEASE = "helm.toolkit.fluxcd.io/HelmRelease"
KUSTOMIZATION = "kustomize.toolkit.fluxcd.io/Kustomization"
CERTIFICATE = "cert-manager.io/Certificate"
GATEWAY = "gateway.networking.k8s.io/Gateway"
HTTP_ROUTE = "gateway.networking.k8s.io/HTTPRoute"
SCALED = "keda.sh/ScaledObject"
KNATIVE = "serving.knative.dev/Service"
POSTGRES = "postgresql.cnpg.io/Cluster"
KAFKA = "kafka.strimzi.io/Kafka"
PROMETHEUS = "monitoring.coreos.com/Prometheus"
ELASTIC = "elasticsearch.k8s.elastic.co/Elasticsearch"
RABBIT = "rabbitmq.com/RabbitmqCluster"


def read(status, spec=None, kind=WIDGET):
    """Reads an object at its second generation."""
    group, name = kind.split("/")
    return by_its_status(Ref(f"{group}/v1", name), Resource(Metadata(generation=2), spec, status))


def outcome(verdict):
    failure = verdict.diagnosis if verdict.health is Health.FAILING else None
    flags = {
        "blocked": verdict.code == "paused",
        "retrying": failure and failure.patience == A_RETRY,
        "final": failure and failure.is_final,
    }
    return " ".join(filter(None, [verdict.health, note_of(verdict), *(name for name in flags if flags[name])]))


def condition(text):
    """From "Type Status Reason and a message @generation", of which the last three may be left out."""
    statement, _, generation = text.partition(" @")
    fields = dict(zip(("type", "status", "reason", "message"), statement.split(maxsplit=3), strict=False))
    return fields | ({"observedGeneration": int(generation)} if generation else {})


def says(*texts, **fields):
    return {"conditions": [condition(text) for text in texts]} | fields


def test_a_status_without_a_sign_is_unknown():
    for status in (None, {}, "Ready", {"observedGeneration": 2}, {"phase": "Blue"}, says("Degraded False")):
        assert read(status) == UNKNOWN


PHASES = {
    "healthy": ["Ready", "RUNNING", "HEALTH_OK", "green", "ProvisioningSucceeded", "FailoverComplete"],
    "progressing": ["Pending", "InProgress", "NotReady", "not ready", "Unavailable", "OutOfSync", "WaitingForReady"],
    "failing": ["CreateFailed", "Error", "Unhealthy", "red", "TimedOut", "SecretNotFound", "ErrorCreating"],
    "failing final": ["Aborted", "TerminalError"],
    "healthy paused": ["Paused"],
    "healthy suspended": ["Suspended"],
    "unknown": ["NoErrors", "NotPaused", "Already", "Transferred"],
}


@pytest.mark.parametrize(("phase", "expected"), [(phase, key) for key in PHASES for phase in PHASES[key]])
def test_a_phase_is_read_by_its_words(phase, expected):
    assert outcome(read({"phase": phase})) == expected


GENERIC = {
    "ready": (says("Ready True"), "healthy"),
    "not ready is no failure": (says("Ready False"), "progressing"),
    "ready unknown": (says("Ready Unknown"), "progressing"),
    "a bad reason": (says("Ready False SyncFailed"), "failing"),
    "a bad message": (says("Ready False Sync failed to connect"), "failing"),
    "a denied failure in a message": (says("Ready False Sync no errors so far, 0 failed"), "progressing"),
    "a name in a message": (says("Ready False Sync waiting for error-pages"), "progressing"),
    "a timeout in passing": (says("Ready False Sync running with a timeout of 5m"), "progressing"),
    "degraded beats ready": (says("Ready True", "Degraded True"), "failing"),
    "not degraded": (says("Ready True", "Degraded False ErrorCleared"), "healthy"),
    "no errors": (says("Ready True", "NoErrors True"), "healthy"),
    "not no errors": (says("Ready True", "NoErrors False"), "failing"),
    "a true NotReady": (says("NotReady True"), "progressing"),
    "a true Unavailable": (says("Synced True", "Unavailable True"), "progressing"),
    "a false Unavailable": (says("Ready True", "Unavailable False"), "healthy"),
    "a stand-in for ready": (says("DatabaseReady True"), "healthy"),
    "one stand-in of two": (says("DatabaseReady True", "CacheInstalled False"), "progressing"),
    "ready outranks its stand-ins": (says("Ready True", "BackupReady False"), "healthy"),
    "reconciling": (says("Ready True", "Reconciling True"), "progressing"),
    "progress that is over": (says("Available True", "Progressing True NewReplicaSetAvailable"), "healthy"),
    "a deadline": (says("Available True", "Progressing False ProgressDeadlineExceeded"), "failing"),
    "a retry": (says("Ready False BuildFailed", "Reconciling True"), "failing retrying"),
    "stalled": (says("Stalled True", "Reconciling True"), "failing final"),
    "the last of a history": (says("Ready False Failed", "Ready True"), "healthy"),
    "graded as an error": ({"conditions": [condition("Ready False") | {"severity": "Error"}]}, "failing"),
    "graded as news": ({"conditions": [condition("Ready False Failed") | {"severity": "Info"}]}, "progressing"),
    "a boolean condition": ({"conditions": [{"type": "Ready", "status": True}]}, "healthy"),
    "a ready flag": ({"ready": False, "phase": "Running"}, "progressing"),
    "an error": ({"phase": "Running", "error": {"message": "disk full"}}, "failing"),
    "an empty error": ({"phase": "Running", "error": ""}, "healthy"),
    "a last error": ({"lastError": "disk full"}, "failing"),
    "a last error that is over": (says("Ready True", lastError="disk full"), "healthy"),
    "an inner phase": ({"phase": "Running", "database": {"state": "Failed"}}, "failing"),
    "one good part": ({"phase": "Blue", "database": {"state": "Ready"}}, "unknown"),
    "a wish": ({"desiredState": "Running"}, "unknown"),
    "old good news": (says("Ready True", observedGeneration=1), "progressing"),
    "old bad news": ({"phase": "Failed", "observedGeneration": 1}, "progressing"),
    "an old generation in digits": ({"phase": "Ready", "observedGeneration": "1"}, "progressing"),
    "a hash": ({"phase": "Ready", "observedGeneration": "1b2c"}, "healthy"),
    "an old Ready": (says("Ready True @1", "Synced True @2", observedGeneration=2), "progressing"),
    "only an old fault": (says("Stalled True @1"), "progressing"),
    "an old fault left behind": (says("Degraded True @1", observedGeneration=2), "unknown"),
    "an old fault beside a new Ready": (says("Ready True @2", "Degraded True @1"), "healthy"),
    "a new fault in an old status": (says("Ready False Failed @2", observedGeneration=-1), "failing"),
    "a health flag": ({"healthy": False}, "progressing"),
    "a list of errors": ({"errors": ["cannot connect"]}, "failing"),
    "no errors listed": ({"phase": "Running", "errors": []}, "healthy"),
    "critical health": ({"phase": "Running", "health": "Critical"}, "failing"),
    "down": ({"state": "Down"}, "progressing"),
    "scaled down": ({"state": "ScaledDown"}, "unknown"),
    "conditions by type": ({"phase": "Running", "conditions": {"Ready": condition("Ready False Failed")}}, "failing"),
    "something else suspended": (says("Ready False AccountSuspended"), "progressing"),
    "itself suspended": (says("Ready False ReconciliationSuspended"), "healthy suspended"),
    "accepted but not running": (says("Accepted True", "Running False PodsDown"), "progressing"),
    "unavailable replicas": ({"phase": "Running", "unavailableReplicas": 3}, "progressing"),
    "an option that is off": (says("Ready True", "BackupConfigured False BackupSecretNotFound"), "healthy"),
    "a setting": (says("Ready True", "ScalingEnabled True"), "healthy"),
    "progress as expected": (says("Ready True", "Progressing True AsExpected"), "healthy"),
    "a first step kept as history": (says("Creating True", "Ready True"), "healthy"),
    "a paused condition": (says("Ready False", "ReconciliationPaused True"), "healthy paused"),
}


@pytest.mark.parametrize(("status", "expected"), GENERIC.values(), ids=GENERIC)
def test_the_generic_rules(status, expected):
    assert outcome(read(status)) == expected


WITH_SPEC = {
    "suspended": ({"suspend": True}, says("Ready True"), "healthy suspended"),
    "paused before any status": ({"paused": True}, None, "healthy paused"),
    "resumed": ({"suspend": False}, says("Ready True"), "healthy"),
    "only the suspension unseen": ({"suspend": True}, says("Ready True", observedGeneration=1), "healthy suspended"),
    "a change held back": (
        {"suspend": True},
        says("Ready True", observedGeneration=0),
        "progressing suspended blocked",
    ),
    "work held back": ({"paused": True}, {"phase": "Upgrading"}, "progressing paused blocked"),
    "a failure": ({"suspend": True}, says("Failed True", "Reconciling True"), "failing suspended"),
    "few replicas": ({"replicas": 3}, {"phase": "Running", "readyReplicas": 1}, "progressing"),
    "no count of replicas": ({"replicas": 3}, {"phase": "Running"}, "healthy"),
}


@pytest.mark.parametrize(("spec", "status", "expected"), WITH_SPEC.values(), ids=WITH_SPEC)
def test_the_spec_says_what_is_intended(spec, status, expected):
    assert outcome(read(status, spec)) == expected


def application(health, sync="Synced", operation="Succeeded"):
    return {"health": {"status": health}, "sync": {"status": sync}, "operationState": {"phase": operation}}


KINDS = [
    (ANALYSIS, {"phase": "Running"}, "progressing"),
    (ANALYSIS, {"phase": "Successful"}, "healthy"),
    (ANALYSIS, {"phase": "Failed"}, "failing final"),
    (ANALYSIS, {"phase": "Inconclusive"}, "failing final"),
    ("tekton.dev/PipelineRun", says("Succeeded False Cancelled"), "failing final"),
    ("example.com/ScheduledBackup", {"phase": "Active"}, "healthy"),
    (ROLLOUT, {"phase": "Degraded", "abort": True}, "failing final"),
    (ROLLOUT, {"phase": "Degraded", "abort": True, "observedGeneration": "1"}, "progressing"),
    (ROLLOUT, says("InvalidSpec True"), "failing final"),
    (ROLLOUT, says("Progressing False ProgressDeadlineExceeded", phase="Degraded"), "failing"),
    (APPLICATION, application("Healthy"), "healthy"),
    (APPLICATION, application("Missing"), "progressing"),
    (APPLICATION, application("Degraded"), "failing"),
    (APPLICATION, application("Healthy", sync="OutOfSync"), "progressing"),
    (APPLICATION, application("Healthy", operation="Running"), "progressing"),
    (APPLICATION, application("Healthy") | says("OrphanedResourceWarning True"), "healthy"),
    (APPLICATION, application("Healthy") | {"conditions": [{"type": "ComparisonError", "message": "?"}]}, "failing"),
    (RELEASE, says("Ready False RollbackSucceeded", "Reconciling True ProgressingWithRetry"), "failing retrying"),
    (RELEASE, says("Ready False UpgradeFailed", "Stalled True RetriesExceeded"), "failing final"),
    (RELEASE, says("Ready True", "TestSuccess False TestFailed"), "healthy"),
    (KUSTOMIZATION, says("Ready False DependencyNotReady"), "progressing"),
    (CERTIFICATE, says("Ready False DoesNotExist", "Issuing True DoesNotExist"), "progressing"),
    (CERTIFICATE, says("Ready False InvalidKeyPair", "Issuing True InvalidKeyPair"), "progressing"),
    (CERTIFICATE, says("Ready False DoesNotExist", "Issuing False Failed"), "failing"),
    (CERTIFICATE, says("Ready False Expired", "Issuing True Renewing"), "failing retrying"),
    ("external-secrets.io/ExternalSecret", says("Ready False SecretMissing"), "failing"),
    ("bitnami.com/SealedSecret", says("Synced False"), "failing"),
    (GATEWAY, says("Accepted True", "Programmed False AddressNotAssigned"), "progressing"),
    (GATEWAY, says("Accepted False Pending"), "progressing"),
    (GATEWAY, says("Programmed True", listeners=[says("Conflicted True")]), "failing"),
    (HTTP_ROUTE, {"parents": [says("Accepted True", "ResolvedRefs False RefNotPermitted")]}, "failing"),
    ("route.openshift.io/Route", {"ingress": [says("Admitted True")]}, "healthy"),
    ("route.openshift.io/Route", {"ingress": [says("Admitted False HostAlreadyClaimed")]}, "failing"),
    (SCALED, says("Ready True", "Active False ScalerNotActive", "Fallback False NoFallbackFound"), "healthy"),
    (SCALED, says("Ready True", "Fallback True"), "failing"),
    (SCALED, says("Ready True", "Paused True"), "healthy paused"),
    (KNATIVE, says("Ready Unknown RevisionMissing"), "progressing"),
    (KNATIVE, says("Ready False RevisionMissing"), "failing"),
    ("serving.knative.dev/Revision", says("Ready True", "Active False TimedOut"), "healthy"),
    (POSTGRES, says("LastBackupSucceeded False LastBackupFailed", phase="Cluster in healthy state"), "healthy"),
    (POSTGRES, {"phase": "Waiting for the instances to become active"}, "progressing"),
    (POSTGRES, {"phase": "Waiting for user action"}, "progressing paused blocked"),
    (POSTGRES, {"phase": "Unable to create required cluster objects"}, "failing"),
    (POSTGRES, says("Ready False", "cnpg.io/hibernation True Hibernated"), "healthy paused"),
    (KAFKA, says("NotReady True Creating"), "progressing"),
    (KAFKA, says("NotReady True UnforceableProblem"), "failing"),
    (KAFKA, says("Ready True", "Warning True InvalidConfiguration"), "healthy"),
    (PROMETHEUS, says("Available Degraded SomePodsNotReady", "Reconciled True"), "progressing"),
    (PROMETHEUS, says("Available True", "Reconciled False ReconciliationFailed"), "failing"),
    (ELASTIC, {"phase": "Ready", "health": "yellow"}, "healthy"),
    (ELASTIC, {"phase": "Ready", "health": "unknown"}, "progressing"),
    (ELASTIC, {"phase": "ApplyingChanges", "health": "red"}, "failing retrying"),
    ("kibana.k8s.elastic.co/Kibana", {"health": "red"}, "progressing"),
    (RABBIT, says("AllReplicasReady True", "ReconcileSuccess True", "NoWarnings False MemoryDiffers"), "healthy"),
    (RABBIT, says("AllReplicasReady False NotAllPodsReady", "ClusterAvailable True"), "progressing"),
    (RABBIT, says("AllReplicasReady True", "ReconcileSuccess False Error"), "failing"),
]


@pytest.mark.parametrize(("kind", "status", "expected"), KINDS)
def test_the_most_used_kinds(kind, status, expected):
    assert outcome(read(status, kind=kind)) == expected


def test_a_row_of_the_table_applies_only_to_its_group():
    assert outcome(read(says("Ready False RevisionMissing"), kind="example.com/Service")) == "progressing"


@pytest.mark.parametrize(("wanted", "expected"), [(["new"], "healthy"), (["new", "old"], "progressing")])
def test_a_route_waits_only_for_the_gateways_that_it_names(wanted, expected):
    parents = [
        says("Accepted False @1", parentRef={"name": "old"}),
        says("Accepted True @2", parentRef={"name": "new"}),
    ]
    spec = {"parentRefs": [{"name": name} for name in wanted]}
    assert outcome(read({"parents": parents}, spec, HTTP_ROUTE)) == expected


def paused_by(reason, **fields):
    return says("Paused True", phase="Paused", pauseConditions=[{"reason": reason}], **fields)


CANARY = {"strategy": {"canary": {"steps": [{"pause": {"duration": "1m"}}, {"pause": {}}]}}}
BY_HAND = {"strategy": {"blueGreen": {"autoPromotionEnabled": False}}}
BY_TIMER = {"strategy": {"blueGreen": {"autoPromotionSeconds": 30}}}
ROLLED = {"phase": "Paused", "currentPodHash": "b", "stableRS": "b"}
PAUSES = {
    "a timed step": (CANARY, paused_by("CanaryPauseStep", currentStepIndex=0), "progressing"),
    "an endless step": (CANARY, paused_by("CanaryPauseStep", currentStepIndex=1), "progressing paused blocked"),
    "an old pause": (CANARY, paused_by("CanaryPauseStep", currentStepIndex=1, observedGeneration="1"), "progressing"),
    "an inconclusive analysis": (CANARY, paused_by("InconclusiveAnalysisRun"), "progressing paused blocked"),
    "promotion by hand": (BY_HAND, paused_by("BlueGreenPause"), "progressing paused blocked"),
    "promotion by a timer": (BY_TIMER, paused_by("BlueGreenPause"), "progressing"),
    "paused when done": ({"paused": True}, ROLLED, "healthy paused"),
    "paused mid-way": ({"paused": True}, ROLLED | {"stableRS": "a"}, "progressing paused blocked"),
}


@pytest.mark.parametrize(("spec", "status", "expected"), PAUSES.values(), ids=PAUSES)
def test_a_rollout_is_blocked_only_by_a_pause_that_needs_a_person(spec, status, expected):
    assert outcome(read(status, spec, ROLLOUT)) == expected


def test_an_aborted_rollout_of_any_vendor_is_final():
    status = {"observedGeneration": "2", "phase": "Degraded", "message": "RolloutAborted: metric failed"}
    verdict = read(status, kind="example.com/Rollout")
    assert (outcome(verdict), cause_of(verdict)) == ("failing final", "RolloutAborted: metric failed")


DOWN = [
    {"type": "Available", "status": "False", "message": "no replica is up"},
    {"type": "Degraded", "status": "True", "message": "no replica is up"},
]
MESSAGES = {
    "a message alone": ({"conditions": DOWN}, "no replica is up"),
    "a reason and a message": (says("Ready False Creating one\n\tmoment"), "Creating: one moment"),
    "a reason alone": (says("Ready False SyncFailed"), "Ready is False: SyncFailed"),
    "a phase alone": ({"phase": "Pending"}, "phase is Pending"),
    "the sign with a message": (says("Failed True", "Synced False Denied no right"), "Denied: no right"),
    "escapes": ({"error": "\x1b[31mred\x1b[0m"}, "red"),
    "a long one": ({"error": "x" * 5000}, "x" * 299 + "…"),
    "an old one": ({"error": "full", "observedGeneration": 1}, "its controller has not reported on generation 2"),
}


@pytest.mark.parametrize(("status", "expected"), MESSAGES.values(), ids=MESSAGES)
def test_the_message_quotes_the_controller(status, expected):
    assert cause_of(read(status)) == expected


class Unreadable(dict):
    def get(self, *_):
        raise AssertionError("It was read.")

    items = get


def test_only_a_bounded_part_of_a_huge_status_is_read():
    status = {
        "conditions": [Unreadable(), *[condition("Ready True")] * 1000],
        "listeners": [Unreadable(), *[{}] * 1000],
        "deep": {"deeper": Unreadable()},
        **{f"field{number}": {} for number in range(1000)},
        "far": Unreadable(),
    }
    assert read(status).health is Health.HEALTHY


KEYS = st.sampled_from([
    "conditions", "type", "status", "reason", "message", "severity", "phase", "health", "error", "ready", "abort",
    "observedGeneration", "parents", "parentRef", "parentRefs", "name", "listeners", "pauseConditions", "paused",
    "currentStepIndex", "strategy", "canary", "steps", "pause", "replicas", "readyReplicas", "suspend",
])  # fmt: skip
NAMES = st.sampled_from(["Ready", "True", "False", "Failed", "Not", "Stalled", "Paused", "CanaryPauseStep", "1", "-"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | NAMES
JSON = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=12)
CONDITIONS = st.lists(st.fixed_dictionaries(dict.fromkeys(("type", "status", "reason", "message"), NAMES | SCALARS)))
STATUSES = JSON | st.builds(dict, st.dictionaries(KEYS, JSON, max_size=5), conditions=CONDITIONS)


@settings(max_examples=300)
@given(STATUSES, JSON, st.sampled_from([WIDGET, ROLLOUT, ANALYSIS, HTTP_ROUTE, RELEASE]))
def test_any_json_gives_a_consistent_reading(status, spec, kind):
    reading = read(status, spec, kind)
    assert len(cause_of(reading)) <= 300
    assert not has_controls(cause_of(reading))
    assert bool(cause_of(reading)) == (reading.health in (Health.FAILING, Health.PROGRESSING))
    assert (reading.code == "resource-failed") == (reading.health is Health.FAILING)
    assert reading.rest or reading.code != "paused"


def health_of(document):
    try:
        resource = msgspec.convert(document, Resource)
    except msgspec.ValidationError:
        return Health.UNKNOWN
    return by_its_status(Ref(document.get("apiVersion", ""), document.get("kind", "")), resource).health


@pytest.mark.skipif(
    not FIXTURES.exists(), reason=f"Argo CD's cases are kept outside the repository, and {FIXTURES} does not exist."
)
def test_the_rules_mostly_agree_with_argo_cd():
    cases = json.loads(FIXTURES.read_text())["cases"]
    counts = Counter((case["expected"], health_of(case["object"])) for case in cases)
    assert counts["Degraded", Health.HEALTHY] <= 12
    assert counts["Degraded", Health.FAILING] >= 135
    assert counts["Healthy", Health.FAILING] <= 3
