"""Finds a workload's neighbours, and judges each."""

from collections.abc import Iterator

from kdtui.model.health import edges
from kdtui.model.health.claims import judge_claim
from kdtui.model.health.edges import Key, selector_of
from kdtui.model.health.lookup import Lookup
from kdtui.model.health.policies import closes_a_service, governing
from kdtui.model.health.producers import judge_custom
from kdtui.model.health.routes import judge_ingress, judge_route
from kdtui.model.health.rules import at_rest, failing
from kdtui.model.health.scaling import judge_autoscaler, judge_budget
from kdtui.model.health.traffic import judge_service, selects_nothing
from kdtui.model.health.workload import Workload
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.template import Need
from kdtui.model.tree import Entry, Presence, Related, TreeNode
from kdtui.model.verdict import HEALTHY, UNKNOWN, Health, Verdict


def neighbours_of(workload: Workload, around: Lookup) -> tuple[Related, ...]:
    selecting = _selecting(workload, around)
    services = [entry for entry in selecting if entry.ref.is_a(kinds.SERVICE)]
    # A chart's migration often has the labels of its application, but a Job serves no traffic.
    if workload.root.ref.is_a(kinds.JOB, kinds.CRON_JOB):
        services = []
    found = [
        *(_service(service, workload, around) for service in services),
        *(related for service in services for related in routes_to(service, around)),
        *_autoscalers(workload, around),
        *(
            Related(entry, "budget", judge_budget(entry))
            for entry in selecting
            if entry.ref.is_a(kinds.DISRUPTION_BUDGET)
        ),
        *_policies([entry for entry in selecting if entry.ref.is_a(kinds.NETWORK_POLICY)], services, workload),
        *(related for need in workload.needs for related in _needed(need, workload, around)),
        *_nodes(workload),
    ]
    return tuple({related.entry.ref: related for related in found}.values())


def routes_to(service: Entry, around: Lookup) -> Iterator[Related]:
    namespace = service.ref.namespace
    for entry in around.pointing_at(Key(kinds.SERVICE.name, namespace, service.ref.name)):
        if entry.ref.is_a(kinds.INGRESS):
            yield Related(entry, "ingress", judge_ingress(entry, around))
        elif entry.ref.kind in kinds.ROUTES:
            yield Related(entry, "route", judge_route(entry, around))
            gateways = (around.get(Key(edges.GATEWAY, namespace, name)) for name in edges.gateways_of(entry))
            yield from (Related(gateway, "gateway", judge_custom(gateway)) for gateway in gateways if gateway)


def judge_as_a_neighbour(root: TreeNode, around: Lookup) -> Verdict | None:
    """For a tree whose root is of such a kind. None if that adds nothing to its own verdict."""
    entry = root.entry
    if not entry.object or entry.deleted:
        return None
    if entry.ref.is_a(kinds.SERVICE):
        return _judge_named_service(root, around)
    if entry.ref.is_a(kinds.CLAIM):
        return judge_claim(entry, around)
    if entry.ref.is_a(kinds.DISRUPTION_BUDGET):
        return judge_budget(entry)
    return judge_leader(entry, around)


def judge_leader(entry: Entry, around: Lookup) -> Verdict | None:
    """For the kinds that lead to another object by its name."""
    if entry.ref.is_a(kinds.INGRESS):
        return judge_ingress(entry, around)
    if entry.ref.is_a(kinds.AUTOSCALER):
        return judge_autoscaler(entry, around)
    return judge_route(entry, around) if entry.ref.kind in kinds.ROUTES else None


def _judge_named_service(root: TreeNode, around: Lookup) -> Verdict | None:
    diagnosis, selector = root.verdict.diagnosis, selector_of(root.entry)
    if diagnosis and diagnosis.code == "no-pods" and root.verdict.health is Health.FAILING and selector:
        return failing(selects_nothing(root.entry, selector, around))
    return judge_service(root.entry, (), around) if root.verdict.health is Health.HEALTHY else None


def _selecting(workload: Workload, around: Lookup) -> list[Entry]:
    keys = {key for labels in workload.label_sets for key in edges.label_keys(workload.namespace, labels)}
    candidates = {entry.ref.uid: entry for key in keys for entry in around.pointing_at(key)}
    selecting = [entry for entry in candidates.values() if workload.is_selected_by(selector_of(entry))]
    return sorted(selecting, key=lambda entry: entry.ref.name)


def _service(service: Entry, workload: Workload, around: Lookup) -> Related:
    return Related(service, "service", judge_service(service, workload.pods_selected_by(selector_of(service)), around))


def _autoscalers(workload: Workload, around: Lookup) -> Iterator[Related]:
    ref = workload.root.ref
    for entry in around.pointing_at(Key(ref.kind, ref.namespace, ref.name)):
        if entry.ref.is_a(kinds.AUTOSCALER):
            yield Related(entry, "autoscaler", judge_autoscaler(entry, around, has_target=True))


def _policies(policies: list[Entry], services: list[Entry], workload: Workload) -> Iterator[Related]:
    hint = closes_a_service(policies, services, workload.pods)
    first_to_limit = governing(policies, "Ingress")[:1]
    for policy in policies:
        yield Related(policy, "policy", at_rest(hint) if hint and policy in first_to_limit else HEALTHY)


def _needed(need: Need, workload: Workload, around: Lookup) -> Iterator[Related]:
    key = Key(need.kind, workload.namespace, need.name)
    entry = around.get(key)
    relation = "claim" if need.kind == kinds.CLAIM.name else "config"
    ref = Ref("v1", need.kind, workload.namespace, need.name)
    if entry:
        yield Related(entry, relation, judge_claim(entry, around) if relation == "claim" else HEALTHY)
    elif not around.lacks(key):
        yield Related(Entry(ref, Presence.PENDING), relation, UNKNOWN)
    elif not need.is_optional:
        # Pods that need it now say so themselves.
        is_unnoticed = workload.root.verdict.health is Health.HEALTHY
        note = "it does not exist, so the next pod will not start" if is_unnoticed else ""
        yield Related(Entry(ref, Presence.MISSING), relation, Verdict(Health.UNKNOWN, note=note))
    if need.kind == kinds.SECRET.name:
        yield from (Related(producer, "producer", judge_custom(producer)) for producer in around.pointing_at(key))


def _nodes(workload: Workload) -> Iterator[Related]:
    """They are read only when a symptom asks for one, so here they are only named."""
    names = {pod.object.spec.node_name for pod in workload.pods if isinstance(pod.object, Pod)}
    for name in sorted(names - {""}):
        yield Related(Entry(Ref("v1", kinds.NODE.name, name=name), Presence.PENDING), "node", UNKNOWN)
