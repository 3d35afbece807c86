"""The STATUS, READY and RESTARTS that `kubectl get pods` prints."""

from msgspec import Struct

from kdtui.model.pod import ContainerStatus, Exit, Pod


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
        if status == "Completed":
            status = _partly_completed(pod, running=running > 0)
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


def _partly_completed(pod: Pod, *, running: bool) -> str:
    """The first stopped container succeeded, but the others may tell another story."""
    if running and pod.condition("Ready").status == "True":
        return "Running"
    for status in pod.status.container_statuses:
        if (ended := status.state.terminated) and ended.exit_code:
            return _exit_word(ended)
    return "NotReady" if running else "Completed"


def _stopped_because(status: ContainerStatus) -> str:
    if status.state.terminated:
        return _exit_word(status.state.terminated)
    return status.state.waiting.reason if status.state.waiting else ""


def _exit_word(ended: Exit) -> str:
    return ended.reason or (f"Signal:{ended.signal}" if ended.signal else f"ExitCode:{ended.exit_code}")
