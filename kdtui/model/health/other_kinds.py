"""The rules for the rarer built-in kinds, where kstatus sees no more than that they exist."""

from kdtui.model.health.facts import OwnerFacts, is_live, worst_child
from kdtui.model.health.rules import A_RETRY, at_rest, awaiting, failing, says
from kdtui.model.health.workloads import SCALED_TO_ZERO, refused
from kdtui.model.kubernetes.kstatus import conditions_of
from kdtui.model.rollouts.revisions import is_observed
from kdtui.model.verdict import HEALTHY, Diagnosis, Health, Verdict


def judge_other_kind(facts: OwnerFacts) -> Verdict | None:
    rule = _RULES.get((facts.ref.group, facts.ref.kind))
    return rule(facts) if rule else None


def _api_service(facts: OwnerFacts) -> Verdict:
    """It is unavailable for as long as its server takes to start, so that is no fault of its own."""
    available = next((each for each in conditions_of(facts.resource) if each.type == "Available"), None)
    if available and available.status == "True":
        return HEALTHY
    why = says(available) if available else ""
    return awaiting(Diagnosis("unavailable", facts.ref, why or "it is not available yet", is_lasting=True))


def _autoscaler(facts: OwnerFacts) -> Verdict:
    """Metrics come minutes after the pods, and in many a test cluster never. So their lack holds up nothing."""
    for condition in conditions_of(facts.resource):
        is_obstacle = condition.type in ("AbleToScale", "ScalingActive") and condition.status == "False"
        if not is_obstacle or condition.reason == "ScalingDisabled":  # That means only that its target is at zero.
            continue
        if condition.reason == "InvalidSelector":
            return failing(Diagnosis("cannot-scale", facts.ref, says(condition), patience=A_RETRY))
        return at_rest(f"it is not scaling: {says(condition)}")
    return HEALTHY


def _ingress(facts: OwnerFacts) -> Verdict:
    """Many controllers serve an Ingress without ever giving it an address."""
    return HEALTHY if facts.resource.get("status.loadBalancer.ingress") else at_rest("it has no address")


def _replication_controller(facts: OwnerFacts) -> Verdict:
    controller = facts.resource
    wanted = controller.count("spec.replicas", 1)
    available = controller.count("status.availableReplicas")
    on_its_way = awaiting(Diagnosis("rolling-out", facts.ref, f"Available: {available}/{wanted}"))
    if not is_observed(controller):
        return on_its_way
    if refusal := facts.true_condition("ReplicaFailure"):
        return refused(facts, says(refusal))
    pods = worst_child([child for child in facts.children if is_live(child)])
    if pods.diagnosis:
        return pods
    if available < wanted or controller.count("status.replicas") > wanted or pods.health is Health.PROGRESSING:
        return on_its_way
    return HEALTHY if wanted else at_rest(SCALED_TO_ZERO)


_RULES = {
    ("apiregistration.k8s.io", "APIService"): _api_service,
    ("autoscaling", "HorizontalPodAutoscaler"): _autoscaler,
    ("networking.k8s.io", "Ingress"): _ingress,
    ("", "ReplicationController"): _replication_controller,
}
