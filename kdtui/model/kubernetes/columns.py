"""The STATUS, READY and RESTARTS that `kubectl get pods` prints, as of Kubernetes 1.34."""

from msgspec import Struct

from kdtui.model.kubernetes.pod import ContainerStatus, Pod


class Columns(Struct, frozen=True, gc=False):
    status: str
    ready: int
    total: int
    restarts: int


def columns(pod: Pod) -> Columns:
    sidecar_names = {spec.name for spec in pod.spec.init_containers if spec.restart_policy == "Always"}
    reached, init_status = _init_progress(pod, sidecar_names)
    # A sidecar that crashes after the start gives an Init status, but the regular containers still count.
    is_initializing = bool(init_status) and pod.condition("Initialized").status != "True"
    status = init_status or _pod_status(pod)
    ready = 0
    restarts = 0
    for container in reached:
        is_sidecar = container.name in sidecar_names
        if is_sidecar and container.started and container.ready:
            ready += 1
        if is_sidecar or is_initializing:  # An init container's restarts count only until the pod has started.
            restarts += container.restart_count
    if not is_initializing:
        running = 0
        for container in pod.status.container_statuses:
            restarts += container.restart_count
            if container.ready and container.state.running:
                running += 1
        ready += running
        status = _status_once_started(pod, status, running)
    total = len(pod.spec.containers) + len(sidecar_names)
    return Columns(_deletion_status(pod) or status or "Unknown", ready, total, restarts)


def _pod_status(pod: Pod) -> str:
    """The STATUS when no container gives one."""
    if pod.condition("PodScheduled").reason == "SchedulingGated":
        return "SchedulingGated"
    return pod.status.reason or pod.status.phase


def _status_once_started(pod: Pod, status: str, running: int) -> str:
    """The first regular container that has stopped gives the STATUS. If none has, `status` stands."""
    for container in pod.status.container_statuses:
        if reason := _stopped_because(container):
            status = reason
            break
    if status == "Completed" and running:  # The pod has not completed while another container runs.
        return "Running" if pod.ready else "NotReady"
    return status


def _deletion_status(pod: Pod) -> str:
    """The STATUS that a deletion puts in place of any other, if it does."""
    if not pod.deleting:
        return ""
    if pod.status.reason == "NodeLost":
        return "Unknown"
    return "" if pod.finished else "Terminating"


def _init_progress(pod: Pod, sidecar_names: set[str]) -> tuple[list[ContainerStatus], str]:
    """The init containers reached so far, and the STATUS if the last of them holds the pod back."""
    reached: list[ContainerStatus] = []
    for done, container in enumerate(pod.status.init_container_statuses):
        reached.append(container)
        ended = container.state.terminated
        has_succeeded = ended and ended.exit_code == 0
        is_started_sidecar = container.name in sidecar_names and container.started
        if has_succeeded or is_started_sidecar:
            continue
        reason = _stopped_because(container)
        if reason in ("", "PodInitializing"):
            reason = f"{done}/{len(pod.spec.init_containers)}"
        return reached, f"Init:{reason}"
    return reached, ""


def _stopped_because(container: ContainerStatus) -> str:
    ended = container.state.terminated
    if not ended:
        waiting = container.state.waiting
        return waiting.reason if waiting else ""
    if ended.reason:
        return ended.reason
    return f"Signal:{ended.signal}" if ended.signal else f"ExitCode:{ended.exit_code}"
