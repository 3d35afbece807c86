"""Judges autoscalers and disruption budgets."""

from kdtui.model.health.edges import scale_target_of
from kdtui.model.health.facts import A_RETRY, Facts, kubectl, well_but
from kdtui.model.health.lookup import ABSENT, Absent, Lookup, Unknown, those_known
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import mapping, mappings
from kdtui.model.kubernetes.kstatus import State
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.selector import label_selector
from kdtui.model.tree import Entry
from kdtui.model.verdict import HEALTHY, Code, Step, Verdict

_SCALABLE = {kind.name: kind for kind in (kinds.DEPLOYMENT, kinds.STATEFUL_SET)}


def judge_autoscaler(facts: Facts) -> Verdict:
    """Metrics come minutes after the pods, and in many a test cluster never. So their lack is only a hint."""
    kind_name, name = scale_target_of(facts.entry)
    kind = _SCALABLE.get(kind_name)
    target = scale_target(facts.entry, facts.lookup)
    step = Step("Correct scaleTargetRef, or delete it", kubectl("edit", facts.ref))
    able, active = facts.condition("AbleToScale"), facts.condition("ScalingActive")
    if isinstance(target, Unknown):
        return facts.unchecked(target)
    if kind and target is ABSENT:
        symptom = f"it scales {kind_name}/{name}, which does not exist{facts.did_you_mean(kind, name)}"
        return facts.failing(Code.CANNOT_SCALE, symptom, step=step, patience=A_RETRY)
    # For a target of another kind, only the controller can say that it is not there.
    if not kind and (able.status, able.reason) == ("False", "FailedGetScale"):
        return facts.failing(Code.CANNOT_SCALE, able.says, step=step, patience=A_RETRY)
    if (active.status, active.reason) == ("False", "InvalidSelector"):
        return facts.failing(Code.CANNOT_SCALE, active.says, patience=A_RETRY)
    if active.status != "True" and isinstance(target, Entry) and (lack := _lacks_a_request(facts, target)):
        return well_but(lack)
    for condition in (able, active):
        if condition.status == "False" and condition.reason != "ScalingDisabled":  # Its target is at zero.
            return well_but(f"it is not scaling: {condition.message or condition.reason}")
    limited = facts.condition("ScalingLimited")
    if (limited.status, limited.reason) == ("True", "TooManyReplicas"):
        return well_but(f"it is at its maximum of {facts.resource.count('spec.maxReplicas')}, and wants more")
    return HEALTHY


def scale_target(autoscaler: Entry, lookup: Lookup) -> Entry | Absent | Unknown | None:
    """None for a kind that is not looked up."""
    kind_name, name = scale_target_of(autoscaler)
    kind = _SCALABLE.get(kind_name)
    return lookup.get(kind, autoscaler.ref.namespace, name) if kind else None


def _lacks_a_request(facts: Facts, target: Entry) -> str:
    """Utilization is a share of the request. A LimitRange may add one, so the pods are asked and not the template."""
    template = target.resource.template
    selector = label_selector({"matchLabels": template.labels}) if template and template.labels else None
    pods = those_known(facts.lookup.pods(facts.ref.namespace, selector)) if selector else ()
    pod = pods[0].object if pods else None
    if not isinstance(pod, Pod):
        return ""
    for metric in mappings(facts.resource.get("spec.metrics")):
        source = mapping(metric.get("resource") or metric.get("containerResource"))
        resource = source.get("name")
        if mapping(source.get("target")).get("type") != "Utilization" or resource not in ("cpu", "memory"):
            continue
        if "container" not in source and getattr(pod.spec.resources.requests, resource):
            continue
        for container in pod.containers:
            is_measured = container.role in ("regular", "sidecar") and source.get("container") in (None, container.name)
            if is_measured and not getattr(container.spec.resources.requests, resource):
                return f"it cannot scale, since container {container.name} of {target.ref} has no {resource} request"
    return ""


def judge_budget(facts: Facts) -> Verdict:
    """It holds up no rollout, only the draining of a node."""
    if facts.status.state is State.IN_PROGRESS:
        return facts.awaiting(Code.NOT_CURRENT, facts.status.message)
    budget = facts.resource
    all_are_well = 0 < budget.count("status.expectedPods") <= budget.count("status.currentHealthy")
    if all_are_well and not budget.count("status.disruptionsAllowed"):
        return well_but("it allows no eviction even with every pod well, so their nodes cannot be drained")
    return HEALTHY
