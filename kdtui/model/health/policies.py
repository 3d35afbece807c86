"""What NetworkPolicies let through. A network may not enforce them at all, so all of this is only a hint."""

from collections.abc import Sequence

from kdtui.model.health.traffic import Port, target_ports
from kdtui.model.kubernetes.objects import Document, mappings
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.tree import Entry

DNS_PORT = 53


def governing(policies: Sequence[Entry], direction: str) -> list[Entry]:
    """Those that limit "Ingress" or "Egress"."""
    return [policy for policy in policies if direction in _directions(policy)]


def closes_a_service(policies: Sequence[Entry], services: Sequence[Entry], pods: Sequence[Entry]) -> str:
    """Says which Service nobody at all may reach. Policies add up, so one rule that opens a port is enough."""
    limiting = governing(policies, "Ingress")
    for service in services if limiting else ():
        ports = [_aliases(port, pods) for port in target_ports(service)]
        if ports and not any(allows(limiting, "ingress", aliases) for aliases in ports):
            return f"no policy lets anything reach port {target_ports(service)[0]}, to which {service.ref} leads"
    return ""


def allows(policies: Sequence[Entry], rules_key: str, port: set[Port]) -> bool:
    """For any peer. `port` has one port's number and name."""
    rules = (rule for policy in policies for rule in mappings(policy.resource.get(f"spec.{rules_key}")))
    return any(not rule.get("ports") or any(_covers(each, port) for each in mappings(rule["ports"])) for rule in rules)


def _directions(policy: Entry) -> list[str]:
    written = policy.resource.get("spec.policyTypes")
    implied = ["Ingress", "Egress"] if policy.resource.get("spec.egress") else ["Ingress"]
    return written if isinstance(written, list) and written else implied


def _covers(allowed: Document, port: set[Port]) -> bool:
    first, last = allowed.get("port"), allowed.get("endPort")
    if isinstance(first, int) and isinstance(last, int):
        return any(isinstance(alias, int) and first <= alias <= last for alias in port)
    return first is None or any(first == alias for alias in port)


def _aliases(port: Port, pods: Sequence[Entry]) -> set[Port]:
    specs = (pod.object.spec for pod in pods if isinstance(pod.object, Pod))
    pairs = {(each.container_port, each.name) for spec in specs for one in spec.containers for each in one.ports}
    return {port, *(alias for pair in pairs if port in pair for alias in pair if alias)}
