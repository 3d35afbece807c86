"""What happened to a pod's containers between two sightings."""

from collections.abc import Iterator

from msgspec import Struct

from kdtui.model.pod import ContainerStatus, Exit, Pod, Run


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
    earlier = {status.name: status for status in before.statuses} if before else {}
    for status in after.statuses:
        if before is None:
            if not status.state.running and (run := status.last_ended):
                yield Termination(status.name, run)
        else:
            yield from _between(earlier.get(status.name, ContainerStatus()), status)


def cut_short(pod: Pod) -> Iterator[Termination]:
    """The containers that had not ended when their pod was deleted."""
    for container in pod.containers:
        if container.status.state.running or not container.status.runs:
            yield Termination(container.name, None)


def _between(before: ContainerStatus, after: ContainerStatus) -> Iterator[Restart | Termination]:
    count = after.restart_count
    told = before.last_ended.number if before.last_ended else -1
    ended = [run for run in after.runs if run.exit and run.number > told]
    yield from (Termination(after.name, run) for run in ended if run.number < count)
    if count > before.restart_count:
        known = {run.number: run for run in (*before.runs, *after.runs) if run.exit}
        yield Restart(after.name, count, count - before.restart_count, known.get(count - 1) or known.get(count))
    yield from (Termination(after.name, run) for run in ended if run.number == count)
