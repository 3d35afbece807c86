"""Judges a custom resource: weighs the signs in its status against each other, and adds what its children say."""

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.health.custom import meanings, signs, words
from kdtui.model.health.custom.meanings import Clue
from kdtui.model.health.custom.signs import Sign, name_in
from kdtui.model.health.custom.words import Meaning
from kdtui.model.health.facts import A_RETRY, NO_CURE, SLOW, Facts, worst_child
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import mapping, mappings
from kdtui.model.kubernetes.kstatus import State
from kdtui.model.kubernetes.objects import Ref, Resource
from kdtui.model.rollouts.revisions import is_observed
from kdtui.model.text import printable
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import HEALTHY, PROGRESSING, UNKNOWN, Code, Diagnosis, Health, Rest, Step, Unjudged, Verdict

# The groups with a dot that Kubernetes serves itself. Others under k8s.io, such as Gateway's, come from CRDs.
_BUILT_IN_GROUPS = frozenset(
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination", "discovery"),
        *("events", "flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource", "scheduling"),
        "storage",
    )
)
# The controllers of these kinds give every object a status. Many other kinds only hold settings, and never get one.
_ALWAYS_WITH_A_STATUS = {
    "argoproj.io": ("Application", "Rollout", "AnalysisRun", "Experiment", "Workflow"),
    "cert-manager.io": ("Certificate", "CertificateRequest", "Issuer", "ClusterIssuer"),
    "elasticsearch.k8s.elastic.co": ("Elasticsearch",),
    "external-secrets.io": ("ExternalSecret",),
    "flink.apache.org": ("FlinkDeployment", "FlinkSessionJob"),
    "gateway.networking.k8s.io": ("Gateway", "GatewayClass"),
    "helm.toolkit.fluxcd.io": ("HelmRelease",),
    "kafka.strimzi.io": ("Kafka", "KafkaConnect", "KafkaConnector", "KafkaTopic", "KafkaUser"),
    "keda.sh": ("ScaledObject", "ScaledJob"),
    "kibana.k8s.elastic.co": ("Kibana",),
    "kustomize.toolkit.fluxcd.io": ("Kustomization",),
    "monitoring.coreos.com": ("Prometheus", "Alertmanager", "ThanosRuler"),
    "postgresql.cnpg.io": ("Cluster",),
    "serving.knative.dev": ("Service", "Configuration", "Revision", "Route"),
    "source.toolkit.fluxcd.io": ("GitRepository", "OCIRepository", "Bucket", "HelmChart"),
}
_DEADLINE_EXCEEDED = "ProgressDeadlineExceeded"
_LONGEST_SYMPTOM = 300
_MOST_REPLICAS = 2**31


class _Status(Struct, frozen=True):
    resource: Resource
    clues: list[Clue]  # Only those about the present generation.
    is_behind: bool  # The controller has yet to report on the present generation.
    is_rollout: bool

    def signs_of(self, *wanted: Meaning) -> list[Sign]:
        return [clue.sign for clue in self.clues if clue.meaning in wanted]


def is_custom(ref: Ref) -> bool:
    return "." in ref.group and ref.group not in _BUILT_IN_GROUPS


def judge_custom_resource(facts: Facts) -> Verdict:
    own = by_its_status(facts.ref, facts.resource)
    if own.health is Health.FAILING or own.code is Code.PAUSED:
        return own
    children = worst_child(child for child in facts.children if _speaks(child, own))
    if children.health is Health.FAILING:
        return children
    if own.health is Health.PROGRESSING:
        return own
    if not isinstance(facts.resource.get("status.conditions", []), list | dict):
        return _unreadable(facts, "its conditions are not a list")
    if own.health is Health.HEALTHY:
        return children if children.health is Health.PROGRESSING else own
    if facts.status.state is State.UNKNOWN:
        return _unreadable(facts, facts.status.message)
    if not facts.resource.status and facts.ref.kind in _ALWAYS_WITH_A_STATUS.get(facts.ref.group, ()):
        step = Step(
            "Check that its controller is running, and watches this namespace", ("kubectl", "get", "pods", "-A")
        )
        symptom = "waits for its controller to give it a status"
        return facts.lasting_from(facts.entry.metadata.created + SLOW, Code.RECONCILING, symptom, step=step)
    return replace(children, unjudged=Unjudged.NO_SIGN if facts.resource.status else Unjudged.NO_STATUS)


