"""A Service: its ports, and where they lead."""

from collections.abc import Iterator

from rich.text import Text

from kdtui.model.health.edges import mappings, selector_of
from kdtui.model.kubernetes.endpoints import Endpoint, EndpointSlice
from kdtui.model.kubernetes.objects import Document, Resource
from kdtui.ui.tree.details.layout import capped, facts, muted, pairs, section, table, text_of, texts_of
from kdtui.ui.tree.details.subject import Subject
from kdtui.ui.widgets.styles import plain


def service(subject: Subject) -> Iterator[Text]:
    resource = subject.resource
    alias = text_of(resource.get("spec.externalName"))
    cluster_ip = text_of(resource.get("spec.clusterIP"))
    lines = facts(
        Type=text_of(resource.get("spec.type", "ClusterIP")),
        Alias_of=alias,
        Cluster_IP="none: it is headless" if cluster_ip == "None" else cluster_ip,
        External=", ".join([*addresses_of(resource), *texts_of(resource.get("spec.externalIPs"))]),
        Ports=[_port(port) for port in mappings(resource.get("spec.ports"))],
        Selector=pairs(resource.get("spec.selector")),
    )
    yield from section("Service", lines)
    if not alias:
        yield from _endpoints(subject)


def addresses_of(resource: Resource) -> list[str]:
    """Those of a Service's or an Ingress's load balancer."""
    points = mappings(resource.get("status.loadBalancer.ingress"))
    return [text_of(point.get("hostname") or point.get("ip")) for point in points]


def _port(port: Document) -> str:
    named = f"{port.get('port')}/{port.get('protocol', 'TCP')} {port.get('name', '')}".strip()
    on_nodes = f", node port {port['nodePort']}" if port.get("nodePort") else ""
    return f"{named} → {port.get('targetPort') or port.get('port')}{on_nodes}"


def _endpoints(subject: Subject) -> Iterator[Text]:
    if slices := subject.answers.slices:
        rows = [_endpoint(endpoint, each) for each in slices for endpoint in each.endpoints or ()]
        return section("Endpoints", capped(table(rows)) or [muted("None")])
    selector = selector_of(subject.node.entry)
    rows = []
    for node in subject.pods:
        pod = node.pod
        is_near = node.ref.namespace == subject.node.ref.namespace and not node.entry.deleted
        if selector and pod and is_near and not pod.finished and selector.matches(pod.metadata.labels):
            rows.append((pod.status.pod_ip, str(node.ref), _readiness(is_ready=pod.ready, is_leaving=pod.deleting)))
    return section("Pods of this spec that it selects", capped(table(rows)) or [muted("None")])


def _endpoint(endpoint: Endpoint, holder: EndpointSlice) -> tuple[str, str, Text]:
    ports = ",".join(str(port.port) for port in holder.ports or () if port.port)
    address = ", ".join(f"[{each}]" if ":" in each else each for each in endpoint.addresses)
    target = str(endpoint.target_ref) if endpoint.target_ref.name else ""
    state = _readiness(
        is_ready=endpoint.conditions.ready is not False, is_leaving=bool(endpoint.conditions.terminating)
    )
    return f"{address}:{ports}" if ports else f"{address}, no port", target, state


def _readiness(*, is_ready: bool, is_leaving: bool) -> Text:
    if is_leaving:
        return muted("terminating")
    return plain("ready", "healthy") if is_ready else plain("not ready", "progressing")
