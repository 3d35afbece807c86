"""Where a shell opens, what it runs, and how its end is told."""

import re
from collections.abc import Iterable

from msgspec import Struct

from kdtui.model.errors import KdtuiError
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.kubernetes.pod import Container, Pod
from kdtui.model.time import LONG_AGO
from kdtui.model.tree import SpecStatus, TreeNode

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
# Not the user's own TERM, since few images know such terminals as kitty's.
_START_SHELL = "export TERM=xterm-256color; command -v bash >/dev/null 2>&1 && exec bash; exec sh"
# Some runtimes report a missing program as its output and exit code. This word tells them from a shell that ran.
STARTED = "kdtui-shell-started"
COMMAND = ("sh", "-c", f"echo {STARTED}; {_START_SHELL}")
_NOT_THERE = re.compile(r"executable file .*not found|\bsh\W.*no such file", re.IGNORECASE)
_COMMAND_NOT_FOUND = 127
_KILLED = 137


class NoShell(KdtuiError):
    """The container runs, but its image has no `sh`."""

    def __init__(self, site: "Site") -> None:
        super().__init__(f"Container {site.container} of {site.pod} has no shell.")
        self.site = site


class Site(Struct, frozen=True):
    """Where a shell runs."""

    context: str
    pod: Ref
    container: str = ""  # Empty: the pod's default one.

    def __str__(self) -> str:
        place = f"context {self.context} · namespace {self.pod.namespace}"
        return f"{place} · pod {self.pod.name} · container {self.container}"


class Workload(Struct, frozen=True):
    context: str
    ref: Ref  # The topmost owner, or a pod that has none.


def pods_by_workload(statuses: Iterable[SpecStatus]) -> dict[Workload, list[TreeNode]]:
    """Only the pods that have not ended."""
    found: dict[Workload, list[TreeNode]] = {}
    for status in statuses:
        for listed in status.pods:
            node = listed.node
            if node.pod and not node.pod.finished and not node.entry.deleted:
                top = listed.owners[-1] if listed.owners else node.ref
                found.setdefault(Workload(status.context, top), []).append(node)
    return found


def best_pod(nodes: Iterable[TreeNode]) -> Ref | None:
    pods = {node.ref: node.pod for node in nodes if node.pod and not node.entry.deleted}
    return min(pods, key=lambda ref: _drawbacks(pods[ref]), default=None)


def _drawbacks(pod: Pod) -> tuple[object, ...]:
    """Like kubectl, it prefers the pod that is most likely to stay."""
    is_running = any(status.state.running for status in pod.statuses)
    ready_since = pod.condition("Ready").last_transition_time if pod.ready else None
    restarts = sum(status.restart_count for status in pod.statuses)
    return not is_running, pod.deleting, not pod.ready, ready_since or LONG_AGO, restarts, pod.metadata.created


def default_container(live: Document) -> str:
    """An annotation that names no container is passed over."""
    spec = live["spec"]
    names: list[str] = [container["name"] for container in [*spec["containers"], *spec.get("initContainers", ())]]
    wanted: str = live["metadata"].get("annotations", {}).get(_DEFAULT_CONTAINER, "")
    return wanted if wanted in names else names[0]


def container_named(pod: Pod, name: str) -> Container:
    for container in pod.containers:
        if container.name == name:
            return container
    raise KdtuiError(f"Pod/{pod.metadata.name} has no container {name}.")


def check_running(pod: Pod, name: str) -> None:
    state = container_named(pod, name).status.state
    if state.running:
        return
    why = state.terminated or (state.waiting and state.waiting.reason) or "it has not started"
    message = f"Container {name} of Pod/{pod.metadata.name} is not running: {why}."
    if others := [status.name for status in pod.statuses if status.state.running]:
        message += f" Open the pod's row to choose one that is: {', '.join(others)}."
    raise KdtuiError(message)


def failure_to_start(site: Site, said: str, exit_code: int | None = None) -> KdtuiError:
    if exit_code == _COMMAND_NOT_FOUND or _NOT_THERE.search(said):
        return NoShell(site)
    return KdtuiError(f"No shell could be started in {site.pod}: {said.strip() or f'exit {exit_code}'}")


def interruption(site: Site, end: int | KdtuiError, *, pod_is_deleted: bool) -> str:
    """Why a shell ended, if the user did not end it. `end` is its exit code, or what broke the connection."""
    if pod_is_deleted:
        return f"{site.pod} has been deleted."
    if isinstance(end, KdtuiError):
        return str(end)
    if end == _KILLED:
        return f"The shell was killed, as happens when container {site.container} stops."
    return ""
