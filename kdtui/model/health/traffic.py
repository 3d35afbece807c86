"""The rules for a Service as a neighbour: whether what is sent to it can reach a pod."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from difflib import SequenceMatcher

from kdtui.model.health.commands import kubectl
from kdtui.model.health.edges import selector_of
from kdtui.model.health.lookup import Lookup
from kdtui.model.health.rules import at_rest, failing
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import mappings
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.tree import Entry
from kdtui.model.verdict import HEALTHY, Diagnosis, Verdict

_TIME_FOR_AN_ADDRESS = timedelta(minutes=5)
_NEAR_ENOUGH = 0.6
_MOST_COMPARED = 500

Port = int | str


def target_ports(service: Entry) -> list[Port]:
    ports = (port.get("targetPort") or port.get("port") for port in mappings(service.resource.get("spec.ports")))
    return [port for port in ports if isinstance(port, int | str)]


def declared_ports(pods: Sequence[Entry]) -> set[Port]:
    """By number and by name."""
    specs = (pod.object.spec for pod in pods if isinstance(pod.object, Pod))
    ports = {port for spec in specs for each in (*spec.containers, *spec.init_containers) for port in each.ports}
    return {port.container_port for port in ports} | {port.name for port in ports if port.name}


def judge_service(service: Entry, some_pods: Sequence[Entry], around: Lookup) -> Verdict:
    """`some_pods` are a few that it selects. All are looked at only if those leave a doubt."""
    selector = selector_of(service)
    if selector and not declared_ports(some_pods).issuperset(target_ports(service)):
        pods = around.pods(service.ref.namespace, selector)
        if verdict := _misses_its_ports(service, pods):
            return verdict
    return _lacks_an_address(service, around) or HEALTHY


def selects_nothing(service: Entry, selector: Selector, around: Lookup) -> Diagnosis:
    return Diagnosis(
        "no-pods",
        service.ref,
        f"its selector {selector} matches no pod{_near_miss(service, selector, around)}",
        next=f"Correct the selector, or delete the Service: {kubectl('edit', service.ref)}",
    )


def _misses_its_ports(service: Entry, pods: Sequence[Entry]) -> Verdict | None:
    wanted = target_ports(service)
    declared = declared_ports(pods)
    unknown_names = [port for port in wanted if isinstance(port, str) and port not in declared]
    there_are = ", ".join(sorted(map(str, declared))) or "none"
    if pods and unknown_names:
        message = f"no pod has a port named {unknown_names[0]}; they declare {there_are}"
        # Charts often list a port for metrics that are turned off. A headless Service gives addresses with no port.
        if len(unknown_names) < len(wanted) or service.resource.get("spec.clusterIP") == "None":
            return at_rest(message)
        fix = f"Correct targetPort, or name the container's port: {kubectl('edit', service.ref)}"
        return failing(Diagnosis("wrong-port", service.ref, message, next=fix))
    # A container may listen on a port that it does not declare.
    if declared and (unknown := [port for port in wanted if port not in declared]):
        return at_rest(f"it leads to port {unknown[0]}, but its pods declare only {there_are}")
    return None


def _lacks_an_address(service: Entry, around: Lookup) -> Verdict | None:
    resource = service.resource
    has_address = resource.get("status.loadBalancer.ingress") or resource.get("spec.externalIPs")
    if resource.get("spec.type") != "LoadBalancer" or has_address:
        return None
    refusal = next((event for event in around.events(service.ref) if event.is_warning), None)
    due = service.metadata.created + _TIME_FOR_AN_ADDRESS
    if refusal and around.now >= due:
        message = f"its load balancer has no address: {refusal.message}"
        return failing(Diagnosis("no-address", service.ref, message, next=kubectl("describe", service.ref)))
    if refusal:
        around.look_again(due)
    return at_rest("its load balancer has no address yet")  # Many small clusters never give one.


def _near_miss(service: Entry, selector: Selector, around: Lookup) -> str:
    """The workload whose labels are most alike, if there is one such."""
    likeness = []
    for workload in around.workloads(service.ref.namespace)[:_MOST_COMPARED]:
        template = workload.resource.template
        if template and not workload.ref.is_a(kinds.JOB, kinds.CRON_JOB):
            likeness.append((_likeness(selector, template.labels), workload, template.labels))
    likeness.sort(key=lambda candidate: candidate[0], reverse=True)
    is_a_tie = len(likeness) > 1 and likeness[0][0] == likeness[1][0]
    if not likeness or is_a_tie or likeness[0][0] < _NEAR_ENOUGH:
        return ""
    _, workload, labels = likeness[0]
    around.rely_on([workload])
    unmet = (term.key for term in selector.requirements if not term.matches(labels))
    return f"; {workload.ref} has " + ", ".join(
        f"{key}={labels[key]}" if key in labels else f"no {key}" for key in unmet
    )


def _likeness(selector: Selector, labels: Mapping[str, str]) -> float:
    def of_term(key: str, wanted: str) -> float:
        if key not in labels:  # The value may be there under another key.
            return _NEAR_ENOUGH if wanted in labels.values() else _NEAR_ENOUGH / 2
        return SequenceMatcher(None, wanted, str(labels[key])).ratio()

    return sum(of_term(term.key, term.values[0]) for term in selector.requirements) / len(selector.requirements)
