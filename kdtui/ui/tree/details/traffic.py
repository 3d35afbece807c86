"""A Service, and what leads to Services: an Ingress, or a route of the Gateway API."""

from collections.abc import Iterator

from rich.text import Text

from kdtui.model.health.edges import selector_of
from kdtui.model.kubernetes.json_values import Document, mapping, mappings
from kdtui.model.kubernetes.objects import Endpoint, EndpointSlice, Resource
from kdtui.ui.tree.details.subject import Subject, capped, facts, muted, pairs, section, table, text_of, texts_of
from kdtui.ui.widgets.text import plain


def service(subject: Subject) -> Iterator[Text]:
    resource = subject.resource
    alias = text_of(resource.get("spec.externalName"))
    cluster_ip = text_of(resource.get("spec.clusterIP"))
    lines = facts(
        Type=text_of(resource.get("spec.type", "ClusterIP")),
        Alias_of=alias,
        Cluster_IP="none: it is headless" if cluster_ip == "None" else cluster_ip,
        External=", ".join([*_addresses_of(resource), *texts_of(resource.get("spec.externalIPs"))]),
        Ports=[_port(port) for port in mappings(resource.get("spec.ports"))],
        Selector=pairs(resource.get("spec.selector")),
    )
    yield from section("Service", lines)
    if not alias:
        yield from _endpoints(subject)


def _addresses_of(resource: Resource) -> list[str]:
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


def ingress(subject: Subject) -> Iterator[Text]:
    resource = subject.resource
    lines = facts(
        Class=text_of(resource.get("spec.ingressClassName")),
        Address=", ".join(_addresses_of(resource)),
        TLS=[_certificate(each) for each in mappings(resource.get("spec.tls"))],
    )
    yield from section("Ingress", lines)
    rows = []
    for rule in mappings(resource.get("spec.rules")):
        for path in mappings(mapping(rule.get("http")).get("paths")):
            address = f"{rule.get('host', '*')}{path.get('path', '')}"
            rows.append((address, _ingress_backend(mapping(path.get("backend"))), muted(text_of(path.get("pathType")))))
    if default := mapping(resource.get("spec.defaultBackend")):
        rows.append(("anything else", _ingress_backend(default), muted("")))
    yield from section("Rules", table(rows))


def route(subject: Subject) -> Iterator[Text]:
    resource = subject.resource
    lines = facts(
        Hosts=", ".join(texts_of(resource.get("spec.hostnames"))),
        Parents=[_reference(parent, "Gateway") for parent in mappings(resource.get("spec.parentRefs"))],
    )
    yield from section("Route", lines)
    rows = []
    for rule in mappings(resource.get("spec.rules")):
        matches = ", ".join(map(_match, mappings(rule.get("matches")))) or "anything"
        backends = mappings(rule.get("backendRefs"))
        for backend in backends:
            weight = f"weight {backend.get('weight', 1)}" if len(backends) > 1 else ""
            rows.append((matches, f"→ {_reference(backend, 'Service')}", muted(weight)))
        if not backends:
            filters = ", ".join(text_of(each.get("type")) for each in mappings(rule.get("filters")))
            rows.append((matches, "no backend", muted(filters)))
    yield from section("Backends", table(rows))


def _certificate(tls: Document) -> str:
    hosts = ", ".join(texts_of(tls.get("hosts"))) or "any host"
    secret = tls.get("secretName")
    return f"{hosts} with Secret/{secret}" if secret else f"{hosts} with the controller's own certificate"


def _ingress_backend(backend: Document) -> str:
    if service := mapping(backend.get("service")):
        port = mapping(service.get("port"))
        return f"→ Service/{service.get('name')}:{port.get('number') or port.get('name')}"
    return f"→ {_reference(mapping(backend.get('resource')), '')}"


def _reference(reference: Document, usual_kind: str) -> str:
    part = reference.get("port") or reference.get("sectionName")
    suffix = f":{part}" if part else ""
    elsewhere = f" in {reference['namespace']}" if reference.get("namespace") else ""
    return f"{reference.get('kind', usual_kind)}/{reference.get('name')}{suffix}{elsewhere}"


def _match(match: Document) -> str:
    """A header is only named, since its value may be a credential."""
    method = match.get("method")
    # An HTTPRoute's method is a verb. A GRPCRoute's is a service with one of its methods.
    if isinstance(method, dict):
        method = f"{method.get('service', '*')}/{method.get('method', '*')}"
    headers = [f"header {header.get('name')}" for header in mappings(match.get("headers"))]
    parameters = [f"parameter {parameter.get('name')}" for parameter in mappings(match.get("queryParams"))]
    words = [text_of(method), text_of(mapping(match.get("path")).get("value")), *headers, *parameters]
    return " ".join(filter(None, words)) or "anything"
