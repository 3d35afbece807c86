"""Judges what leads traffic to pods: Services, Ingresses and routes, and the policies that may keep it out."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

from msgspec.structs import replace

from kdtui.model.health.custom.judge import judge_custom_resource
from kdtui.model.health.edges import backends_of, label_keys, selector_of, tls_secrets_of
from kdtui.model.health.empty_services import TASKS, judge_empty_service
from kdtui.model.health.facts import NO_CURE, Facts, PodFacts, kubectl, worst_child
from kdtui.model.health.lookup import ABSENT, Lookup, Unknown, those_known
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document, mappings
from kdtui.model.kubernetes.pod import Pod, ports_words
from kdtui.model.kubernetes.selector import Selector, label_selector
from kdtui.model.rollouts.revisions import is_observed
from kdtui.model.tree import Entry, TreeNode
from kdtui.model.verdict import HEALTHY, Code, Diagnosis, Health, Hint, Rest, Step, Verdict, worst

Port = int | str

_TIME_FOR_A_LOAD_BALANCER = timedelta(minutes=5)
_TIME_FOR_AN_INGRESS = timedelta(seconds=60)
_NAME_OF_A_NAMESPACE = "kubernetes.io/metadata.name"


def judge_service(facts: Facts) -> Verdict:
    """It is as well as the workloads that it selects, if what is sent to it can reach them."""
    selector = selector_of(facts.entry)
    address = _address(facts)
    if not selector:
        return address
    pods = facts.lookup.pods(facts.ref.namespace, selector)
    if isinstance(pods, Unknown):
        return Verdict(Health.UNKNOWN, Diagnosis(Code.NO_PODS, facts.ref, f"its pods are unknown: {pods.obstacle}"))
    if not pods:
        idle = judge_empty_service(facts, selector)
        return address if idle.rest and address.diagnosis else idle
    if dead_end := leads_to_no_port(facts.entry, pods):
        # A rollout may bring the port, until each workload has a pod of its newest revision.
        are_new = all(map(_has_a_current_pod, facts.lookup.trees_of(pods)))
        return Verdict(Health.FAILING, replace(dead_end, patience=NO_CURE if are_new else None))
    # A chart's migration often has the labels of its application, but a Job serves no traffic.
    serving = worst_child(tree for tree in facts.lookup.trees_of(pods) if not tree.ref.is_a(*TASKS))
    verdict = address if serving.health is Health.UNKNOWN else worst([address, serving])
    hints = filter(None, [_doubtful_port(facts.entry, pods), _closed_port(facts, pods[0])])
    return replace(verdict, hints=tuple(hints))


def _has_a_current_pod(node: TreeNode) -> bool:
    is_current = not node.old and is_observed(node.entry.resource)
    return is_current and (node.pod is not None or any(map(_has_a_current_pod, node.children)))


def _address(facts: Facts) -> Verdict:
    service = facts.resource
    has_address = service.get("status.loadBalancer.ingress") or service.get("spec.externalIPs")
    if service.get("spec.type") != "LoadBalancer" or has_address:
        return HEALTHY
    refusal = next((event for event in facts.events if event.is_warning), None)
    if refusal and facts.lookup.has_passed(facts.entry.metadata.created + _TIME_FOR_A_LOAD_BALANCER):
        step = Step("Fix what the cloud provider refuses, or correct the Service", kubectl("edit", facts.ref))
        return facts.failing(Code.NO_ADDRESS, f"its load balancer has no address: {refusal.message}", step=step)
    return facts.awaiting(Code.NO_ADDRESS, "its load balancer has no address yet")


def leads_to_no_port(service: Entry, pods: Sequence[Entry]) -> Diagnosis | None:
    """Every port of the Service leads to a name that no pod has. A headless Service gives addresses with no port."""
    wanted = _target_ports(service)
    if not wanted or any(isinstance(port, int) for port in wanted) or service.resource.get("spec.clusterIP") == "None":
        return None
    declared = _declared_ports(pods, wanted)
    if not declared.keys().isdisjoint(wanted):
        return None
    step = Step("Correct targetPort, or name the container's port", kubectl("edit", service.ref))
    return Diagnosis(Code.WRONG_PORT, service.ref, _no_such_port(wanted[0], declared), step=step)


def _doubtful_port(service: Entry, pods: Sequence[Entry]) -> Hint | None:
    """Charts often list a port for metrics that are turned off, and a container may listen on one undeclared."""
    wanted = _target_ports(service)
    declared = _declared_ports(pods, wanted)
    undeclared = [port for port in wanted if port not in declared]
    if name := next((port for port in undeclared if isinstance(port, str)), None):
        return Hint(_no_such_port(name, declared))
    if undeclared and declared:
        return Hint(f"it leads to port {undeclared[0]}, but its pods declare only {ports_words(declared)}")
    return None


def _no_such_port(name: Port, declared: Mapping[Port, str]) -> str:
    return f"no pod has a port named {name}; they declare {ports_words(declared)}"


def _target_ports(service: Entry) -> list[Port]:
    ports = (port.get("targetPort") or port.get("port") for port in mappings(service.resource.get("spec.ports")))
    return [port for port in ports if isinstance(port, int | str)]


def _declared_ports(pods: Sequence[Entry], wanted: Sequence[Port]) -> dict[Port, str]:
    """It stops at the pod that has the last of those wanted, which is most often the first of thousands."""
    declared: dict[Port, str] = {}
    for pod in pods:
        if isinstance(pod.object, Pod):
            declared |= pod.object.ports
        if declared.keys() >= set(wanted):
            break
    return declared


def _closed_port(facts: Facts, pod: Entry) -> Hint | None:
    """A network may not enforce policies at all. They add up, so one rule that opens a port is enough."""
    policies = policies_limiting("Ingress", pod, facts.lookup)
    wanted = _target_ports(facts.entry)
    if not (policies and wanted) or any(allows(policies, "Ingress", _aliases(port, pod)) for port in wanted):
        return None
    return Hint(f"{policies[0].ref} lets nothing reach port {wanted[0]}, to which it leads")


def _aliases(port: Port, pod: Entry) -> set[Port]:
    """A port's number and its name."""
    containers = pod.object.spec.containers if isinstance(pod.object, Pod) else ()
    pairs = [(each.container_port, each.name) for container in containers for each in container.ports]
    return {port, *(alias for pair in pairs if port in pair for alias in pair if alias)}


