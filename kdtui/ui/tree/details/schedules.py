"""A CronJob: when it runs, and how its last runs went."""

from collections.abc import Iterator
from datetime import datetime

from rich.text import Text

from kdtui.model.kubernetes.kstatus import conditions_of
from kdtui.model.time import brief, parse_time
from kdtui.model.tree import TreeNode
from kdtui.ui.status_styles import glyph
from kdtui.ui.tree.details.layout import ago, capped, facts, muted, section, table, text_of
from kdtui.ui.tree.details.subject import Subject
from kdtui.ui.widgets.styles import joined, plain


def cron_job(subject: Subject) -> Iterator[Text]:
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
        return plain(": ".join(filter(None, ["failed", job.verdict.cause or failure.reason])), "failing")
    if "Complete" in met:
        started = parse_time(resource.get("status.startTime"))
        ended = parse_time(resource.get("status.completionTime"))
        return plain(f"succeeded in {brief(ended - started)}" if started and ended else "succeeded")
    if job.entry.deleted:
        return muted("deleted")
    return plain("suspended" if "Suspended" in met else job.verdict.cause or "running")