def judge_rollout(facts: Facts) -> Verdict:
    """An Argo Rollout's status says only that it is late or paused. The pods of its present revision say why."""
    own = by_its_status(facts.ref, facts.resource)
    is_aborted = facts.resource.get("status.abort") is True
    if not is_observed(facts.resource):  # Which of its children are current is still as for an earlier spec.
        return own if own.health is Health.PROGRESSING else PROGRESSING
    present = [child for child in facts.children if not child.old]
    pods = worst_child(child for child in present if child.ref.is_a(kinds.REPLICA_SET))
    if pods.diagnosis and own.health is not Health.HEALTHY and not is_aborted:
        has_passed_its_deadline = facts.condition("Progressing").reason == _DEADLINE_EXCEEDED
        if has_passed_its_deadline:
            symptom = f"{pods.diagnosis.symptom} ({_DEADLINE_EXCEEDED})"
            return Verdict(Health.FAILING, replace(pods.diagnosis, symptom=symptom, is_final=True))
        if pods.lasts and own.health is not Health.FAILING:
            return pods
    return judge_custom_resource(replace(facts, children=present))


def by_its_status(ref: Ref, resource: Resource) -> Verdict:
    """Unknown if there is no sign either way. It takes a spec and a status of any shape, and reads a bounded part."""
    status = _examine(ref, resource)
    rest, is_work_left = _rest_of(status)
    # A failure comes before work, because a controller that retries a failure reports both.
    is_aborted = status.is_rollout and not status.is_behind and resource.get("status.abort") is True
    final_word = _quote(status.signs_of(Meaning.FINAL))
    if failure := final_word or _quote(status.signs_of(Meaning.BAD)) or ("aborted" if is_aborted else ""):
        is_final = bool(final_word) or is_aborted
        is_retrying = not (is_final or rest) and bool(status.signs_of(Meaning.BUSY))
        patience = A_RETRY if is_retrying else NO_CURE
        diagnosis = Diagnosis(Code.RESOURCE_FAILED, ref, failure, patience=patience, is_final=is_final)
        return Verdict(Health.FAILING, diagnosis, rest=rest)
    if rest and is_work_left:
        symptom = f"it is {'suspended' if rest is Rest.SUSPENDED else 'paused'}, and a change is waiting"
        diagnosis = Diagnosis(Code.PAUSED, ref, symptom, is_final=True, is_lasting=True)
        return Verdict(Health.PROGRESSING, diagnosis, rest=rest)
    if rest:
        return Verdict(Health.HEALTHY, rest=rest)
    if work := _work_under_way(status):
        return Verdict(Health.PROGRESSING, Diagnosis(Code.RECONCILING, ref, work))
    return HEALTHY if status.signs_of(Meaning.GOOD) else UNKNOWN


def _speaks(child: TreeNode, parent: Verdict) -> bool:
    """Operators keep their failed runs and earlier attempts, of which a parent that is well has taken account."""
    is_a_run = child.ref.is_a(kinds.JOB, kinds.CRON_JOB) or is_custom(child.ref)
    return child.is_live and not (is_a_run and parent.health is Health.HEALTHY)


def _unreadable(facts: Facts, why: str) -> Verdict:
    symptom = f"its status cannot be read: {why}"
    return Verdict(Health.UNKNOWN, Diagnosis(Code.UNREADABLE_STATUS, facts.ref, symptom, patience=NO_CURE))


def _examine(ref: Ref, resource: Resource) -> _Status:
    clues = meanings.interpret(ref, signs.gather(resource))
    current = [clue for clue in clues if not clue.sign.is_stale]
    stale = [clue for clue in clues if clue.sign.is_stale]
    has_only_old_news = bool(stale) and all(clue.meaning is Meaning.NOTHING for clue in current)
    is_behind = signs.is_behind(mapping(resource.status), resource.metadata.generation, default=has_only_old_news)
    is_rollout = ref.is_a(kinds.ROLLOUT)
    return _Status(resource, current, is_behind or any(clue.is_summary for clue in stale), is_rollout)


