"""The viewers for one object of the tree."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import yaml
from rich.text import Text

from kdtui.discovery.engine import Engine
from kdtui.model.kstatus import conditions_of
from kdtui.model.logs import message_of
from kdtui.model.objects import ClusterEvent, Condition, Ref, Resource
from kdtui.model.pod import Container
from kdtui.model.pod_health import judge_container
from kdtui.model.time import brief
from kdtui.model.tree import Node, SpecStatus
from kdtui.model.wording import absence, age
from kdtui.model.workload import replica_counts, rollout_step
from kdtui.ui.log_text import as_written
from kdtui.ui.look import glyph, health_style, joined, plain
from kdtui.ui.viewer import Viewer

_PREVIOUS_LINES = 10_000
_MOST_BELOW = 30
_YAML_KEY = re.compile(r"^[\s-]*[\w./-]+:(?= |$)")


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def yaml_lines(document: object) -> Iterator[Text]:
    for line in yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20).splitlines():
        text = plain(line)
        text.highlight_regex(_YAML_KEY, "accent")
        yield text


def yaml_viewer(engine: Engine, context: str, ref: Ref) -> Viewer:
    async def load() -> Iterable[Text]:
        return yaml_lines(await (await engine.inspect(context)).document(ref))

    return Viewer(f"{ref} · YAML as of {engine.clock().astimezone():%H:%M:%S}", load)


def previous_run_viewer(engine: Engine, context: str, pod: Ref, container: Container) -> Viewer:
    run = container.status.last_ended
    assert run

    async def load() -> Iterable[Text]:
        previous = run.number < container.status.restart_count
        lines = await (await engine.inspect(context)).log(pod, container.name, previous=previous, tail=_PREVIOUS_LINES)
        head = [plain(f"──── only the last {_PREVIOUS_LINES:,} lines ────", "muted")] * (len(lines) >= _PREVIOUS_LINES)
        return [*head, *(as_written(message_of(line)) for line in lines), plain(f"──── {run.exit} ────", "failing")]

    return Viewer(f"{pod.name}/{container.name} · previous run", load, at_end=True)


def details_viewer(engine: Engine, status: SpecStatus, node: Node) -> Viewer:
    async def load() -> Iterable[Text]:
        nonlocal node
        roots = current.roots if (current := engine.status(status.name)) else ()
        latest = next((each for root in roots for each in root.walk() if each.ref == node.ref), None)
        node = latest or node
        warnings = [it for each in node.walk() for it in engine.warnings(status.context, each.ref)]
        gone = [] if latest else [plain("It is gone. This is how it was last seen.", "progressing"), Text()]
        return [*gone, *_details(node, warnings, engine.clock())]

    return Viewer(f"{node.ref} · details", load, spec=status.name)


def _details(node: Node, warnings: list[ClusterEvent], now: datetime) -> Iterator[Text]:
    metadata, pod, counts = node.entry.metadata, node.pod, replica_counts(node.entry)
    health = node.verdict.health
    yield joined(
        glyph(health), plain(str(node.ref), "bold"), plain(absence(node) or health, health_style(health)), gap=" "
    )
    yield from _facts(
        Cause=plain(node.verdict.cause, health_style(health)),
        Status=f"{node.columns.status if node.columns else node.status.state}: {node.status.message}",
        Ready=f"{counts[0]}/{counts[1]}" if counts else "",
        Rollout=(rollout_step(node.entry) or [""])[0],
        Namespace=node.ref.namespace,
        Age=age(node, now),
        Node=joined(pod.spec.node_name, pod.status.pod_ip) if pod else "",
        Owners=", ".join(map(str, metadata.owner_references)),
        Labels=", ".join(f"{key}={value}" for key, value in metadata.labels.items()),
        Finalizers=", ".join(metadata.finalizers),
    )
    resource = node.entry.object if isinstance(node.entry.object, Resource) else Resource()
    yield from _section("Containers", [line for it in (pod.containers if pod else ()) for line in _container(it, now)])
    yield from _section("Below it", [_child(child, now) for child in node.children[:_MOST_BELOW]])
    if len(node.children) > _MOST_BELOW:
        yield plain(f"  …and {len(node.children) - _MOST_BELOW:,} more", "muted")
    yield from _section("Conditions", list(map(_condition, pod.status.conditions if pod else conditions_of(resource))))
    newest = sorted(warnings, key=lambda warning: warning.time, reverse=True)[:_MOST_BELOW]
    yield from _section("Warning events", [_warning(it, node.ref, now) for it in newest] or [plain("None", "muted")])


def _facts(**facts: Text | str) -> Iterator[Text]:
    for name, value in facts.items():
        if len(value):
            yield joined(plain(f"  {name.replace('_', ' '):<10}", "muted"), value, gap=" ")


def _section(title: str, lines: Sequence[Text]) -> Iterator[Text]:
    if lines:
        yield from (Text(), plain(title, "bold"), *(Text.assemble("  ", line) for line in lines))


def _container(container: Container, now: datetime) -> Iterator[Text]:
    status, state = container.status, container.status.state
    role = plain("" if container.role == "regular" else container.role, "muted")
    yield joined(glyph(judge_container(container, now, {}).health), container.name, role, gap=" ")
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


def _child(node: Node, now: datetime) -> Text:
    counts, revision = replica_counts(node.entry), node.entry.metadata.revision
    state = node.columns.status if node.columns else f"{counts[0]}/{counts[1]}" if counts else ""
    extra = joined(f"revision {revision}" if revision else "", age(node, now))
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