def policies_limiting(direction: str, pod: Entry, lookup: Lookup) -> list[Entry]:
    """The NetworkPolicies that select the pod, and limit its "Ingress" or its "Egress"."""
    labels = pod.metadata.labels
    candidates = those_known(lookup.pointing_at(kinds.NETWORK_POLICY, label_keys(pod.ref.namespace, labels)))
    selecting = (policy for policy in candidates if (selector := selector_of(policy)) and selector.matches(labels))
    return [policy for policy in selecting if direction in _directions(policy)]


def shuts_out(client: PodFacts, service: Entry) -> Diagnosis | None:
    """The policy by which a pod cannot reach any port of a Service in its namespace, if the network enforces it."""
    selector, lookup = selector_of(service), client.lookup
    servers = those_known(lookup.pods(service.ref.namespace, selector)) if selector else ()
    if not servers:
        return None
    server = servers[0]
    ports = {alias for port in _target_ports(service) for alias in _aliases(port, server)}
    for direction, selected, peer in (("Ingress", server, client.entry), ("Egress", client.entry, server)):
        policies = policies_limiting(direction, selected, lookup)
        if policies and ports and not allows(policies, direction, ports, peer):
            symptom = f"it does not let this client reach {service.ref}"
            step = Step("Add a rule for this client, or correct its labels", kubectl("edit", policies[0].ref))
            return Diagnosis(Code.SHUT_OUT, policies[0].ref, symptom, step=step)
    return None


def allows(policies: Sequence[Entry], direction: str, ports: set[Port], peer: Entry | None = None) -> bool:
    """Some rule opens one of these ports, for this pod of the policies' namespace or else for any peer."""
    for policy in policies:
        for rule in mappings(policy.resource.get(f"spec.{direction.lower()}")):
            peers = mappings(rule.get("from") or rule.get("to"))
            has_the_port = not rule.get("ports") or any(_covers(each, ports) for each in mappings(rule["ports"]))
            if has_the_port and (not peer or not peers or any(_may_be(each, peer) for each in peers)):
                return True
    return False


