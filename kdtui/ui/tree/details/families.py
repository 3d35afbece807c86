"""The sections that only one family of kinds has, such as a Service's endpoints or a CronJob's last runs."""

from collections.abc import Iterator
from datetime import datetime

from rich.text import Text

from kdtui.model.health.edges import scale_target_of, selector_of
from kdtui.model.health.wording import cause_of
from kdtui.model.kubernetes.json_values import Document, mapping, mappings
from kdtui.model.kubernetes.kstatus import conditions_of
from kdtui.model.kubernetes.objects import Endpoint, EndpointSlice, Resource
from kdtui.model.time import brief, parse_time
from kdtui.model.tree import TreeNode
from kdtui.ui.status_styles import glyph
from kdtui.ui.tree.details.subject import Subject, ago, capped, facts, muted, pairs, section, table, text_of, texts_of
from kdtui.ui.widgets.text import joined, plain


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


def node(subject: Subject) -> Iterator[Text]:
    """A node. Its conditions are told as those of any kind are."""
    resource = subject.resource
    room = mapping(resource.get("status.allocatable"))
    lines = facts(
        Cordoned="yes" if resource.get("spec.unschedulable") else "",
        Taints=[_taint(taint) for taint in mappings(resource.get("spec.taints"))],
        Room_for=", ".join(f"{name} {amount}" for name, amount in room.items() if amount != "0"),
        Kubelet=text_of(resource.get("status.nodeInfo.kubeletVersion")),
    )
    return section("Node", lines)


def _taint(taint: Document) -> str:
    value = f"={taint['value']}" if taint.get("value") else ""
    return f"{taint.get('key')}{value}:{taint.get('effect')}"


def autoscaler(subject: Subject) -> Iterator[Text]:
    """An autoscaler's range and metrics."""
    resource = subject.resource
    readings = {
        _name(metric): _source(metric).get("current") for metric in mappings(resource.get("status.currentMetrics"))
    }
    metrics = []
    for metric in mappings(resource.get("spec.metrics")):
        reading = _amount(mapping(readings.get(_name(metric)))) or "unknown"
        metrics.append(f"{_name(metric)}: {reading}, target {_amount(mapping(_source(metric).get('target')))}")
    current = resource.count("status.currentReplicas")
    wanted = resource.count("status.desiredReplicas")
    lines = facts(
        Target="/".join(scale_target_of(subject.node.entry)),
        Range=f"{resource.count('spec.minReplicas', 1)} to {resource.count('spec.maxReplicas')} replicas",
        # It reports that it wants none while it cannot work the number out.
        Replicas=f"{current} now, {wanted} wanted" if wanted else str(current or ""),
        Metrics=metrics,
        Scaled=ago(resource.get("status.lastScaleTime"), subject.now),
    )
    return section("Autoscaler", lines)


def _source(metric: Document) -> Document:
    """A metric of type `ContainerResource` keeps the rest under `containerResource`."""
    kind = text_of(metric.get("type"))
    return mapping(metric.get(kind[:1].lower() + kind[1:]))


def _name(metric: Document) -> str:
    source = _source(metric)
    custom = mapping(source.get("metric"))
    name = text_of(source.get("name") or custom.get("name"))
    if labels := pairs(mapping(custom.get("selector")).get("matchLabels")):
        name += f"{{{labels}}}"
    holder = source.get("container") or mapping(source.get("describedObject")).get("name")
    return f"{name} of {holder}" if holder else name


def _amount(value: Document) -> str:
    if "averageUtilization" in value:
        return f"{value['averageUtilization']}%"
    if "averageValue" in value:
        return f"{value['averageValue']} a pod"
    return text_of(value.get("value"))


def cron_job(subject: Subject) -> Iterator[Text]:
    """A CronJob: when it runs, and how its last runs went."""
    resource = subject.resource
    lines = facts(
        Schedule=text_of(resource.get("spec.schedule")),
        Time_zone=text_of(resource.get("spec.timeZone")) or muted("that of the controller manager"),
        Suspended="yes" if resource.get("spec.suspend") else "",
        Overlap=text_of(resource.get("spec.concurrencyPolicy")),
        Last_run=ago(resource.get("status.lastScheduleTime"), subject.now),
        Succeeded=ago(resource.get("status.lastSuccessfulTime"), subject.now),
    )
    yield from section("CronJob", lines)
    runs = sorted(subject.node.children, key=lambda job: job.entry.metadata.created, reverse=True)
    yield from section("Last runs", capped(table(_run(job, subject.now) for job in runs)) or [muted("None")])


def _run(job: TreeNode, now: datetime) -> tuple[Text, Text, Text]:
    name = joined(glyph(job.verdict.health), str(job.ref), gap=" ")
    return name, muted(ago(job.entry.metadata.creation_timestamp, now)), _outcome(job)


def _outcome(job: TreeNode) -> Text:
    resource = job.entry.resource
    met = {condition.type: condition for condition in conditions_of(resource) if condition.status == "True"}
    if failure := met.get("Failed"):
        return plain(": ".join(filter(None, ["failed", cause_of(job.verdict) or failure.reason])), "failing")
    if "Complete" in met:
        started = parse_time(resource.get("status.startTime"))
        ended = parse_time(resource.get("status.completionTime"))
        return plain(f"succeeded in {brief(ended - started)}" if started and ended else "succeeded")
    if job.entry.deleted:
        return muted("deleted")
    return plain("suspended" if "Suspended" in met else cause_of(job.verdict) or "running")


def claim(subject: Subject) -> Iterator[Text]:
    resource = subject.resource
    asked = text_of(resource.get("spec.resources.requests.storage"))
    given = text_of(resource.get("status.capacity.storage"))
    lines = facts(
        Phase=text_of(resource.get("status.phase")),
        Class=text_of(resource.get("spec.storageClassName")) or "none",
        Size=f"{given}, {asked} asked for" if given and given != asked else asked,
        Access=", ".join(texts_of(resource.get("spec.accessModes"))),
        Volume=text_of(resource.get("spec.volumeName")) or "none yet",
    )
    return section("Claim", lines)


def keys(subject: Subject) -> Iterator[Text]:
    """A ConfigMap's keys, without their values, which may be whole files. Of a Secret, only the metadata is read."""
    document = subject.answers.document or {}
    names = [*mapping(document.get("data")), *mapping(document.get("binaryData"))]
    return section("Keys", capped([plain(name) for name in names]))
