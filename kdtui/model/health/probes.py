"""What is known of liveness probes. The kubelet reports only their failures, and only so many of those."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from kdtui.model.kubernetes.objects import ClusterEvent, Ref
from kdtui.model.kubernetes.pod import Container, Pod, Probe
from kdtui.model.tree import TreeNode

# The kubelet sends 25 events about a pod, and then one in five minutes. Older ones count Normal events too.
_WARNINGS_BEFORE_SILENCE = 20
QUIET_SPELL = timedelta(minutes=6)
_WITHIN_A_MINUTE = timedelta(seconds=75)  # With a default period to spare.
_SECONDS_TO_REPORT = 3
_LONGEST_GRACE_AWAITED = 60


class FirstProbe(Struct, frozen=True):
    """The first liveness probe of a container's present run."""

    pod: str
    container: str
    runs_by: datetime  # The kubelet probes in a rhythm of its own, so it may be up to a period earlier.
    shows_by: datetime  # Had it failed, that would be known by then.
    is_soon: bool  # It runs within about a minute of the pod's being ready.


def first_probes(
    nodes: Iterable[TreeNode], warnings_of: Callable[[Ref], Sequence[ClusterEvent] | None]
) -> list[FirstProbe]:
    """Of the pods among them that are ready, and are meant to stay. `warnings_of` gives None if they are unknown."""
    probes = []
    for node in nodes:
        pod = node.pod
        specs = (*pod.spec.init_containers, *pod.spec.containers) if pod else ()
        if pod and any(spec.liveness_probe for spec in specs) and pod.is_live and pod.ready:
            probes += [_first_probe(container, pod, warnings_of(node.ref)) for container in pod.containers]
    return list(filter(None, probes))


def _first_probe(container: Container, pod: Pod, events: Sequence[ClusterEvent] | None) -> FirstProbe | None:
    probe, running = container.spec.liveness_probe, container.status.state.running
    if not (probe and running and running.started_at):
        return None
    ready_since = max(pod.ready_since, running.started_at)
    allowed = running.started_at + timedelta(seconds=probe.initial_delay_seconds)
    if container.spec.startup_probe:  # That holds the others back, and had passed when the pod became ready.
        allowed = max(allowed, ready_since)
    runs_by = allowed + timedelta(seconds=probe.period_seconds)
    seconds_to_show = probe.timeout_seconds + _SECONDS_TO_REPORT
    if events is None or kubelet_is_silent(events):  # Then only the container's end tells of a failure.
        seconds_to_show += probe.period_seconds * (probe.failure_threshold - 1) + _seconds_to_stop(pod)
    shows_by = runs_by + timedelta(seconds=seconds_to_show)
    return FirstProbe(pod.metadata.name, container.name, runs_by, shows_by, runs_by - ready_since <= _WITHIN_A_MINUTE)


def liveness_failure(events: Sequence[ClusterEvent]) -> ClusterEvent | None:
    return next((event for event in events if event.message.startswith("Liveness probe failed")), None)


def next_news_of(failure: ClusterEvent, probe: Probe, pod: Pod) -> datetime:
    """If the probe still fails, the kubelet will by then have said so again, or have killed the container."""
    seconds = probe.period_seconds + probe.timeout_seconds + _SECONDS_TO_REPORT
    if failure.repeats >= probe.failure_threshold:
        seconds += _seconds_to_stop(pod)
    return failure.time + timedelta(seconds=seconds)


def kubelet_is_silent(events: Sequence[ClusterEvent]) -> bool:
    """It has sent as many warnings about the pod as it may, so that no news is not good news."""
    return sum(event.repeats for event in events if event.is_warning) >= _WARNINGS_BEFORE_SILENCE


def _seconds_to_stop(pod: Pod) -> int:
    return min(pod.spec.termination_grace_period_seconds, _LONGEST_GRACE_AWAITED)
