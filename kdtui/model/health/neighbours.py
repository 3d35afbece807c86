"""Finds the objects that a tree needs or is reached by, and the broken ones that belong to no tree."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from msgspec.structs import replace

from kdtui.model.health.edges import Key, gateways_of, label_keys, selector_of, targets_of, tls_secrets_of
from kdtui.model.health.empty_services import workloads_selected
from kdtui.model.health.lookup import ABSENT, Lookup, Unknown, those_known
from kdtui.model.health.scaling import scale_target
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.kstatus import NOT_FOUND, State, Status
from kdtui.model.kubernetes.objects import Ref, ref_to
from kdtui.model.kubernetes.template import Need
from kdtui.model.tree import Entry, Presence, Relation, TreeNode
from kdtui.model.verdict import UNKNOWN, Health, Hint, Verdict

NEIGHBOUR_KINDS = (
    *(kinds.SERVICE, kinds.INGRESS, *kinds.ROUTES, kinds.GATEWAY, kinds.NETWORK_POLICY),
    *(kinds.AUTOSCALER, kinds.DISRUPTION_BUDGET, kinds.CLAIM, kinds.CONFIG_MAP, *kinds.PRODUCERS),
)
_MOST_PODS = 10  # The pods of one workload are much alike, and it may have thousands.


def with_its_neighbours(root: TreeNode, lookup: Lookup) -> TreeNode:
    if not root.ref.uid or root.entry.deleted:
        return root
    if root.ref.is_a(kinds.SERVICE):
        found = _leading_to(root.entry, lookup)
    elif root.ref.is_a(kinds.INGRESS):
        found = _producers_of(tls_secrets_of(root.entry), root.ref.namespace, lookup)
    else:
        found = _around_a_workload(root, lookup)
    return replace(root, related=tuple({neighbour.ref: neighbour for neighbour in found}.values()))


def _around_a_workload(root: TreeNode, lookup: Lookup) -> Iterator[TreeNode]:
    namespace = root.ref.namespace
    pods = list(islice((node.pod for node in _present(root) if node.pod), _MOST_PODS))
    # A custom owner has no template of its own, but the workloads that it makes have.
    holders = [root] if root.entry.resource.template else [each for each in root.children[:_MOST_PODS] if not each.old]
    templates = [template for holder in holders if (template := holder.entry.resource.template)]
    # A pod may have more labels than its template, such as the role that it has been elected to.
    label_sets = [*(template.labels for template in templates), *(pod.metadata.labels for pod in pods)]
    keys = list({key for labels in label_sets for key in label_keys(namespace, labels)})

    def selecting(kind: Kind) -> list[Entry]:
        candidates = those_known(lookup.pointing_at(kind, keys)) if keys else ()
        return [candidate for candidate in candidates if _selects_any(candidate, label_sets)]

    # A chart's migration often has the labels of its application, but a Job serves no traffic.
    services = [] if root.ref.is_a(kinds.JOB, kinds.CRON_JOB) else selecting(kinds.SERVICE)
    yield from _judged(services, Relation.SERVICE, lookup)
    for service in services:
        yield from _leading_to(service, lookup)
    if root.entry.resource.get("spec.replicas") is not None:
        autoscalers = lookup.pointing_at(kinds.AUTOSCALER, [Key(root.ref.kind, namespace, root.ref.name)])
        yield from _judged(those_known(autoscalers), Relation.AUTOSCALER, lookup)
    yield from _judged(selecting(kinds.DISRUPTION_BUDGET), Relation.BUDGET, lookup)
    yield from _judged(selecting(kinds.NETWORK_POLICY), Relation.POLICY, lookup)
    # A StatefulSet's claims are named only in its pods.
    claims = (Need(kinds.CLAIM, name) for pod in pods for name in pod.claims)
    for need in dict.fromkeys([*(need for template in templates for need in template.needs), *claims]):
        yield from _needed(need, root, lookup)
    for name in sorted({pod.spec.node_name for pod in pods} - {""}):
        yield _only_named(ref_to(kinds.NODE, "", name), Relation.NODE)


def _present(node: TreeNode) -> Iterator[TreeNode]:
    yield node
    for child in node.children:
        if not (child.old or child.entry.deleted):
            yield from _present(child)


def _selects_any(entry: Entry, label_sets: Sequence[Mapping[str, str]]) -> bool:
    selector = selector_of(entry)
    return selector is not None and any(map(selector.matches, label_sets))


def _judged(entries: Iterable[Entry], relation: Relation, lookup: Lookup) -> Iterator[TreeNode]:
    return (replace(lookup.judged(entry), children=(), relation=relation) for entry in entries)


def _only_named(ref: Ref, relation: Relation) -> TreeNode:
    """Nodes and Secrets are read only when a symptom asks for one."""
    return TreeNode(Entry(ref, Presence.PENDING), Status(State.UNKNOWN, "Loading…"), UNKNOWN, relation=relation)


def _leading_to(service: Entry, lookup: Lookup) -> Iterator[TreeNode]:
    namespace = service.ref.namespace
    keys = [Key(kinds.SERVICE.name, namespace, service.ref.name)]
    ingresses = those_known(lookup.pointing_at(kinds.INGRESS, keys))
    yield from _judged(ingresses, Relation.INGRESS, lookup)
    yield from _producers_of([name for ingress in ingresses for name in tls_secrets_of(ingress)], namespace, lookup)
    routes = [route for kind in kinds.ROUTES for route in those_known(lookup.pointing_at(kind, keys))]
    yield from _judged(routes, Relation.ROUTE, lookup)
    gateways = (lookup.get(kinds.GATEWAY, namespace, name) for route in routes for name in gateways_of(route))
    yield from _judged((gateway for gateway in gateways if isinstance(gateway, Entry)), Relation.GATEWAY, lookup)


def _producers_of(secrets: Sequence[str], namespace: str, lookup: Lookup) -> Iterator[TreeNode]:
    keys = [Key(kinds.SECRET.name, namespace, name) for name in secrets]
    for kind in kinds.PRODUCERS if keys else ():
        yield from _judged(those_known(lookup.pointing_at(kind, keys)), Relation.PRODUCER, lookup)


def _needed(need: Need, root: TreeNode, lookup: Lookup) -> Iterator[TreeNode]:
    ref = ref_to(need.kind, root.ref.namespace, need.name)
    relation = Relation.CLAIM if need.kind == kinds.CLAIM else Relation.CONFIG
    if need.kind == kinds.SECRET:
        yield _only_named(ref, relation)
        yield from _producers_of([need.name], ref.namespace, lookup)
        return
    found = lookup.get(need.kind, ref.namespace, ref.name)
    if isinstance(found, Unknown):
        yield _only_named(ref, relation)
    elif found is not ABSENT:
        yield from _judged([found], relation, lookup)
    elif not need.is_optional:
        is_unnoticed = root.verdict.health is Health.HEALTHY  # Pods that need it now say so themselves.
        hints = (Hint("it does not exist, so the next pod will not start"),) if is_unnoticed else ()
        yield TreeNode(Entry(ref, Presence.MISSING), NOT_FOUND, Verdict(Health.UNKNOWN, hints=hints), relation=relation)


def orphans_in(namespace: str, lookup: Lookup) -> Iterator[Ref]:
    """The broken Services, Ingresses, routes and autoscalers that are no workload's neighbours, and so show nowhere."""
    homes = set()
    for service in those_known(lookup.all(kinds.SERVICE, namespace)):
        selector = selector_of(service)
        if not selector:
            continue
        if workloads_selected(namespace, selector, lookup) or lookup.pods(namespace, selector):
            homes.add(Key(kinds.SERVICE.name, namespace, service.ref.name))
        # An operator's Service may be empty on purpose, as that of a database's replicas is while it has none.
        elif not service.metadata.owner_references and not lookup.judged(service).verdict.rest:
            yield service.ref
    for kind in (kinds.INGRESS, *kinds.ROUTES):
        homeless = (entry for entry in those_known(lookup.all(kind, namespace)) if homes.isdisjoint(targets_of(entry)))
        yield from (entry.ref for entry in homeless if lookup.judged(entry).is_broken)
    for autoscaler in those_known(lookup.all(kinds.AUTOSCALER, namespace)):
        if not isinstance(scale_target(autoscaler, lookup), Entry) and lookup.judged(autoscaler).is_broken:
            yield autoscaler.ref
