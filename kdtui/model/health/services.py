"""The rules for Services."""

from kdtui.model.health.facts import OwnerFacts, is_live, worst_child
from kdtui.model.health.rules import at_rest, awaiting, failing, first_verdict
from kdtui.model.kubernetes import kinds
from kdtui.model.rollouts.revisions import replica_counts
from kdtui.model.tree import Entry, Presence
from kdtui.model.verdict import HEALTHY, Diagnosis, Health, Verdict


def judge_service(facts: OwnerFacts) -> Verdict | None:
    if not facts.ref.is_a(kinds.SERVICE):
        return None
    return first_verdict((_is_an_alias, _selects_nothing, _has_no_address, _has_unwell_pods), facts) or HEALTHY


def _is_an_alias(facts: OwnerFacts) -> Verdict | None:
    return HEALTHY if facts.resource.get("spec.type") == "ExternalName" else None


def _selects_nothing(facts: OwnerFacts) -> Verdict | None:
    backends = facts.idle_backends
    if backends is None:
        return None
    if not backends:  # A wait bears it, since its workload may simply not have been applied yet.
        return failing(Diagnosis("no-pods", facts.ref, "its selector matches no pod"))
    if backends[0].presence is Presence.UNREADABLE:
        doubt = f"a {backends[0].ref.kind} that was not saved may be scaled to zero"
        return Verdict(Health.UNKNOWN, note=f"its selector matches no pod, but {doubt}")
    if expected := next(filter(_should_have_pods, backends), None):
        return awaiting(Diagnosis("no-pods", facts.ref, f"waits for the pods of {expected.ref}", is_lasting=True))
    return _has_no_address(facts) or at_rest(f"{backends[0].ref} is meant to have no pods now")


def _should_have_pods(workload: Entry) -> bool:
    if workload.ref.is_a(kinds.JOB, kinds.CRON_JOB):
        return False
    _, wanted = replica_counts(workload) or (0, workload.resource.count("spec.replicas", 1))
    return wanted > 0


def _has_no_address(facts: OwnerFacts) -> Verdict | None:
    service = facts.resource
    has_address = service.get("status.loadBalancer.ingress") or service.get("spec.externalIPs")
    if service.get("spec.type") == "LoadBalancer" and not has_address:
        return awaiting(Diagnosis("no-address", facts.ref, "its load balancer has no address yet"))
    return None


def _has_unwell_pods(facts: OwnerFacts) -> Verdict | None:
    """A chart's migration often has the labels of its application, but a Job serves no traffic."""
    serving = [child for child in facts.children if is_live(child) and not child.ref.is_a(kinds.JOB, kinds.CRON_JOB)]
    verdict = worst_child(serving)
    return verdict if verdict.health in (Health.PROGRESSING, Health.FAILING) else None
