"""What a pod still shows of its crashes: the last of each container in full, and how many came before it."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from kdtui.model.events import Crashed, Happening, Subject
from kdtui.model.health.warnings import BACK_OFF
from kdtui.model.kubernetes.objects import ClusterEvent
from kdtui.model.kubernetes.pod import Pod, Run
from kdtui.model.timeline.entries import cron_job_of
from kdtui.model.timeline.happenings import of_a_crash

_A_GOOD_RUN = timedelta(minutes=10)  # After such a run, the kubelet too forgets the crashes before it.


class PastCrash(Struct, frozen=True):
    subject: Subject
    pod: Pod
    container: str
    run: Run
    time: datetime
    earlier: datetime | None  # The first of the crashes before it came then, or before then.

    def happening(self, last_lines: tuple[str, ...]) -> Happening:
        last = of_a_crash(Crashed(self.time, self.subject, self.container, self.run, last_lines))
        if not self.earlier:
            return last
        return replace(last, time=self.earlier, is_dated=False, count=last.number, last=self.time)


def first_failures_of_cron_jobs(warnings: Iterable[ClusterEvent]) -> dict[tuple[str, str], datetime]:
    """By namespace and name. A CronJob deletes the pods of its earlier runs, and only these warnings outlast them."""
    failures = (
        each for each in warnings if each.reason == "BackoffLimitExceeded" and cron_job_of(each.involved_object)
    )
    latest_first = sorted(failures, key=lambda each: each.first_time, reverse=True)
    return {
        (each.involved_object.namespace, cron_job_of(each.involved_object)): each.first_time for each in latest_first
    }


def crashes_since(
    since: datetime, subject: Subject, pod: Pod, warnings: Iterable[ClusterEvent], first_failure: datetime | None
) -> Iterator[PastCrash]:
    """`warnings` are the pod's own, and `first_failure` is its CronJob's.

    A deleting pod's exit code is only that of its shutdown.
    """
    back_offs = [warning for warning in warnings if warning.message.startswith(BACK_OFF)]
    for container in pod.containers:
        run = container.crash
        is_a_shutdown = pod.deleting and run is not None and not container.status.has_left(run)
        if not (run and run.exit and run.ended_at) or run.ended_at < since or is_a_shutdown:
            continue
        signs = [each.first_time for each in back_offs if each.container in ("", container.name)]
        # The kubelet reports two runs at most, and a run begins only once the one before has ended.
        for each in container.status.runs:
            follows_a_crash = each.started_at and each.number and each.number <= run.number
            if each.started_at and follows_a_crash and (each.started_at >= since or run.exit.lasted < _A_GOOD_RUN):
                signs.append(each.started_at)
        earlier = min([*signs, run.ended_at]) if signs and run.number else None
        if first_failure and first_failure < pod.metadata.created:
            earlier = first_failure
        yield PastCrash(subject, pod, container.name, run, run.ended_at, earlier)
