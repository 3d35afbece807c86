"""The STATUS, READY and RESTARTS that `kubectl get pods` prints, as of Kubernetes 1.34."""

from msgspec import Struct

from kdtui.model.pod import ContainerStatus, Pod


class Columns(Struct, frozen=True, gc=False):
    status: str
    ready: int
    total: int
    restarts: int


def columns(pod: Pod) -> Columns:
    sidecar_names = {spec.name for spec in pod.spec.init_containers if spec.restart_policy == "Always"}
    reached, blocked_by = _init_progress(pod, sidecar_names)
    sidecars = [status for status in reached if status.name in sidecar_names]
    ready = sum(status.started and status.ready for status in sidecars)
    gated = pod.condition("PodScheduled").reason == "SchedulingGated"
    status = blocked_by or ("SchedulingGated" if gated else pod.status.reason or pod.status.phase)
    counted = reached
    if not blocked_by or pod.condition("Initialized").status == "True":
        regular = pod.status.container_statuses
        running = sum(bool(each.ready and each.state.running) for each in regular)
        ready += running
        counted = [*sidecars, *regular]
        status = next(filter(None, map(_stopped_because, regular)), status)
        if status == "Completed" and running:
            status = "Running" if pod.ready else "NotReady"
    if pod.deleting and pod.status.reason == "NodeLost":
        status = "Unknown"
    elif pod.deleting and not pod.finished:
        status = "Terminating"
    total = len(pod.spec.containers) + len(sidecar_names)
    return Columns(status or "Unknown", ready, total, sum(each.restart_count for each in counted))


def _init_progress(pod: Pod, sidecars: set[str]) -> tuple[list[ContainerStatus], str]:
    """The init containers reached so far, and the STATUS if the last of them holds the pod back."""
    reached: list[ContainerStatus] = []
    for done, status in enumerate(pod.status.init_container_statuses):
        reached.append(status)
        ended = status.state.terminated
        if (ended and ended.exit_code == 0) or (status.name in sidecars and status.started):
            continue
        reason = _stopped_because(status)
        if reason in ("", "PodInitializing"):
            reason = f"{done}/{len(pod.spec.init_containers)}"
        return reached, f"Init:{reason}"
    return reached, ""


def _stopped_because(status: ContainerStatus) -> str:
    if ended := status.state.terminated:
        return ended.reason or (f"Signal:{ended.signal}" if ended.signal else f"ExitCode:{ended.exit_code}")
    return status.state.waiting.reason if status.state.waiting else ""
