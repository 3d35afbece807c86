"""One object in full: puts the sections in their order."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from rich.text import Text

from kdtui.model.health.wording import absence, age, cause_of, note_of, ready_count, step_words
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kstatus import State, conditions_of
from kdtui.model.kubernetes.objects import ClusterEvent
from kdtui.model.rollouts.revisions import progress_of
from kdtui.model.rollouts.wording import progress_words, revision_label
from kdtui.model.time import brief
from kdtui.model.tree import Presence, TreeNode
from kdtui.model.verdict import UNKNOWN
from kdtui.ui.status_styles import WORSE_STYLE, glyph, glyph_for, health_style
from kdtui.ui.tree.details import families
from kdtui.ui.tree.details.containers import containers
from kdtui.ui.tree.details.subject import Subject, capped, facts, indented, muted, pairs, section, table
from kdtui.ui.widgets.text import joined, plain

_FAMILIES: dict[kinds.Kind, Callable[[Subject], Iterator[Text]]] = {
    **dict.fromkeys(kinds.ROUTES, families.route),
    kinds.SERVICE: families.service,
    kinds.INGRESS: families.ingress,
    kinds.AUTOSCALER: families.autoscaler,
    kinds.CLAIM: families.claim,
    kinds.CONFIG_MAP: families.keys,
    kinds.CRON_JOB: families.cron_job,
    kinds.NODE: families.node,
}


def describe(subject: Subject, neighbours: Iterable[Text]) -> Iterator[Text]:
    ref = subject.node.ref
    family = next((family for kind, family in _FAMILIES.items() if ref.is_a(kind)), None)
    # With no spec at hand, a family would tell its defaults as if they were facts.
    is_known = subject.resource.spec is not None or subject.answers.document is not None
    yield headline(subject.node)
    if problem := subject.answers.document_problem:
        yield plain(f"  It cannot be read in full: {problem}", "progressing")
    yield from summary(subject)
    yield from neighbours
    if family and is_known:
        yield from family(subject)
    # These families list what is below them in their own way.
    if not ref.is_a(kinds.CRON_JOB, kinds.SERVICE):
        yield from section("Below it", capped([_child(child, subject.now) for child in subject.node.children]))
    yield from containers(subject)
    yield from conditions(subject)
    yield from events(subject)


def headline(node: TreeNode) -> Text:
    name = plain(str(node.ref), "bold")
    if _is_unjudged(node):
        return name
    health = node.verdict.health
    if node.verdict.is_worse:
        return joined(glyph_for(node.verdict), name, plain("ready, but worse", WORSE_STYLE), gap=" ")
    return joined(glyph(health), name, plain(absence(node) or health, health_style(health)), gap=" ")


def summary(subject: Subject) -> list[Text]:
    node = subject.node
    metadata = node.entry.metadata
    diagnosis = node.verdict.diagnosis
    chain = diagnosis.chain if diagnosis else ()
    progress = progress_of(node.entry)
    lines = facts(
        Cause=plain(cause_of(node.verdict), health_style(node.verdict.health)),
        Because=[f"{link.subject}: {link.symptom}" for link in chain],
        Next=plain(step_words(diagnosis.step) if diagnosis and diagnosis.step else "", "accent"),
        Note=note_of(node.verdict),
        Status=_status(node),
        Ready=ready_count(node),
        Rollout=progress_words(progress) if progress else "",
        Namespace=node.ref.namespace,
        Age=age(node, subject.now),
        Node=joined(node.pod.spec.node_name, node.pod.status.pod_ip) if node.pod else "",
        Owners=", ".join(map(str, metadata.owner_references)),
        Labels=pairs(metadata.labels),
        Finalizers=", ".join(metadata.finalizers),
    )
    return indented(lines)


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


def events(subject: Subject) -> Iterator[Text]:
    """An object's own events of either type, with the warnings of all below it."""
    answers = subject.answers
    # A warning may be both listed and watched. The watch has its latest count, so that one wins.
    known = {event.metadata.uid: event for event in (*(answers.events or ()), *subject.warnings)}
    # Times are in whole seconds. Within one, the name tells the order, since it ends in a finer time.
    newest_first = sorted(known.values(), key=lambda event: (event.time, event.metadata.name), reverse=True)
    lines = capped([_event(event, subject) for event in newest_first])
    if answers.events_problem:
        lines.append(muted(f"Normal events cannot be listed: {answers.events_problem}"))
    elif not lines and answers.events is not None:
        lines.append(muted("None"))
    return section("Events", lines)


def _event(event: ClusterEvent, subject: Subject) -> Text:
    about = event.involved_object
    is_its_own = str(about) == str(subject.node.ref)
    return joined(
        muted(f"{brief(subject.now - event.time):>4} ago"),
        "" if is_its_own else about.name,
        plain(f"Warning {event.headline}", "progressing") if event.is_warning else muted(event.headline),
        event.message,
    )