def _quote(candidates: list[Sign]) -> str:
    """Quotes the first sign that explains most: one with a message, and among those one that names a failure."""
    if not candidates:
        return ""
    best = max(candidates, key=lambda sign: (bool(sign.message), words.meaning_of(sign.reason) is Meaning.BAD))
    line = printable(" ".join(best.quotation.split())) or "no reason given"
    return line if len(line) <= _LONGEST_SYMPTOM else line[: _LONGEST_SYMPTOM - 1] + "…"


def _work_under_way(status: _Status) -> str:
    resource = status.resource
    if said := _quote(status.signs_of(Meaning.BUSY) or status.signs_of(Meaning.UNREADY)):
        return said
    if status.is_behind:
        return f"its controller has not reported on generation {resource.metadata.generation}"
    if status.is_rollout and _meaning_of_a_pause(resource) is Meaning.BUSY:
        return "in a timed pause"
    wanted = resource.count("spec.replicas")
    for state in ("updated", "ready"):
        # Many kinds keep no such count, so one that is absent says nothing.
        count = resource.count(f"status.{state}Replicas", default=wanted)
        if 0 <= count < wanted < _MOST_REPLICAS:
            return f"{count}/{wanted} replicas {state}"
    unavailable = resource.count("status.unavailableReplicas")
    return f"{unavailable} replicas unavailable" if 0 < unavailable < _MOST_REPLICAS else ""


def _rest_of(status: _Status) -> tuple[Rest | None, bool]:
    """Whether it is at rest on purpose, and whether work is left that will not be done until someone resumes it."""
    resource = status.resource
    if status.is_rollout:
        # The controller reports on a paused Rollout too, so one that is behind is about to hear from it.
        pause = _meaning_of_a_pause(resource) if status.clues and not status.is_behind else Meaning.NOTHING
        return Rest.PAUSED if pause in (Meaning.RESTING, Meaning.HELD) else None, pause is Meaning.HELD
    resting = status.signs_of(Meaning.RESTING, Meaning.HELD)
    if resource.get("spec.suspend") is True or resource.get("spec.suspended") is True:
        rest = Rest.SUSPENDED
    elif resource.get("spec.paused") is True or resource.get("spec.pause") is True:
        rest = Rest.PAUSED
    elif resting:
        said = f"{resting[0].name} {resting[0].value} {resting[0].reason}".lower()
        rest = Rest.SUSPENDED if "suspended" in said else Rest.PAUSED
    else:
        return None, False
    # To suspend an object is itself a change, on which its controller may never report.
    unreported = (resource.metadata.generation or 1) - max(0, resource.count("status.observedGeneration"))
    return rest, (status.is_behind and unreported > 1) or bool(status.signs_of(Meaning.HELD, Meaning.BUSY))


def _meaning_of_a_pause(rollout: Resource) -> Meaning:
    """An Argo Rollout says Paused alike when a timer, a person or nothing at all is awaited. Its spec tells them apart.

    BUSY if the pause ends by itself, HELD if it keeps an update back, and RESTING if no update is under way.
    """
    reasons = [name_in(pause.get("reason")) for pause in mappings(rollout.get("status.pauseConditions"))]
    if rollout.get("spec.paused") is True:
        current = name_in(rollout.get("status.currentPodHash"))
        is_mid_update = not current or current != name_in(rollout.get("status.stableRS"))
        return Meaning.HELD if reasons or is_mid_update else Meaning.RESTING
    if not reasons:
        return Meaning.NOTHING
    return Meaning.BUSY if all(_is_timed(rollout, reason) for reason in reasons) else Meaning.HELD


def _is_timed(rollout: Resource, reason: str) -> bool:
    if reason == "BlueGreenPause":
        return rollout.get("spec.strategy.blueGreen.autoPromotionEnabled") is not False
    steps = rollout.get("spec.strategy.canary.steps")
    index = rollout.count("status.currentStepIndex")
    if reason != "CanaryPauseStep" or not isinstance(steps, list) or not 0 <= index < len(steps):
        return False
    return mapping(mapping(steps[index]).get("pause")).get("duration") is not None
