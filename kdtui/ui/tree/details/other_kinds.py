"""The sections that are particular to a node, an autoscaler, a CronJob, a claim or a ConfigMap."""

from collections.abc import Iterator
from datetime import datetime

from rich.text import Text

from kdtui.model.health.edges import scale_target_of
from kdtui.model.health.wording import cause_of
from kdtui.model.kubernetes.json_values import Document, mapping, mappings
from kdtui.model.kubernetes.kstatus import conditions_of
from kdtui.model.time import brief, parse_time
from kdtui.model.tree import TreeNode
from kdtui.ui.status_styles import glyph
from kdtui.ui.tree.details.subject import Subject, ago, capped, facts, muted, pairs, section, table, text_of, texts_of
from kdtui.ui.widgets.text import joined, plain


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


# What holds data: a claim or a ConfigMap. Of a Secret, only the metadata is ever read.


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
    """Only their names, since a value may be a whole file."""
    document = subject.answers.document or {}
    names = [*mapping(document.get("data")), *mapping(document.get("binaryData"))]
    return section("Keys", capped([plain(name) for name in names]))
