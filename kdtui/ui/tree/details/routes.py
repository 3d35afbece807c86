"""What leads to Services: an Ingress, or a route of the Gateway API."""

from collections.abc import Iterator

from rich.text import Text

from kdtui.model.health.edges import mapping, mappings
from kdtui.model.kubernetes.objects import Document
from kdtui.ui.tree.details.layout import facts, muted, section, table, text_of, texts_of
from kdtui.ui.tree.details.services import addresses_of
from kdtui.ui.tree.details.subject import Subject


def ingress(subject: Subject) -> Iterator[Text]:
    resource = subject.resource
    lines = facts(
        Class=text_of(resource.get("spec.ingressClassName")),
        Address=", ".join(addresses_of(resource)),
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