def _may_be(peer: Document, pod: Entry) -> bool:
    """Of a namespace's labels only its name is known, and networks differ on whether a block of addresses has pods."""
    namespaces = label_selector(peer.get("namespaceSelector")).requirements
    by_name = Selector(tuple(term for term in namespaces if term.key == _NAME_OF_A_NAMESPACE))
    if not by_name.matches({_NAME_OF_A_NAMESPACE: pod.ref.namespace}):
        return False
    return label_selector(peer.get("podSelector")).matches(pod.metadata.labels)


def _directions(policy: Entry) -> list[str]:
    written = policy.resource.get("spec.policyTypes")
    implied = ["Ingress", "Egress"] if policy.resource.get("spec.egress") else ["Ingress"]
    return written if isinstance(written, list) and written else implied


def _covers(allowed: Document, ports: set[Port]) -> bool:
    first, last = allowed.get("port"), allowed.get("endPort")
    if isinstance(first, int) and isinstance(last, int):
        return any(isinstance(port, int) and first <= port <= last for port in ports)
    return first is None or any(first == port for port in ports)


def judge_ingress(facts: Facts) -> Verdict:
    """Many controllers serve an Ingress without ever giving it an address."""
    if verdict := _leads_nowhere(facts):
        return verdict
    has_address = bool(facts.resource.get("status.loadBalancer.ingress"))
    hints = [*_absent_certificates(facts), *(() if has_address else _absent_class(facts))]
    return Verdict(Health.HEALTHY, hints=tuple(hints), rest=None if has_address or hints else Rest.NO_ADDRESS)


def judge_route(facts: Facts) -> Verdict:
    own = judge_custom_resource(facts)
    dead_end = _leads_nowhere(facts)
    is_outranked = dead_end is not None and dead_end.health is Health.UNKNOWN and own.health is Health.FAILING
    return own if dead_end is None or is_outranked else dead_end


def _leads_nowhere(facts: Facts) -> Verdict | None:
    for backend in backends_of(facts.entry):
        service = facts.lookup.get(kinds.SERVICE, facts.ref.namespace, backend.service)
        if isinstance(service, Unknown):
            return facts.unchecked(service)
        step = Step("Correct the backend's Service or port, or create that Service", kubectl("edit", facts.ref))
        if service is ABSENT:
            suggestion = facts.did_you_mean(kinds.SERVICE, backend.service)
            symptom = f"it leads to Service/{backend.service}, which does not exist{suggestion}"
            return facts.failing(Code.NO_BACKEND, symptom, step=step, patience=NO_CURE)
        ports = mappings(service.resource.get("spec.ports"))
        # Some controllers take a target port too.
        has_the_port = any(
            backend.port in (each.get("port"), each.get("name"), each.get("targetPort")) for each in ports
        )
        if not (has_the_port or backend.port is None or service.resource.get("spec.type") == "ExternalName"):
            there_are = ", ".join(str(port.get("port")) for port in ports) or "none"
            symptom = f"it leads to port {backend.port} of {service.ref}, which has only {there_are}"
            return facts.failing(Code.NO_BACKEND, symptom, step=step, patience=NO_CURE)
    return None


def _absent_certificates(facts: Facts) -> Iterator[Hint]:
    """A controller serves its default certificate meanwhile. A producer that fails is a broken neighbour itself."""
    for name in tls_secrets_of(facts.entry):
        if facts.lookup.get(kinds.SECRET, facts.ref.namespace, name) is ABSENT:
            yield Hint(f"its TLS Secret {name} does not exist")


def _absent_class(facts: Facts) -> Iterator[Hint]:
    """A controller can serve a class that has no object."""
    name = facts.resource.get("spec.ingressClassName")
    is_due = isinstance(name, str) and facts.lookup.has_passed(facts.entry.metadata.created + _TIME_FOR_AN_INGRESS)
    if is_due and facts.lookup.get(kinds.INGRESS_CLASS, "", name) is ABSENT:
        yield Hint(f"it has no address, and there is no IngressClass {name}")
