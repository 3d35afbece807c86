"""What each kind of neighbour points at. An index of these edges finds a workload's neighbours with no scan."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from kdtui.model.errors import InputError
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document, mapping, mappings
from kdtui.model.kubernetes.objects import ClusterEvent
from kdtui.model.kubernetes.selector import Selector, label_selector
from kdtui.model.tree import Entry

NODE_IS_COMING = ("TriggeredScaleUp", "Nominated")  # The words of Cluster Autoscaler and of Karpenter.
JOB_HAS_FAILED = (
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "PodFailurePolicy",
    "FailedIndexes",
    "MaxFailedIndexesExceeded",
)


class Key(NamedTuple):
    """An object by the name of its kind, or the pods that have a label."""

    kind: str
    namespace: str
    name: str


class Backend(NamedTuple):
    service: str
    port: int | str | None


def labelled(namespace: str, label: tuple[str, str] | None) -> Key:
    """With no label, every pod."""
    return Key("", namespace, "=".join(map(str, label)) if label else "")


def label_keys(namespace: str, labels: Mapping[str, str]) -> list[Key]:
    """Every selector that matches these labels points at one of these."""
    return [labelled(namespace, None), *(labelled(namespace, label) for label in labels.items())]


def selector_keys(namespace: str, selector: Selector) -> list[Key]:
    required = next((term for term in selector.requirements if term.operator == "In"), None)
    labels = [(required.key, value) for value in required.values] if required else [None]
    return [labelled(namespace, label) for label in labels]


def targets_of(entry: Entry) -> list[Key]:
    """A workload points at its template's labels, so that a selector's keys find it."""
    ref = entry.ref
    if selector := selector_of(entry):
        return selector_keys(ref.namespace, selector)
    if template := entry.resource.template:
        return label_keys(ref.namespace, template.labels)
    if ref.is_a(kinds.INGRESS, *kinds.ROUTES):
        return [Key(kinds.SERVICE.name, ref.namespace, backend.service) for backend in backends_of(entry)]
    if ref.is_a(*kinds.PRODUCERS):
        return [Key(kinds.SECRET.name, ref.namespace, _secret_made_by(entry))]
    if ref.is_a(kinds.AUTOSCALER):
        kind, name = scale_target_of(entry)
        return [Key(kind, ref.namespace, name)]
    return []


def new_nodes_for(namespace: str) -> Key:
    return Key(kinds.NODE.name, namespace, "")


def topic_of(event: ClusterEvent) -> Key | None:
    """For the events that matter beyond their own object: a promise of a node, and the course of a Job that may go."""
    subject = event.involved_object
    if subject.kind == kinds.POD.name and event.reason in NODE_IS_COMING:
        return new_nodes_for(subject.namespace)
    if subject.is_a(kinds.JOB) and event.reason in ("SuccessfulCreate", "Completed", *JOB_HAS_FAILED):
        return Key(kinds.JOB.name, subject.namespace, subject.name)
    return None


def selector_of(entry: Entry) -> Selector | None:
    """Of the pods that it is about. A Service with an empty one has none; for the other kinds that means all."""
    resource = entry.resource
    with suppress(InputError):  # Only in a saved cluster; a server would have refused it.
        if entry.ref.is_a(kinds.SERVICE):
            labels = mapping(resource.get("spec.selector"))
            is_alias = resource.get("spec.type") == "ExternalName"
            return label_selector({"matchLabels": labels}) if labels and not is_alias else None
        if entry.ref.is_a(kinds.NETWORK_POLICY):
            return label_selector(resource.get("spec.podSelector"))
        if entry.ref.is_a(kinds.DISRUPTION_BUDGET) and resource.get("spec.selector") is not None:
            return label_selector(resource.get("spec.selector"))
    return None


def backends_of(entry: Entry) -> list[Backend]:
    """The Services of its own namespace to which an Ingress or a route leads."""
    found = _of_ingress(entry) if entry.ref.is_a(kinds.INGRESS) else _of_route(entry)
    return list(dict.fromkeys(found))


def gateways_of(route: Entry) -> list[str]:
    parents = mappings(route.resource.get("spec.parentRefs"))
    return [str(parent.get("name")) for parent in parents if _is_local(parent, kinds.GATEWAY.name, route)]


def tls_secrets_of(ingress: Entry) -> list[str]:
    names = (tls.get("secretName") for tls in mappings(ingress.resource.get("spec.tls")))
    return [name for name in names if name and isinstance(name, str)]


def _secret_made_by(producer: Entry) -> str:
    resource = producer.resource
    return str(resource.get("spec.secretName") or resource.get("spec.target.name") or producer.ref.name)


def scale_target_of(autoscaler: Entry) -> tuple[str, str]:
    target = mapping(autoscaler.resource.get("spec.scaleTargetRef"))
    return str(target.get("kind")), str(target.get("name"))


def _is_local(reference: Document, kind: str, holder: Entry) -> bool:
    return (reference.get("kind", kind), reference.get("namespace", holder.ref.namespace)) == (
        kind,
        holder.ref.namespace,
    )


def _of_ingress(ingress: Entry) -> Iterator[Backend]:
    rules = mappings(ingress.resource.get("spec.rules"))
    paths = [path for rule in rules for path in mappings(mapping(rule.get("http")).get("paths"))]
    for backend in (ingress.resource.get("spec.defaultBackend"), *(path.get("backend") for path in paths)):
        service = mapping(mapping(backend).get("service"))
        port = mapping(service.get("port"))
        # With this port, AWS's controller takes the name for that of an action in an annotation.
        if service and port.get("name") != "use-annotation":
            yield Backend(str(service.get("name")), _port(port.get("number") or port.get("name")))


def _of_route(route: Entry) -> Iterator[Backend]:
    for rule in mappings(route.resource.get("spec.rules")):
        for backend in mappings(rule.get("backendRefs")):
            if (
                _is_local(backend, kinds.SERVICE.name, route)
                and not backend.get("group")
                and backend.get("weight") != 0
            ):
                yield Backend(str(backend.get("name")), _port(backend.get("port")))


def _port(value: Any) -> int | str | None:
    return value if isinstance(value, int | str) else None
