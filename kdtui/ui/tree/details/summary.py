"""What every kind has: its verdict, its metadata, its children and its conditions."""

from collections.abc import Iterator
from datetime import datetime

from rich.text import Text

from kdtui.model.health.wording import absence, age, ready_count, revision_label
from kdtui.model.kubernetes.kstatus import State, conditions_of
from kdtui.model.rollouts.revisions import rollout_step
from kdtui.model.tree import Presence, TreeNode
from kdtui.model.verdict import UNKNOWN
from kdtui.ui.status_styles import glyph, health_style
from kdtui.ui.tree.details.layout import capped, facts, indented, muted, pairs, section, table
from kdtui.ui.tree.details.subject import Subject
from kdtui.ui.widgets.styles import joined, plain


def headline(node: TreeNode) -> Text:
    name = plain(str(node.ref), "bold")
    if _is_unjudged(node):
        return name
    health = node.verdict.health
    return joined(glyph(health), name, plain(absence(node) or health, health_style(health)), gap=" ")


def summary(subject: Subject) -> list[Text]:
    node = subject.node
    metadata = node.entry.metadata
    diagnosis = node.verdict.diagnosis
    chain = diagnosis.chain if diagnosis else ()
    lines = facts(
        Cause=plain(node.verdict.cause, health_style(node.verdict.health)),
        Because=[f"{link.ref}: {link.message}" for link in chain],
        Next=plain(diagnosis.next if diagnosis else "", "accent"),
        Note=node.verdict.note,
        Status=_status(node),
        Ready=ready_count(node),
        Rollout=(rollout_step(node.entry) or [""])[0],
        Namespace=node.ref.namespace,
        Age=age(node, subject.now),
        Node=joined(node.pod.spec.node_name, node.pod.status.pod_ip) if node.pod else "",
        Owners=", ".join(map(str, metadata.owner_references)),
        Labels=pairs(metadata.labels),
        Finalizers=", ".join(metadata.finalizers),
    )
    return indented(lines)


def children(subject: Subject) -> Iterator[Text]:
    return section("Below it", capped([_child(child, subject.now) for child in subject.node.children]))


def conditions(subject: Subject) -> Iterator[Text]:
    pod = subject.node.pod
    rows = []
    for condition in pod.status.conditions if pod else conditions_of(subject.resource):
        why = ": ".join(filter(None, (condition.reason, condition.message)))
        rows.append((condition.type, condition.status, muted(why)))
    return section("Conditions", table(rows))


def _is_unjudged(node: TreeNode) -> bool:
    return node.verdict == UNKNOWN and node.entry.presence in (Presence.PENDING, Presence.FETCHED)


def _status(node: TreeNode) -> str:
    if node.columns:
        return f"{node.columns.status}: {node.status.message}"
    # An object that was not read whole has no status to tell, unless there is a reason why.
    if _is_unjudged(node) or (node.status.state is State.UNKNOWN and not node.entry.note):
        return ""
    return f"{node.status.state}: {node.status.message}"


def _child(node: TreeNode, now: datetime) -> Text:
    state = node.columns.status if node.columns else ready_count(node)
    extra = joined(revision_label(node), age(node, now))
    extra.stylize("muted")
    return joined(joined(glyph(node.verdict.health), str(node.ref), gap=" "), state, extra)
