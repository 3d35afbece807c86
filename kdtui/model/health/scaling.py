"""The rules for autoscalers and disruption budgets as neighbours."""

from datetime import timedelta
from difflib import get_close_matches

from kdtui.model.errors import did_you_mean
from kdtui.model.health.commands import kubectl
from kdtui.model.health.edges import scale_target_of
from kdtui.model.health.lookup import Lookup
from kdtui.model.health.rules import at_rest, failing
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import mappings
from kdtui.model.time import parse_time
from kdtui.model.tree import Entry
from kdtui.model.verdict import HEALTHY, Diagnosis, Verdict

_TIME_FOR_METRICS = timedelta(minutes=5)  # They lag behind new pods.
_SCALABLE = {kind.name: kind for kind in (kinds.DEPLOYMENT, kinds.STATEFUL_SET)}


def judge_autoscaler(autoscaler: Entry, around: Lookup, *, has_target: bool = False) -> Verdict:
    return (None if has_target else _has_no_target(autoscaler, around)) or _by_its_conditions(autoscaler, around)


def judge_budget(budget: Entry) -> Verdict:
    """It holds up no rollout, only the draining of a node."""
    resource = budget.resource
    expected = resource.count("status.expectedPods")
    all_are_well = 0 < expected <= resource.count("status.currentHealthy")
    if all_are_well and not resource.count("status.disruptionsAllowed"):
        return at_rest("it allows no eviction even with every pod well, so their nodes cannot be drained")
    return HEALTHY


def _has_no_target(autoscaler: Entry, around: Lookup) -> Verdict | None:
    kind, name = scale_target_of(autoscaler)
    namespace = autoscaler.ref.namespace
    candidates = [workload for workload in around.workloads(namespace) if workload.ref.kind == kind]
    names = [workload.ref.name for workload in candidates]
    meant = get_close_matches(name, names, n=1)
    around.rely_on([workload for workload in candidates if workload.ref.name in meant])
    answer = around.ask(_SCALABLE[kind], namespace, name) if kind in _SCALABLE and name not in names else None
    if not answer or answer.entry:
        return None
    message = f"it scales {kind}/{name}, which does not exist.{did_you_mean(name, names)}".removesuffix(".")
    fix = f"Correct scaleTargetRef, or delete it: {kubectl('edit', autoscaler.ref)}"
    return failing(Diagnosis("cannot-scale", autoscaler.ref, message, next=fix))


def _by_its_conditions(autoscaler: Entry, around: Lookup) -> Verdict:
    for condition in mappings(autoscaler.resource.get("status.conditions")):
        statement = (condition.get("type"), condition.get("status"))
        reason, message = condition.get("reason"), str(condition.get("message"))
        if statement == ("ScalingLimited", "True") and reason == "TooManyReplicas":
            return at_rest(f"it is at its maximum of {autoscaler.resource.count('spec.maxReplicas')}, and wants more")
        # ScalingDisabled means only that its target is at zero.
        if statement in (("AbleToScale", "False"), ("ScalingActive", "False")) and reason != "ScalingDisabled":
            due = (parse_time(condition.get("lastTransitionTime")) or autoscaler.metadata.created) + _TIME_FOR_METRICS
            if around.now < due:
                around.look_again(due)
                return at_rest(f"it is not scaling: {message}")
            fix = f"See that metrics are served, and that the pods have requests: {kubectl('describe', autoscaler.ref)}"
            return failing(Diagnosis("cannot-scale", autoscaler.ref, f"it is not scaling: {message}", next=fix))
    return HEALTHY
