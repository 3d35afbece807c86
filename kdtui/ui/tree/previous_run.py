"""The log of a container's previous run."""

from collections.abc import Iterable, Sequence

from rich.text import Text
from textual.widget import Widget

from kdtui.discovery.engine import Engine
from kdtui.model.health import Health
from kdtui.model.logs import message_of
from kdtui.model.objects import Ref
from kdtui.model.pod import Container, ContainerStatus
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.ui.host import host_of, tell
from kdtui.ui.logs.line_text import as_written
from kdtui.ui.viewer import Viewer
from kdtui.ui.widgets.styles import plain

_PREVIOUS_LINES = 10_000

Candidate = tuple[str, TreeNode, Container]
"""A context, a pod, and one of its containers."""


def containers_of(statuses: Sequence[SpecStatus]) -> list[Candidate]:
    pods = ((status.context, it.node) for status in statuses for it in status.pods if not it.node.entry.deleted)
    return [(context, node, container) for context, node in pods if node.pod for container in node.pod.containers]


def show_previous_run(asker: Widget, candidates: Sequence[Candidate]) -> None:
    """Of a failing pod if there is one, and of the container that has restarted most."""
    if not (found := [it for it in candidates if _has_previous_run(it[2].status)]):
        tell(asker, "Nothing here has restarted, so there is no previous run.")
        return
    context, pod, container = max(found, key=_urgency)
    asker.app.push_screen(_viewer(host_of(asker).engine, context, pod.ref, container))


def _has_previous_run(status: ContainerStatus) -> bool:
    return bool(status.last_ended and (status.restart_count or status.state.waiting))


def _urgency(candidate: Candidate) -> tuple[bool, int]:
    _, pod, container = candidate
    return pod.verdict.health is Health.FAILING, container.status.restart_count


def _viewer(engine: Engine, context: str, pod: Ref, container: Container) -> Viewer:
    run = container.status.last_ended
    assert run

    async def load() -> Iterable[Text]:
        previous = container.status.has_left(run)
        lines = await (await engine.inspect(context)).log(pod, container.name, previous=previous, tail=_PREVIOUS_LINES)
        is_cut = len(lines) >= _PREVIOUS_LINES
        head = [plain(f"──── only the last {len(lines):,} lines ────", "muted")] if is_cut else []
        return [*head, *(as_written(message_of(line)) for line in lines), plain(f"──── {run.exit} ────", "failing")]

    return Viewer(f"{pod.name}/{container.name} · previous run", load, at_end=True)
