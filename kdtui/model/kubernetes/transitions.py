"""What happened to a pod's containers between two sightings."""

from collections.abc import Iterator

from msgspec import Struct

from kdtui.model.kubernetes.pod import ContainerStatus, Exit, Pod, Run


class Restart(Struct, frozen=True):
    container: str
    count: int  # The container's restartCount.
    increase: int  # Above 1 when restarts happened unseen, such as during an outage.
    ended: Run | None  # None when the kubelet no longer reports how the run ended.


class Termination(Struct, frozen=True):
    container: str
    run: Run | None  # None when the pod vanished before the kubelet reported.

    @property
    def exit(self) -> Exit | None:
        return self.run.exit if self.run else None


def transitions(before: Pod | None, after: Pod) -> Iterator[Restart | Termination]:
    """Containers pair by name. A first sighting is a baseline for restarts, but tells what has ended."""
    if before is None:
        yield from _already_ended(after)
        return
    earlier = {status.name: status for status in before.statuses}
    for status in after.statuses:
        yield from _between(earlier.get(status.name, ContainerStatus()), status)


def cut_short(pod: Pod) -> Iterator[Termination]:
    """The containers that had not ended when their pod was deleted."""
    for container in pod.containers:
        if container.status.state.running or not container.status.runs:
            yield Termination(container.name, None)


def _already_ended(pod: Pod) -> Iterator[Termination]:
    for status in pod.statuses:
        if not status.state.running and (run := status.last_ended):
            yield Termination(status.name, run)


def _between(before: ContainerStatus, after: ContainerStatus) -> Iterator[Restart | Termination]:
    """In the order in which they happened: an earlier run's end, the restart, then the latest run's end."""
    count = after.restart_count
    last_told = before.last_ended
    last_told_number = last_told.number if last_told else -1
    newly_ended = [run for run in after.runs if run.exit and run.number > last_told_number]
    for run in newly_ended:
        if run.number < count:
            yield Termination(after.name, run)
    if count > before.restart_count:
        ended_by_number = {run.number: run for run in (*before.runs, *after.runs) if run.exit}
        # If the run before the restart was never seen to end, the run after it is the best evidence.
        cause = ended_by_number.get(count - 1) or ended_by_number.get(count)
        yield Restart(after.name, count, count - before.restart_count, cause)
    for run in newly_ended:
        if run.number == count:
            yield Termination(after.name, run)
