"""What is known of liveness probes. The kubelet reports only their failures, and only so many of those."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from kdtui.model.kubernetes.objects import ClusterEvent
from kdtui.model.kubernetes.pod import Container, Pod, Probe

# The kubelet sends 25 events about a pod, and then one in five minutes. Older ones count Normal events too.
_WARNINGS_BEFORE_SILENCE = 20
QUIET_SPELL = timedelta(minutes=6)
_SECONDS_TO_REPORT = 3
_LONGEST_GRACE_AWAITED = 60


class FirstProbe(Struct, frozen=True):
    container: str
    runs_by: datetime  # The kubelet probes in a rhythm of its own, so it may be up to a period earlier.
    shows_by: datetime  # Had it failed, that would be known by then.


def first_liveness_probe(container: Container, pod: Pod, events: Sequence[ClusterEvent]) -> FirstProbe | None:
    """Of the container's present run, in a pod that is ready."""
    probe, running = container.spec.liveness_probe, container.status.state.running
    if not (probe and running and running.started_at):
        return None
    allowed = running.started_at + timedelta(seconds=probe.initial_delay_seconds)
    if container.spec.startup_probe:  # That holds the others back, and had passed when the pod became ready.
        allowed = max(allowed, pod.condition("Ready").last_transition_time or allowed)
    runs_by = allowed + timedelta(seconds=probe.period_seconds)
    seconds_to_show = probe.timeout_seconds + _SECONDS_TO_REPORT
    if kubelet_is_silent(events):  # Then only the container's end tells of a failure.
        seconds_to_show += probe.period_seconds * (probe.failure_threshold - 1) + _seconds_to_stop(pod)
    return FirstProbe(container.name, runs_by, runs_by + timedelta(seconds=seconds_to_show))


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
