"""One object in full, as `kubectl describe` would tell it."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.text import Text

from kdtui.model.diagnosis.containers import ContainerFacts, judge_container
from kdtui.model.kstatus import conditions_of
from kdtui.model.objects import ClusterEvent, Condition, Ref
from kdtui.model.pod import Container
from kdtui.model.time import brief
from kdtui.model.tree import TreeNode
from kdtui.model.wording import absence, age, ready_count, revision_label
from kdtui.model.workload import rollout_step
from kdtui.ui.status_styles import glyph, health_style
from kdtui.ui.widgets.styles import joined, plain

_MOST_BELOW = 30


def describe(node: TreeNode, warnings: list[ClusterEvent], now: datetime) -> Iterator[Text]:
    metadata = node.entry.metadata
    pod = node.pod
    health = node.verdict.health
    state = plain(absence(node) or health, health_style(health))
    yield joined(glyph(health), plain(str(node.ref), "bold"), state, gap=" ")
    yield from _facts(
        Cause=plain(node.verdict.cause, health_style(health)),
        Next=node.verdict.diagnosis.next if node.verdict.diagnosis else "",
        Note=node.verdict.note,
        Status=f"{node.columns.status if node.columns else node.status.state}: {node.status.message}",
        Ready=ready_count(node),
        Rollout=(rollout_step(node.entry) or [""])[0],
        Namespace=node.ref.namespace,
        Age=age(node, now),
        Node=joined(pod.spec.node_name, pod.status.pod_ip) if pod else "",
        Owners=", ".join(map(str, metadata.owner_references)),
        Labels=", ".join(f"{key}={value}" for key, value in metadata.labels.items()),
        Finalizers=", ".join(metadata.finalizers),
    )
    conditions = pod.status.conditions if pod else conditions_of(node.entry.resource)
    containers = pod.containers if pod else ()
    yield from _section(
        "Containers", [line for container in containers for line in _container(node.ref, container, now)]
    )
    yield from _section("Below it", [_child(child, now) for child in node.children[:_MOST_BELOW]])
    if len(node.children) > _MOST_BELOW:
        yield plain(f"  …and {len(node.children) - _MOST_BELOW:,} more", "muted")
    yield from _section("Conditions", list(map(_condition, conditions)))
    newest = sorted(warnings, key=lambda warning: warning.time, reverse=True)[:_MOST_BELOW]
    warning_lines = [_warning(warning, node.ref, now) for warning in newest]
    yield from _section("Warning events", warning_lines or [plain("None", "muted")])


def _facts(**facts: Text | str) -> Iterator[Text]:
    for name, value in facts.items():
        if len(value):
            yield joined(plain(f"  {name.replace('_', ' '):<10}", "muted"), value, gap=" ")


def _section(title: str, lines: Sequence[Text]) -> Iterator[Text]:
    if lines:
        yield from (Text(), plain(title, "bold"), *(Text.assemble("  ", line) for line in lines))


def _container(pod: Ref, container: Container, now: datetime) -> Iterator[Text]:
    status = container.status
    state = status.state
    role = plain("" if container.role == "regular" else container.role, "muted")
    yield joined(glyph(judge_container(ContainerFacts(pod, container, now)).health), container.name, role, gap=" ")
    if state.running:
        since = f" for {brief(now - state.running.started_at)}" if state.running.started_at else ""
        word = f"running{since}, {'ready' if status.ready else 'not ready'}"
    else:
        waiting = (state.waiting.reason, state.waiting.message) if state.waiting else ()
        word = ": ".join(filter(None, [state.name, *waiting]))
    ended = status.last_ended.exit if status.last_ended else None
    ago = f", {brief(now - ended.finished_at)} ago" if ended and ended.finished_at else ""
    ports = (f"{port.container_port}/{port.protocol} {port.name}".strip() for port in container.spec.ports)
    yield from _facts(
        Image=container.spec.image,
        State=word,
        Ports=", ".join(ports),
        Restarts=str(status.restart_count or ""),
        Last_exit=joined(f"{ended}{ago}", ended.message) if ended else "",
    )


def _child(node: TreeNode, now: datetime) -> Text:
    state = node.columns.status if node.columns else ready_count(node)
    extra = joined(revision_label(node), age(node, now))
    extra.stylize("muted")
    return joined(joined(glyph(node.verdict.health), str(node.ref), gap=" "), state, extra)


def _condition(condition: Condition) -> Text:
    why = ": ".join(filter(None, (condition.reason, condition.message)))
    return joined(f"{condition.type:<25}", f"{condition.status:<5}", plain(why, "muted"))


def _warning(warning: ClusterEvent, own: Ref, now: datetime) -> Text:
    about = "" if warning.involved_object.uid == own.uid else warning.involved_object.name
    return joined(
        plain(f"{brief(now - warning.time):>4} ago", "muted"),
        about,
        plain(warning.headline, "progressing"),
        warning.message,
    )
