"""An autoscaler's range and metrics."""

from collections.abc import Iterator

from rich.text import Text

from kdtui.model.health.edges import mapping, mappings, scale_target_of
from kdtui.model.kubernetes.objects import Document
from kdtui.ui.tree.details.layout import ago, facts, pairs, section, text_of
from kdtui.ui.tree.details.subject import Subject


def autoscaler(subject: Subject) -> Iterator[Text]:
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
